/* Deterministic simulation: see docs/guarantees.md.
 *
 *     simulation FIRST_SEED COUNT    stops at the first seed that fails
 *     simulation SEED                also prints the server's warnings and the order */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "server/command.h"
#include "server/config.h"
#include "server/observe/observe.h"
#include "server/scripting/sha1.h"
#include "storage/base/check.h"
#include "storage/base/log.h"
#include "tests/simulation/runs.h"

/* A run that takes this long is in a loop that never gives way. */
enum { RUN_SECONDS_MAX = 60 };

struct totals {
    uint64_t events;
    uint64_t snapshots;
    uint64_t longest_log;
};

static void set_up(void)
{
    char *flags[] = {
        "simulation", "--io-backend",     "epoll", "--busy-poll-us",           "0",  "--databases",
        "2",          "--protected-mode", "no",    "--notify-keyspace-events", "EA", "--save",
        "",           "--tcp-keepalive",  "0"};
    setvbuf(stdout, nullptr, _IOLBF, 0);
    command_table_setup();
    config_load((int)COUNT_OF(flags), flags);
    config.slowlog_log_slower_than = -1; /* It times commands by the CPU's own counter. */
    observe_setup();
    sha1_of(SLICE("")); /* OpenSSL is slow to start: better once here than in every child. */
}

enum run { RUN_SHARDED, RUN_SERIAL, RUN_RECOVERY };

static bool passes_in_child(const struct workload *workload, struct history *history, enum run run)
{
    fflush(stdout);
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        alarm(RUN_SECONDS_MAX);
        bool passed = run == RUN_SHARDED  ? run_sharded(workload, history)
                      : run == RUN_SERIAL ? run_serial(workload, history)
                                          : run_recovery(workload, history);
        fflush(stdout);
        _exit(!passed);
    }
    static const char *const names[] = {"sharded", "serial", "recovery"};
    int status;
    CHECK(waitpid(child, &status, 0) == child);
    if (WIFSIGNALED(status))
        printf("The %s run died: %s.\n", names[run], strsignal(WTERMSIG(status)));
    return status == 0;
}

static bool seed_passes(uint64_t seed, bool verbose, struct totals *totals)
{
    struct workload workload;
    workload_make(&workload, seed);
    struct history *history = history_new();
    bool passed = passes_in_child(&workload, history, RUN_SHARDED);
    history_sort(history);
    if (verbose) {
        printf("%u shards, %u clients\n", workload.shards, workload.client_count);
        history_print(history);
    }
    if (passed && !workload.is_rough)
        passed = passes_in_child(&workload, history, RUN_SERIAL) &&
                 passes_in_child(&workload, history, RUN_RECOVERY);

    totals->snapshots += history->snapshot.len > 0;
    totals->events += history->event_count;
    if (history->longest_log > totals->longest_log)
        totals->longest_log = history->longest_log;
    history_free(history);
    workload_free(&workload);
    return passed;
}

int main(int argc, char **argv)
{
    if (argc != 2 && argc != 3) {
        fprintf(stderr, "Usage: %s SEED [COUNT]\n", argv[0]);
        return 2;
    }
    uint64_t first = strtoull(argv[1], nullptr, 10);
    uint64_t count = argc == 3 ? strtoull(argv[2], nullptr, 10) : 1;
    set_up();
    log_set_level(argc == 2 ? LOG_WARNING : LOG_NOTHING);

    struct totals totals = {};
    for (uint64_t seed = first; seed < first + count; seed++) {
        if (!seed_passes(seed, argc == 2, &totals)) {
            printf("Seed %" PRIu64 " failed. To replay it: %s %" PRIu64 "\n", seed, argv[0], seed);
            return 1;
        }
    }
    printf("%" PRIu64 " seeds passed: %" PRIu64 " events, %" PRIu64 " snapshots, and up to %" PRIu64
           " batches in the log.\n",
           count, totals.events, totals.snapshots, totals.longest_log);
    return 0;
}
