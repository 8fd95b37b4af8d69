#include "server/commands/string/counter.h"

#include <math.h>
#include <stdckdint.h>

#include "storage/base/real.h"

bool counter_open(struct call *call, struct counter *counter)
{
    counter->key = call->argv[1];
    enum key_state state = call_write_as(call, counter->key, TYPE_STRING, &counter->entry);
    counter->found = state == KEY_FOUND;
    return state != KEY_WRONG_TYPE;
}

bool counter_integer(struct call *call, const struct counter *counter, int64_t *value)
{
    *value = 0;
    return !counter->found || arg_integer(call, string_bytes(&counter->entry), value, nullptr);
}

static bool arg_float(struct call *call, struct slice text, long double *value)
{
    if (long_double_parse(text, value))
        return true;
    reply_error(call->reply, ERR_NOT_FLOAT);
    return false;
}

bool counter_float(struct call *call, const struct counter *counter, long double *value)
{
    *value = 0;
    return !counter->found || arg_float(call, string_bytes(&counter->entry), value);
}

static void write_text(struct call *call, struct counter *counter, struct slice text, enum string_form form)
{
    if (counter->found) {
        string_assign(&counter->entry, text, form);
    } else {
        string_store(call, counter->key, false, text, NO_DEADLINE, &counter->entry);
        entry_set_form(&counter->entry, form);
    }
}

void counter_write_integer(struct call *call, struct counter *counter, int64_t value)
{
    char digits[INT_TEXT_MAX];
    write_text(call, counter, (struct slice){digits, int_format(digits, value)}, STRING_WHOLE);
    call_changed(call, counter->key, EVENT_STRING, "incrby");
}

void counter_write_float(struct call *call, struct counter *counter, struct slice text)
{
    write_text(call, counter, text, STRING_FLOAT);
    call_changed(call, counter->key, EVENT_STRING, "incrbyfloat");
}

static void add(struct call *call, int64_t increment)
{
    struct counter counter;
    int64_t value;
    if (!counter_open(call, &counter) || !counter_integer(call, &counter, &value))
        return;
    if (ckd_add(&value, value, increment)) {
        reply_error(call->reply, "ERR increment or decrement would overflow");
        return;
    }
    counter_write_integer(call, &counter, value);
    reply_integer(call->reply, value);
}

static void cmd_incr(struct call *call)
{
    add(call, 1);
}

static void cmd_decr(struct call *call)
{
    add(call, -1);
}

static void cmd_incrby(struct call *call)
{
    int64_t increment;
    if (arg_integer(call, call->argv[2], &increment, nullptr))
        add(call, increment);
}

static void cmd_decrby(struct call *call)
{
    int64_t decrement;
    if (!arg_integer(call, call->argv[2], &decrement, nullptr))
        return;
    if (decrement == INT64_MIN)
        reply_error(call->reply, "ERR decrement would overflow");
    else
        add(call, -decrement);
}

static void cmd_incrbyfloat(struct call *call)
{
    struct counter counter;
    long double value, increment;
    if (!counter_open(call, &counter) || !counter_float(call, &counter, &value) ||
        !arg_float(call, call->argv[2], &increment))
        return;
    value += increment;
    if (!isfinite(value)) {
        reply_error(call->reply, "ERR increment would produce NaN or Infinity");
        return;
    }
    char digits[LONG_DOUBLE_TEXT_MAX];
    struct slice text = {digits, long_double_format(digits, value)};
    counter_write_float(call, &counter, text);
    string_journal(call, counter.key, &counter.entry);
    reply_bulk(call->reply, text);
}

#define COUNTER_ROW                                                 \
    .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .acl = ACL_STRING, \
    .keys = {KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_UPDATE)}

static const struct command counter_rows[] = {
    {"incr", cmd_incr, .arity = 2, COUNTER_ROW, .since = "1.0.0", .syntax = "key",
     .summary = "Adds one to an integer."},
    {"decr", cmd_decr, .arity = 2, COUNTER_ROW, .since = "1.0.0", .syntax = "key",
     .summary = "Takes one from an integer."},
    {"incrby", cmd_incrby, .arity = 3, COUNTER_ROW, .since = "1.0.0", .syntax = "key increment",
     .summary = "Adds to an integer."},
    {"decrby", cmd_decrby, .arity = 3, COUNTER_ROW, .since = "1.0.0", .syntax = "key decrement",
     .summary = "Takes from an integer."},
    {"incrbyfloat", cmd_incrbyfloat, .arity = 3, COUNTER_ROW, .since = "2.6.0", .syntax = "key increment",
     .summary = "Adds to a floating-point number."},
};

COMMAND_FAMILY("string", counter_rows)
