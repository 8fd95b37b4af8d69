/* Runs a load against a server on loopback, from one thread. Exits on any error, hang-up or long silence. */
#pragma once

#include "perf/driver/latencies.h"
#include "perf/driver/pattern.h"

enum { LOAD_MAX_GROUPS = 4, LOAD_MAX_COMMANDS = 16 };

struct command_list {
    struct pattern patterns[LOAD_MAX_COMMANDS];
    int count;
};

/* Connections that all do the same: send `once`, then cycle through `run`, `depth` commands at a time.
 * With nothing to run they only listen, as subscribers do. */
struct group {
    int connections, depth;
    struct command_list once, run;
};

struct load {
    int port;
    bool tls;
    int server_pid; /* or 0 */
    struct data_sizes sizes;
    uint32_t seed;
    uint64_t turns; /* the load ends after this many turns in all, or after `seconds` */
    double seconds;
    double rate;       /* commands a second, evenly paced; or 0, for as many as the server takes */
    bool finish_turns; /* those under way when the time is up, so that paired commands leave the data whole */
    struct group groups[LOAD_MAX_GROUPS];
    int group_count;
};

struct load_result {
    uint64_t commands, messages, misses;
    double seconds;
    double server_cpu_seconds;  /* without that of making the connections; 0 if there is no `server_pid` */
    struct latencies latencies; /* with a `rate`: of each `depth` commands, from when they were due */
};

struct load_result load_run(const struct load *load);
