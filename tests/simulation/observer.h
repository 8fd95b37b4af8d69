/* Watches the order from outside, by standing between it and the server. */
#pragma once

#include "tests/simulation/history.h"

struct observer {
    /* Both nullptr in the serial run, whose order is given. */
    struct history *history;
    const struct workload *workload;

    unsigned meddling_odds; /* Against a stall, or a sweep of the ties, just before a batch is published. */

    struct buffer journal;
    unsigned commands_ordered[CLIENTS_MAX];
    uint64_t last_woken_at[CLIENTS_MAX]; /* A place. */
    uint64_t finished_mark;              /* Every batch before this has been handed back. */
};

extern struct observer observer;
