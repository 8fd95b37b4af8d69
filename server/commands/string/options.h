/* The options of SET, of which MSETEX and GETEX each take some. */
#pragma once

#include "server/commands/deadline.h"
#include "server/commands/string/condition.h"

enum string_option {
    OPTION_NX = 1 << 0,
    OPTION_XX = 1 << 1,
    OPTION_GET = 1 << 2,
    OPTION_KEEPTTL = 1 << 3,
    OPTION_PERSIST = 1 << 4,
    OPTION_CONDITION = 1 << 5,
    OPTION_DEADLINE = 1 << 6,
};

struct string_options {
    unsigned given;
    struct condition condition;
    enum deadline_unit unit;
    struct slice amount;
};

/* Reads the arguments from `first` on, which may be those in `allowed`. False after an error reply. */
bool string_options_parse(struct call *call, int first, unsigned allowed, struct string_options *options);

/* Gives NO_DEADLINE if the options have none. False after an error reply. */
static inline bool string_options_deadline(struct call *call, const struct string_options *options,
                                           int64_t *deadline_ms)
{
    *deadline_ms = NO_DEADLINE;
    return options->unit == DEADLINE_NONE ||
           deadline_parse(call, options->unit, options->amount, deadline_ms);
}
