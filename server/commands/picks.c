#include "server/commands/picks.h"

#include "server/args.h"

enum {
    SHORTEST_BULK_BYTES = sizeof "$0\r\n\r\n" - 1,
    LONGEST_REPLY_BITS = 56, /* Beyond any memory, and safe to multiply. */
};

struct pick_reply {
    struct call *call;
    const struct entry *entry;
    pick_writer *write;
    bool with_values;
};

bool picks_parse(struct call *call, const char *with_word, struct picks *picks)
{
    if (!arg_integer_between(call, call->argv[2], -INT64_MAX, INT64_MAX, &picks->count, nullptr))
        return false;

    picks->with_values = call->argc == 4 && with_word && slice_is(call->argv[3], with_word);
    if (call->argc > 3 && !picks->with_values) {
        reply_error(call->reply, ERR_SYNTAX);
        return false;
    }
    if (picks->with_values && (picks->count < -INT64_MAX / 2 || picks->count > INT64_MAX / 2)) {
        reply_error(call->reply, "ERR value is out of range");
        return false;
    }
    return true;
}

static bool write_pick(void *context, size_t place)
{
    const struct pick_reply *picking = context;
    struct reply *reply = picking->call->reply;
    if (picking->with_values && reply->protocol == 3)
        reply_array(reply, 2);
    picking->write(reply, picking->entry, place, picking->with_values);
    return true;
}

static bool write_pick_while_it_fits(void *context, size_t place)
{
    const struct pick_reply *picking = context;
    return write_pick(context, place) && call_reply_fits(picking->call, 0);
}

void picks_reply(struct call *call, struct picks picks, const struct sample_source *source,
                 pick_writer *write)
{
    struct pick_reply picking = {call, source->entry, write, picks.with_values};
    size_t elements_per_pick = picks.with_values && call->reply->protocol == 2 ? 2 : 1;

    if (picks.count >= 0) {
        size_t count = (size_t)picks.count < source->count ? (size_t)picks.count : source->count;
        reply_array(call->reply, count * elements_per_pick);
        sample_distinct(source, count, write_pick, &picking);
        return;
    }

    size_t count = (size_t)-picks.count;
    size_t capped = count >> LONGEST_REPLY_BITS ? (size_t)1 << LONGEST_REPLY_BITS : count;
    if (!call_reply_fits(call, capped * SHORTEST_BULK_BYTES))
        return;
    reply_array(call->reply, count * elements_per_pick);
    sample_repeating(source, count, write_pick_while_it_fits, &picking);
}
