/* Runs a load against a server on loopback, from one thread. Exits on any error, hang-up or long silence. */
#pragma once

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
    uint32_t key_count;
    uint64_t turns; /* the load ends after this many turns in all, or after `seconds` */
    double seconds;
    struct group groups[LOAD_MAX_GROUPS];
    int group_count;
};

struct load_result {
    uint64_t commands, messages;
    double seconds;
};

struct load_result load_run(const struct load *load);
