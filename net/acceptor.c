#include "net/acceptor.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "storage/base/check.h"
#include "storage/base/log.h"

enum { ACCEPTS_PER_POLL = 256, RETRY_MS = 100 };

/* Held while accepting too, so that no socket is closed, and its number reused, under accept(). */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct listeners entrances[ENTRANCE_COUNT];

/* Watches all listeners. Unlike a poll() of the sockets themselves, it does not keep a closed one bound. */
static int watcher = -1;

static void make_watcher(void)
{
    if (watcher < 0)
        watcher = epoll_create1(EPOLL_CLOEXEC);
    CHECK(watcher >= 0);
}

void acceptor_replace(enum entrance entrance, struct listeners listeners)
{
    pthread_mutex_lock(&lock);
    make_watcher();
    listeners_close(&entrances[entrance]);
    entrances[entrance] = listeners;
    for (int i = 0; i < listeners.count; i++) {
        struct epoll_event event = {.events = EPOLLIN, .data.u32 = entrance * LISTENERS_MAX + (unsigned)i};
        CHECK(epoll_ctl(watcher, EPOLL_CTL_ADD, listeners.fds[i], &event) == 0);
    }
    pthread_mutex_unlock(&lock);
}

/* Both return zero, or an errno value if the process is out of descriptors or memory. */

static int accept_waiting(int listener, bool uses_tls, void (*accepted)(int fd, bool uses_tls))
{
    for (int i = 0; i < ACCEPTS_PER_POLL; i++) {
        int fd = accept4(listener, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0)
            return errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM ? errno : 0;
        accepted(fd, uses_tls);
    }
    return 0;
}

static int accept_everywhere(void (*accepted)(int fd, bool uses_tls))
{
    struct epoll_event ready[ENTRANCE_COUNT * LISTENERS_MAX];
    int shortage = 0;
    pthread_mutex_lock(&lock);
    int count = epoll_wait(watcher, ready, COUNT_OF(ready), 0);
    for (int i = 0; i < count && !shortage; i++) {
        unsigned entrance = ready[i].data.u32 / LISTENERS_MAX, index = ready[i].data.u32 % LISTENERS_MAX;
        shortage = accept_waiting(entrances[entrance].fds[index], entrance == ENTRANCE_TLS, accepted);
    }
    pthread_mutex_unlock(&lock);
    return shortage;
}

void acceptor_run(int stop_fd, void (*accepted)(int fd, bool uses_tls))
{
    pthread_mutex_lock(&lock);
    make_watcher();
    struct pollfd watched[] = {{.fd = stop_fd, .events = POLLIN}, {.fd = watcher, .events = POLLIN}};
    pthread_mutex_unlock(&lock);

    bool was_short = false;
    while (!watched[0].revents) {
        if (poll(watched, COUNT_OF(watched), -1) < 0)
            continue;
        int shortage = accept_everywhere(accepted);
        if (shortage && !was_short)
            log_write(LOG_WARNING, "Cannot accept connections for now: %s", strerror(shortage));
        if (shortage)
            poll(watched, 1, RETRY_MS);
        was_short = shortage != 0;
    }
}
