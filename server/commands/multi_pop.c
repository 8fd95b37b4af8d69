#include "server/commands/multi_pop.h"

#include "server/args.h"

bool multi_pop_parse(struct call *call, int at, const char *first_end, const char *second_end,
                     struct multi_pop *pop)
{
    int64_t key_count;
    if (!arg_integer_between(call, call->argv[at++], 1, INT64_MAX, &key_count,
                             "ERR numkeys should be greater than 0"))
        return false;
    if (key_count >= call->argc - at) {
        reply_error(call->reply, ERR_SYNTAX);
        return false;
    }
    *pop = (struct multi_pop){.keys = call->argv + at, .key_count = (int)key_count, .count = 1};
    at += pop->key_count;

    struct slice end = call->argv[at++];
    pop->from_second_end = slice_is(end, second_end);
    bool known_end = pop->from_second_end || slice_is(end, first_end);
    if (known_end && at + 1 < call->argc && slice_is(call->argv[at], "count")) {
        if (!arg_integer_between(call, call->argv[at + 1], 1, INT64_MAX, &pop->count,
                                 "ERR count should be greater than 0"))
            return false;
        at += 2;
    }
    if (!known_end || at < call->argc) {
        reply_error(call->reply, ERR_SYNTAX);
        return false;
    }
    return true;
}
