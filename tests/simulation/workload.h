/* What a seed stands for: the server's shape, and what each client will send. */
#pragma once

#include "storage/base/buffer.h"

enum { CLIENTS_MAX = 33, STEADY_CLIENTS = 2, PLAIN_CLIENT = 1 };

struct client_script {
    struct buffer text; /* Inline commands, one to a line. */
    size_t *ends;       /* Of each line. */
    unsigned count;
    unsigned capacity;
    unsigned window; /* How many commands it sends ahead of those that have been ordered. */
    bool hangs_up;   /* As soon as it has sent them all. */
};

struct workload {
    uint64_t seed;
    unsigned shards;
    bool notifies; /* Keyspace notifications are on. */
    /* It has slow scripts, kills, pauses and eviction, whose effects depend on timing as well as on the
     * order. So there is no serial run, and PLAIN_CLIENT gets no pushes, so that its replies can be counted.
     */
    bool is_rough;
    bool fills_log; /* Clients keep to their own shards, so that they can run far ahead of a stalled home. */

    /* The first STEADY_CLIENTS never hang up, so others may name them. The last reads all the data at the
     * end. */
    struct client_script scripts[CLIENTS_MAX];
    unsigned client_count;
};

void workload_make(struct workload *workload, uint64_t seed);
void workload_free(struct workload *workload);

/* With its line end. */
struct slice script_line(const struct client_script *script, unsigned index);
