/* Strings used as numbers, for the INCR family and INCREX. A missing key counts as zero. */
#pragma once

#include "server/commands/string/access.h"

struct counter {
    struct slice key;
    struct entry entry;
    bool found;
};

/* Each returns false after an error reply. The key is the call's first argument. */
bool counter_open(struct call *call, struct counter *counter);
bool counter_integer(struct call *call, const struct counter *counter, int64_t *value);
bool counter_float(struct call *call, const struct counter *counter, long double *value);

/* Both keep the deadline, and report the change. */
void counter_write_integer(struct call *call, struct counter *counter, int64_t value);
void counter_write_float(struct call *call, struct counter *counter, struct slice text);
