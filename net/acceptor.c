#include "net/acceptor.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "storage/base/alloc.h"
#include "storage/base/log.h"

enum { ACCEPTS_PER_POLL = 256, RETRY_MS = 100 };

static void set_option(int fd, int level, int option, int value)
{
    setsockopt(fd, level, option, &value, sizeof value);
}

/* Returns 0 or an errno value. */
static int listen_at(struct acceptor *acceptor, const struct sockaddr *address, socklen_t len, int backlog)
{
    if (acceptor->count == LISTENERS_MAX)
        return EMFILE;
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return errno;
    if (address->sa_family != AF_UNIX) {
        set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
        set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1); /* Accepted sockets inherit it. */
    }
    if (address->sa_family == AF_INET6)
        set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 1);
    if (bind(fd, address, len) != 0 || listen(fd, backlog) != 0) {
        int error = errno;
        close(fd);
        return error;
    }
    acceptor->fds[acceptor->count++] = fd;
    return 0;
}

static bool listen_on_host(struct acceptor *acceptor, const char *host, int port, int backlog)
{
    bool optional = host[0] == '-';
    host += optional;
    bool everywhere = strcmp(host, "*") == 0 || strcmp(host, "::*") == 0;
    struct addrinfo hints = {.ai_family = strchr(host, ':') ? AF_INET6 : AF_INET,
                             .ai_socktype = SOCK_STREAM,
                             .ai_flags = AI_PASSIVE};
    char service[16];
    snprintf(service, sizeof service, "%d", port);

    struct addrinfo *found;
    int lookup_error = getaddrinfo(everywhere ? NULL : host, service, &hints, &found);
    if (lookup_error) {
        log_write(LOG_WARNING, "Cannot listen on %s: %s", host, gai_strerror(lookup_error));
        return optional;
    }
    int error = listen_at(acceptor, found->ai_addr, found->ai_addrlen, backlog);
    freeaddrinfo(found);
    if (!error)
        return true;
    bool unavailable = error == EADDRNOTAVAIL || error == EAFNOSUPPORT || error == EPROTONOSUPPORT;
    log_write(optional && unavailable ? LOG_VERBOSE : LOG_WARNING, "Cannot listen on %s port %d: %s", host,
              port, strerror(error));
    return optional && unavailable;
}

bool acceptor_listen_tcp(struct acceptor *acceptor, const char *addresses, int port, int backlog)
{
    char *hosts = mem_strndup(addresses, strlen(addresses));
    bool listening = true;
    char *rest;
    for (char *host = strtok_r(hosts, " ", &rest); host && listening; host = strtok_r(NULL, " ", &rest))
        listening = listen_on_host(acceptor, host, port, backlog);
    mem_free(hosts);
    return listening;
}

bool acceptor_listen_tls(struct acceptor *acceptor, const char *addresses, int port, int backlog)
{
    int first = acceptor->count;
    bool listening = acceptor_listen_tcp(acceptor, addresses, port, backlog);
    for (int i = first; i < acceptor->count; i++)
        acceptor->uses_tls[i] = true;
    return listening;
}

bool acceptor_listen_unix(struct acceptor *acceptor, const char *path, unsigned permissions, int backlog)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int error = ENAMETOOLONG;
    if (strlen(path) < sizeof address.sun_path) {
        memcpy(address.sun_path, path, strlen(path) + 1);
        /* A socket left by an earlier run is replaced, but no other kind of file. */
        struct stat existing;
        if (lstat(path, &existing) == 0 && S_ISSOCK(existing.st_mode))
            unlink(path);
        error = listen_at(acceptor, (struct sockaddr *)&address, sizeof address, backlog);
    }
    if (!error) {
        acceptor->unix_path = mem_strndup(path, strlen(path));
        if (permissions && chmod(path, permissions) != 0)
            error = errno;
    }
    if (error)
        log_write(LOG_WARNING, "Cannot listen on the Unix socket %s: %s", path, strerror(error));
    return !error;
}

/* Returns false if the process is out of descriptors or memory. */
static bool accept_waiting(int listener, bool uses_tls, void (*accepted)(int fd, bool uses_tls))
{
    for (int i = 0; i < ACCEPTS_PER_POLL; i++) {
        int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0)
            return errno != EMFILE && errno != ENFILE && errno != ENOBUFS && errno != ENOMEM;
        accepted(fd, uses_tls);
    }
    return true;
}

void acceptor_run(struct acceptor *acceptor, int stop_fd, void (*accepted)(int fd, bool uses_tls))
{
    struct pollfd watched[1 + LISTENERS_MAX] = {{.fd = stop_fd, .events = POLLIN}};
    for (int i = 0; i < acceptor->count; i++)
        watched[1 + i] = (struct pollfd){.fd = acceptor->fds[i], .events = POLLIN};

    bool starved = false;
    while (!watched[0].revents) {
        if (poll(watched, 1 + (nfds_t)acceptor->count, -1) < 0)
            continue;
        bool was_starved = starved;
        starved = false;
        for (int i = 1; i <= acceptor->count && !starved; i++)
            starved =
                watched[i].revents && !accept_waiting(watched[i].fd, acceptor->uses_tls[i - 1], accepted);
        if (starved && !was_starved)
            log_write(LOG_WARNING, "Cannot accept connections for now: %s", strerror(errno));
        if (starved)
            poll(watched, 1, RETRY_MS);
    }
}

void acceptor_close(struct acceptor *acceptor)
{
    for (int i = 0; i < acceptor->count; i++)
        close(acceptor->fds[i]);
    if (acceptor->unix_path)
        unlink(acceptor->unix_path);
    mem_free(acceptor->unix_path);
    *acceptor = (struct acceptor){0};
}

void socket_keep_alive(int fd, int idle_seconds)
{
    const int probes = 3;
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, idle_seconds);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, idle_seconds > probes ? idle_seconds / probes : 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, probes);
}
