/* INCREX: a counter with bounds and a deadline. It replies with the new value and the amount really added. */
#include <float.h>
#include <math.h>
#include <stdckdint.h>

#include "server/call_notify.h"
#include "server/commands/deadline.h"
#include "server/commands/string/counter.h"
#include "storage/base/real.h"

struct increx {
    enum { BY_ONE, BY_INTEGER, BY_FLOAT } by;
    int64_t integer_step;
    long double float_step;
    struct slice lower, upper; /* nullptr data if not given. Their type is known only once all is parsed. */
    bool saturate;

    enum deadline_unit unit;
    struct slice amount;
    bool persist;
    bool only_first_deadline;
    int64_t deadline_ms; /* NO_DEADLINE if none is to be set. */
};

#define ERR_BOUNDS_CROSSED "ERR LBOUND can't be greater than UBOUND"

static bool parse_float_step(struct call *call, struct slice text, long double *step)
{
    if (!long_double_parse(text, step))
        return arg_refuse(call, "ERR Increment is not a valid float");
    return isfinite(*step) || arg_refuse(call, "ERR BYFLOAT increment cannot be Infinity");
}

/* No option may be repeated. */
static bool parse_options(struct call *call, struct increx *options)
{
    for (int i = 2; i < call->argc; i++) {
        struct slice word = call->argv[i];
        bool has_value = i + 1 < call->argc;
        bool lifetime_open = options->unit == DEADLINE_NONE && !options->persist;
        if (has_value && options->by == BY_ONE && slice_is(word, "byint")) {
            options->by = BY_INTEGER;
            if (!arg_integer(call, call->argv[++i], &options->integer_step,
                             "ERR Increment is not an integer or out of range"))
                return false;
        } else if (has_value && options->by == BY_ONE && slice_is(word, "byfloat")) {
            options->by = BY_FLOAT;
            if (!parse_float_step(call, call->argv[++i], &options->float_step))
                return false;
        } else if (has_value && !options->lower.data && slice_is(word, "lbound")) {
            options->lower = call->argv[++i];
        } else if (has_value && !options->upper.data && slice_is(word, "ubound")) {
            options->upper = call->argv[++i];
        } else if (!options->saturate && slice_is(word, "saturate")) {
            options->saturate = true;
        } else if (has_value && lifetime_open && deadline_unit_named(word) != DEADLINE_NONE) {
            options->unit = deadline_unit_named(word);
            options->amount = call->argv[++i];
        } else if (lifetime_open && !options->only_first_deadline && slice_is(word, "persist")) {
            options->persist = true;
        } else if (!options->persist && !options->only_first_deadline && slice_is(word, "enx")) {
            options->only_first_deadline = true;
        } else {
            return arg_refuse(call, ERR_SYNTAX);
        }
    }
    return true;
}

/* Settles the deadline, whose errors come after those of the bounds, and finds the key. */
static bool open_counter(struct call *call, struct increx *options, struct counter *counter)
{
    if (options->only_first_deadline && options->unit == DEADLINE_NONE)
        return arg_refuse(call, "ERR ENX flag requires an expiration");
    if (options->unit != DEADLINE_NONE &&
        !deadline_parse(call, options->unit, options->amount, &options->deadline_ms))
        return false;
    if (!counter_open(call, counter))
        return false;
    if (options->only_first_deadline && counter->found && entry_deadline(&counter->entry) != NO_DEADLINE)
        options->deadline_ms = NO_DEADLINE;
    return true;
}

/* A deadline that has passed deletes the key instead of writing to it. */
static bool expire_at_once(struct call *call, const struct increx *options, struct counter *counter)
{
    if (!deadline_has_passed(call, options->deadline_ms))
        return false;
    if (counter->found)
        deadline_apply(call, counter->key, &counter->entry, options->deadline_ms);
    return true;
}

static void finish_write(struct call *call, const struct increx *options, struct counter *counter)
{
    if (options->deadline_ms != NO_DEADLINE) {
        entry_set_deadline(&counter->entry, options->deadline_ms);
        call_notify(call, counter->key, EVENT_GENERIC, "expire");
    } else if (options->persist && entry_deadline(&counter->entry) != NO_DEADLINE) {
        entry_set_deadline(&counter->entry, NO_DEADLINE);
        call_notify(call, counter->key, EVENT_GENERIC, "persist");
    }
    string_journal(call, counter->key, &counter->entry);
}

static bool parse_integer_bounds(struct call *call, const struct increx *options, int64_t *lower,
                                 int64_t *upper)
{
    *lower = INT64_MIN;
    *upper = INT64_MAX;
    if (options->lower.data && !int_parse(options->lower, lower))
        return arg_refuse(call, "ERR LBOUND is not an integer or out of range");
    if (options->upper.data && !int_parse(options->upper, upper))
        return arg_refuse(call, "ERR UBOUND is not an integer or out of range");
    return *lower <= *upper || arg_refuse(call, ERR_BOUNDS_CROSSED);
}

static void add_integer(struct call *call, struct increx *options)
{
    int64_t lower, upper, old;
    struct counter counter;
    if (!parse_integer_bounds(call, options, &lower, &upper) || !open_counter(call, options, &counter) ||
        !counter_integer(call, &counter, &old))
        return;

    __int128 sum = (__int128)old + options->integer_step;
    bool accepted = options->saturate || (sum >= lower && sum <= upper);
    int64_t value = old, applied;
    if (accepted)
        value = sum < lower ? lower : sum > upper ? upper : (int64_t)sum;
    if (ckd_sub(&applied, value, old)) {
        reply_error(call->reply, "ERR applied increment would overflow");
        return;
    }

    reply_array(call->reply, 2);
    reply_integer(call->reply, value);
    reply_integer(call->reply, applied);
    if (accepted && !expire_at_once(call, options, &counter)) {
        counter_write_integer(call, &counter, value);
        finish_write(call, options, &counter);
    }
}

static bool parse_float_bounds(struct call *call, const struct increx *options, long double *lower,
                               long double *upper)
{
    *lower = -LDBL_MAX;
    *upper = LDBL_MAX;
    if (options->lower.data && !long_double_parse(options->lower, lower))
        return arg_refuse(call, "ERR LBOUND is not a valid float");
    if (options->upper.data && !long_double_parse(options->upper, upper))
        return arg_refuse(call, "ERR UBOUND is not a valid float");
    return *lower <= *upper || arg_refuse(call, ERR_BOUNDS_CROSSED);
}

static void add_float(struct call *call, struct increx *options)
{
    long double lower, upper, old;
    struct counter counter;
    if (!parse_float_bounds(call, options, &lower, &upper) || !open_counter(call, options, &counter) ||
        !counter_float(call, &counter, &old))
        return;
    if (!isfinite(old)) {
        reply_error(call->reply, "ERR value cannot be Infinity");
        return;
    }

    long double sum = old + options->float_step, value = old;
    bool accepted = options->saturate || (isfinite(sum) && sum >= lower && sum <= upper);
    if (accepted)
        value = sum < lower ? lower : sum > upper ? upper : sum;
    long double applied = value - old;
    if (!isfinite(applied)) {
        reply_error(call->reply, "ERR applied increment would be Infinity");
        return;
    }

    char value_digits[LONG_DOUBLE_TEXT_MAX], applied_digits[LONG_DOUBLE_TEXT_MAX];
    struct slice text = {value_digits, long_double_format(value_digits, value)};
    reply_array(call->reply, 2);
    reply_double_text(call->reply, text);
    reply_double_text(call->reply,
                      (struct slice){applied_digits, long_double_format(applied_digits, applied)});
    if (accepted && !expire_at_once(call, options, &counter)) {
        counter_write_float(call, &counter, text);
        finish_write(call, options, &counter);
    }
}

static void cmd_increx(struct call *call)
{
    struct increx options = {.integer_step = 1, .deadline_ms = NO_DEADLINE};
    if (!parse_options(call, &options))
        return;
    if (options.by == BY_FLOAT)
        add_float(call, &options);
    else
        add_integer(call, &options);
}

static const struct command increx_rows[] = {
    {"increx", cmd_increx, .arity = -2, .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .acl = ACL_STRING,
     .keys = {KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_UPDATE)}, .since = "8.8.0",
     .syntax = "key [BYFLOAT float | BYINT integer] [SATURATE] [LBOUND lowerbound] [UBOUND upperbound] "
               "[EX seconds | PX milliseconds | EXAT unix-time-seconds | PXAT unix-time-milliseconds | "
               "PERSIST] [ENX]",
     .summary = "Adds to a number within bounds, and sets or clears its deadline."},
};

COMMAND_FAMILY("string", increx_rows)
