/* Counters for INFO. Each thread adds to its own, so that counting shares no cache line. They are summed or
 * reset only while the server is frozen. */
#pragma once

#include "shard/shards.h"
#include "storage/base/slice.h"

struct command_stats {
    uint64_t calls;
    uint64_t rejected;
    uint64_t failed;
};

struct shard_load {
    uint64_t tasks;
    uint64_t joint_tasks; /* Those that held other shards too. */
};

/* Scripts can invent error codes without end. */
enum { ERROR_CODES_MAX = 128 };

/* Every field is a uint64_t, so that they can be summed as an array. */
struct counters {
    uint64_t connections_received;
    uint64_t connections_rejected;
    uint64_t net_input_bytes;
    uint64_t net_output_bytes;
    uint64_t query_limit_disconnections;
    uint64_t output_limit_disconnections;
    uint64_t keyspace_hits;
    uint64_t keyspace_misses;
    uint64_t changes;
    uint64_t expired_keys;
    uint64_t expired_keys_active;
    uint64_t expired_subkeys;
    uint64_t expired_subkeys_active;
    uint64_t evicted_keys;
    uint64_t evicted_clients;
    uint64_t evicted_scripts;
    uint64_t defrag_moves;
    uint64_t defrag_us;
    uint64_t error_replies;
    uint64_t batches;
    uint64_t cross_shard_commands;
    uint64_t aof_commits;
    uint64_t shard_visits;
    uint64_t foreign_tasks; /* Run for another thread's clients. */
    struct shard_load shard_loads[SHARDS_MAX];
    uint64_t errors[ERROR_CODES_MAX]; /* See stats_visit_errors(). */
};

/* This thread's. */
extern thread_local struct counters counters;
extern thread_local struct command_stats *command_stats; /* By command id. */

static inline void stats_count_tasks(shard_set held, uint32_t count)
{
    bool is_joint = shard_set_is_several(held);
    while (held) {
        struct shard_load *load = &counters.shard_loads[shard_set_take(&held)];
        counters.shard_visits++;
        load->tasks += count;
        load->joint_tasks += is_joint ? count : 0;
    }
}

/* Each thread that runs commands calls this first. */
void stats_thread_start(void);

/* Counts an error reply under its code. `text` starts after the '-', and may run past the error's end. */
void stats_count_error(struct slice text);

struct counters stats_total(void);
struct command_stats stats_of_command(size_t id);
void stats_visit_errors(void (*visit)(void *context, struct slice code, uint64_t count), void *context);
void stats_reset(void);
