#include "server/lifecycle.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "net/acceptor.h"
#include "server/config/network.h"
#include "server/http/http.h"
#include "server/memory/preparer.h"
#include "server/persistence/persistence.h"
#include "server/pinning.h"
#include "server/pipeline/arrivals.h"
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
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    return signalfd(-1, &signals, SFD_CLOEXEC);
}

static int take_signal(int stop_fd)
{
    struct signalfd_siginfo received;
    return read(stop_fd, &received, sizeof received) == sizeof received ? (int)received.ssi_signo : SIGTERM;
}

int server_run(void)
{
    int stop_fd = catch_stop_signals();
    CHECK(stop_fd >= 0);
    network_raise_descriptor_limit();
    pinning_setup();
    preparer_start();
    databases_setup((unsigned)config.shards, (int)config.databases);

    replication_setup();

    bool started = network_start() && http_listen() && homes_start();
    if (started) {
        log_write(LOG_NOTICE, "sherd %s, matching Redis %s: %u shard%s on %s, port %" PRId64, SHERD_VERSION,
                  REDIS_VERSION, shard_count, shard_count == 1 ? "" : "s", server_io_backend(), config.port);
        if (persistence_start()) {
            http_start();
            replication_start();
            acceptor_run(stop_fd, homes_accept);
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
    network_stop();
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
