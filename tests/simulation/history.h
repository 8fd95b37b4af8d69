/* What happened in the sharded run, kept in memory that the serial run's process shares. */
#pragma once

#include "tests/simulation/workload.h"

enum { EVENTS_MAX = 1 << 15, HISTORY_TEXT_MAX = 64 << 20 };

/* One entry of the order that can be seen from outside. */
struct event {
    uint64_t place; /* See history_place(). */
    int64_t now_ms;
    enum event_kind {
        STEP_COMMAND, /* The client's next one. */
        STEP_TIMEOUT, /* Of the client's blocked command. */
        STEP_CLOSING,
        STEP_SWEEP,   /* Keys expired in the background; `text` has commands that touch just those. */
        STEP_HANG_UP, /* From here on nothing is popped for the client. It follows others at its place. */
    } kind;
    unsigned client;
    struct slice text;
};

struct history {
    struct event events[EVENTS_MAX];
    size_t event_count;
    struct slice received[CLIENTS_MAX];
    bool was_cut_off[CLIENTS_MAX]; /* It hung up, so it may have missed the end of what it was owed. */
    struct slice journal;
    struct slice snapshot; /* An RDB file, or empty. */
    struct slice stream;   /* The real journal, from the snapshot's place on. */
    uint64_t longest_log;  /* In batches. */

    size_t text_len;
    char text[HISTORY_TEXT_MAX];
};

struct history *history_new(void);
void history_free(struct history *history);

void history_add(struct history *history, struct event event);
void history_sort(struct history *history);

/* Returns a copy that lasts as long as the history. */
struct slice history_keep(struct history *history, struct slice text);

void history_print(const struct history *history);

/* A task's place in the order, as one number. */
static inline uint64_t history_place(uint64_t position, uint32_t task)
{
    return position << 32 | task;
}
