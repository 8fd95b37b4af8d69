#include "server/commands/hash/options.h"

#include "server/args.h"

#define ERR_FIELDS_TWICE "ERR FIELDS keyword specified multiple times"

static bool refuse_unknown(struct call *call, struct slice word)
{
    reply_errorf(call->reply, "ERR unknown argument: %.*s", SLICE_ARGS(word));
    return false;
}

bool options_parse_fields(struct call *call, struct fields *fields)
{
    if (!slice_is(call->argv[2], "fields"))
        return arg_refuse(call, "ERR Mandatory argument FIELDS is missing or not at the right position");

    int64_t count;
    if (!arg_integer_between(call, call->argv[3], 1, INT64_MAX, &count,
                             "ERR Number of fields must be a positive integer"))
        return false;
    *fields = fields_from(call, 4, 1);
    return (size_t)count == fields->count ||
           arg_refuse(call, "ERR The `numfields` parameter must match the number of arguments");
}

static bool parse_deadline(struct call *call, enum deadline_unit unit, struct slice text,
                           struct field_options *options)
{
    int64_t amount;
    if (!arg_integer(call, text, &amount, nullptr))
        return false;
    if (amount < 0)
        return arg_refuse(call, "ERR invalid expire time, must be >= 0");
    if (!deadline_from(unit, amount, call->now_ms, &options->deadline_ms) ||
        (options->deadline_ms > HASH_DEADLINE_MAX && !(call->flags & CALL_REPLAYED))) {
        deadline_reply_invalid(call);
        return false;
    }
    /* Valkey allows later ones. */
    if (options->deadline_ms > HASH_DEADLINE_MAX)
        options->deadline_ms = HASH_DEADLINE_MAX;
    options->change = CHANGE_SET;
    return true;
}

/* *at is the index of the word FIELDS, which has a word after it. It ends on the list's last argument. */
static bool parse_field_list(struct call *call, int *at, size_t step, const char *bad_count,
                             struct fields *fields)
{
    int64_t count;
    if (!arg_integer_between(call, call->argv[*at + 1], 1, INT32_MAX, &count, bad_count))
        return false;
    *fields = fields_from(call, *at + 2, step);
    if ((size_t)count > fields->count)
        return arg_refuse(call, "ERR wrong number of arguments");
    fields->count = (size_t)count;
    *at += 1 + (int)(fields->count * step);
    return true;
}

static enum deadline_condition deadline_condition_named(struct slice word)
{
    if (slice_is(word, "nx"))
        return IF_NO_DEADLINE;
    if (slice_is(word, "xx"))
        return IF_HAS_DEADLINE;
    if (slice_is(word, "gt"))
        return IF_LATER;
    return slice_is(word, "lt") ? IF_EARLIER : IF_ALWAYS;
}

bool options_parse_expire(struct call *call, enum deadline_unit unit, struct field_options *options)
{
    *options = (struct field_options){};
    if (!parse_deadline(call, unit, call->argv[2], options))
        return false;

    bool conflict = false;
    for (int i = 3; i < call->argc; i++) {
        if (slice_is(call->argv[i], "fields")) {
            if (options->fields.count)
                return arg_refuse(call, ERR_FIELDS_TWICE);
            if (i + 2 >= call->argc)
                return arg_refuse(call, "ERR FIELDS requires at least numfields and one field argument");
            if (!parse_field_list(call, &i, 1, "ERR Parameter `numFields` should be greater than 0",
                                  &options->fields))
                return false;
            continue;
        }
        enum deadline_condition condition = deadline_condition_named(call->argv[i]);
        if (condition == IF_ALWAYS)
            return refuse_unknown(call, call->argv[i]);
        /* Valkey allows XX beside GT or LT, and passes that on to its replicas. */
        if (condition == IF_HAS_DEADLINE && call->flags & CALL_REPLAYED) {
            options->needs_deadline = true;
            continue;
        }
        conflict |= options->deadline_condition != IF_ALWAYS && options->deadline_condition != condition;
        options->deadline_condition = condition;
    }
    if (!options->fields.count)
        return arg_refuse(call, "ERR missing FIELDS argument");
    return !conflict || arg_refuse(call, "ERR Multiple condition flags specified");
}

/* Reads the option at *at, and ends on its last argument. */
static bool parse_access_option(struct call *call, int *at, bool with_values, struct field_options *options)
{
    struct slice word = call->argv[*at];
    bool has_argument = *at + 1 < call->argc;

    if (slice_is(word, "fields")) {
        if (options->fields.count)
            return arg_refuse(call, ERR_FIELDS_TWICE);
        if (!has_argument) {
            reply_wrong_arity(call->reply, call->command);
            return false;
        }
        return parse_field_list(call, at, with_values ? 2 : 1, "ERR invalid number of fields",
                                &options->fields);
    }

    if (with_values && (slice_is(word, "fnx") || slice_is(word, "fxx"))) {
        if (options->field_condition != FIELDS_ANY)
            return arg_refuse(call, "ERR Only one of FXX or FNX arguments can be specified");
        options->field_condition = slice_is(word, "fnx") ? FIELDS_ALL_ABSENT : FIELDS_ALL_PRESENT;
        return true;
    }

    enum deadline_unit unit = deadline_unit_named(word);
    if (unit == DEADLINE_NONE && !slice_is(word, with_values ? "keepttl" : "persist"))
        return refuse_unknown(call, word);
    if (options->change != CHANGE_UNSTATED) {
        reply_errorf(call->reply, "ERR Only one of EX, PX, EXAT, PXAT or %s arguments can be specified",
                     with_values ? "KEEPTTL" : "PERSIST");
        return false;
    }
    if (unit == DEADLINE_NONE) {
        options->change = with_values ? CHANGE_KEEP : CHANGE_REMOVE;
        return true;
    }
    if (!has_argument)
        return arg_refuse(call, "ERR missing expire time");
    return parse_deadline(call, unit, call->argv[++*at], options);
}

bool options_parse_access(struct call *call, bool with_values, struct field_options *options)
{
    *options = (struct field_options){.deadline_ms = NO_DEADLINE};
    for (int i = 2; i < call->argc; i++) {
        if (!parse_access_option(call, &i, with_values, options))
            return false;
    }
    return options->fields.count || arg_refuse(call, "ERR missing FIELDS argument");
}
