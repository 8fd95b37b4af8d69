#include "server/lifecycle.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "net/acceptor.h"
#include "server/config/tls.h"
#include "server/http/http.h"
#include "server/persistence/persistence.h"
#include "server/pinning.h"
#include "server/pipeline/home_clients.h"
#include "server/replication/replication.h"
#include "storage/base/log.h"

static atomic_bool is_stopping;

/* Threads inherit the mask, so these signals arrive only through the descriptor. */
static int catch_stop_signals(void)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    return signalfd(-1, &signals, SFD_CLOEXEC);
}

static int take_signal(int stop_fd)
{
    struct signalfd_siginfo received;
    return read(stop_fd, &received, sizeof received) == sizeof received ? (int)received.ssi_signo : SIGTERM;
}

static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);

    /* Each thread has three descriptors, and the listeners and files need a few more. */
    int64_t reserved = 32 + 3 * config.shards + (config.http_port ? 2 * HTTP_CONNECTIONS_MAX : 0);
    if (limit.rlim_max < (rlim_t)(config.maxclients + reserved)) {
        config.maxclients = (int64_t)limit.rlim_max > reserved ? (int64_t)limit.rlim_max - reserved : 1;
        log_write(LOG_WARNING, "maxclients is lowered to %" PRId64 " by the limit on open files",
                  config.maxclients);
    }
}

static bool start_listening(struct acceptor *acceptor)
{
    if (config.port && !acceptor_listen_tcp(acceptor, config.bind, (int)config.port, (int)config.tcp_backlog))
        return false;
    if (config.tls_port &&
        !acceptor_listen_tls(acceptor, config.bind, (int)config.tls_port, (int)config.tcp_backlog))
        return false;
    if (config.unixsocket[0] &&
        !acceptor_listen_unix(acceptor, config.unixsocket, (unsigned)config.unixsocketperm,
                              (int)config.tcp_backlog))
        return false;
    if (acceptor->count == 0)
        log_write(LOG_WARNING, "There is nowhere to listen: set a port or a Unix socket");
    return acceptor->count > 0;
}

int server_run(void)
{
    int stop_fd = catch_stop_signals();
    CHECK(stop_fd >= 0);
    raise_descriptor_limit();
    pinning_setup();
    databases_setup((unsigned)config.shards, (int)config.databases);

    replication_setup();

    struct acceptor acceptor = {0};
    bool started = tls_settings_start() && start_listening(&acceptor) && http_listen() && homes_start();
    if (started) {
        log_write(LOG_NOTICE, "sherd %s, matching Redis %s: %u shard%s on %s, port %" PRId64, SHERD_VERSION,
                  REDIS_VERSION, shard_count, shard_count == 1 ? "" : "s", server_io_backend(), config.port);
        if (persistence_start()) {
            http_start();
            replication_start();
            acceptor_run(&acceptor, stop_fd, homes_accept);
        } else {
            server_stop();
        }
        is_stopping = true;
        replication_stop();
        persistence_stop(take_signal(stop_fd));
        http_stop();
        homes_stop();
        started = persistence_finish();
        log_write(LOG_NOTICE, "sherd has stopped");
    }
    acceptor_close(&acceptor);
    return started ? 0 : 1;
}

void server_stop(void)
{
    is_stopping = true;
    kill(getpid(), SIGTERM);
}

bool server_is_stopping(void)
{
    return is_stopping;
}

const char *server_io_backend(void)
{
    return homes_use_io_uring() ? "io_uring" : "epoll";
}
