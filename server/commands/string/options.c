#include "server/commands/string/options.h"

#include "server/args.h"

/* Returns the option if none of `conflicts` came before it, or else 0. */
static unsigned unless_after(const struct string_options *options, unsigned option, unsigned conflicts)
{
    return options->given & conflicts ? 0 : option;
}

/* An option may be repeated, and its last value counts. Returns 0 for a syntax error. */
static unsigned parse_one(const struct call *call, int *index, struct string_options *options)
{
    struct slice word = call->argv[*index];
    bool has_value = *index + 1 < call->argc;

    enum deadline_unit unit = deadline_unit_named(word);
    if (unit != DEADLINE_NONE) {
        if (!has_value || (options->unit != DEADLINE_NONE && options->unit != unit))
            return 0;
        options->unit = unit;
        options->amount = call->argv[++*index];
        return unless_after(options, OPTION_DEADLINE, OPTION_KEEPTTL | OPTION_PERSIST);
    }
    if (slice_is(word, "nx"))
        return unless_after(options, OPTION_NX, OPTION_XX);
    if (slice_is(word, "xx"))
        return unless_after(options, OPTION_XX, OPTION_NX);
    if (slice_is(word, "get"))
        return OPTION_GET;
    if (slice_is(word, "keepttl"))
        return unless_after(options, OPTION_KEEPTTL, OPTION_DEADLINE);
    if (slice_is(word, "persist"))
        return unless_after(options, OPTION_PERSIST, OPTION_DEADLINE);

    enum condition_kind kind = condition_named(word), earlier = options->condition.kind;
    if (kind == IF_NOTHING || !has_value || (earlier != IF_NOTHING && earlier != kind))
        return 0;
    options->condition = (struct condition){kind, call->argv[++*index]};
    /* Redis refuses a condition after NX or XX, but accepts those after a condition. */
    return unless_after(options, OPTION_CONDITION, OPTION_NX | OPTION_XX);
}

bool string_options_parse(struct call *call, int first, unsigned allowed, struct string_options *options)
{
    *options = (struct string_options){};
    for (int i = first; i < call->argc; i++) {
        unsigned option = parse_one(call, &i, options);
        if (!(option & allowed)) {
            reply_error(call->reply, ERR_SYNTAX);
            return false;
        }
        options->given |= option;
    }
    return true;
}
