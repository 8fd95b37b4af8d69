/* BITFIELD: integers of any width inside a string. The arguments are read twice, to check them all and then
 * to run them, so that nothing is allocated. */
#include "server/commands/bitmap/offset.h"
#include "server/commands/string/access.h"
#include "storage/types/bitmap.h"

enum action { ACTION_GET, ACTION_SET, ACTION_INCRBY, ACTION_OVERFLOW };
enum overflow { OVERFLOW_WRAP, OVERFLOW_SATURATE, OVERFLOW_FAIL };

struct step {
    enum action action;
    enum overflow overflow; /* Carries over from one step to the next. */
    bool is_signed;
    unsigned width;
    uint64_t offset;
    int64_t operand;
};

static bool parse_overflow(struct call *call, struct slice word, struct step *step)
{
    if (slice_is(word, "wrap")) {
        step->overflow = OVERFLOW_WRAP;
    } else if (slice_is(word, "sat")) {
        step->overflow = OVERFLOW_SATURATE;
    } else if (slice_is(word, "fail")) {
        step->overflow = OVERFLOW_FAIL;
    } else {
        reply_error(call->reply, "ERR Invalid OVERFLOW type specified");
        return false;
    }
    return true;
}

static bool parse_type(struct call *call, struct slice text, struct step *step)
{
    int64_t width;
    if (text.len > 0 && (text.data[0] == 'i' || text.data[0] == 'u') &&
        int_parse((struct slice){text.data + 1, text.len - 1}, &width)) {
        step->is_signed = text.data[0] == 'i';
        step->width = (unsigned)width;
        if (width >= 1 && width <= (step->is_signed ? 64 : 63))
            return true;
    }
    reply_error(
        call->reply,
        "ERR Invalid bitfield type. Use something like i16 u8. Note that u64 is not supported but i64 is.");
    return false;
}

/* Reads the step at *index, and moves past it. False after an error reply. */
static bool parse_step(struct call *call, int *index, struct step *step)
{
    const struct slice *words = call->argv + *index;
    int left = call->argc - *index;
    if (left >= 2 && slice_is(words[0], "overflow")) {
        step->action = ACTION_OVERFLOW;
        *index += 2;
        return parse_overflow(call, words[1], step);
    }
    if (left >= 3 && slice_is(words[0], "get")) {
        step->action = ACTION_GET;
    } else if (left >= 4 && slice_is(words[0], "set")) {
        step->action = ACTION_SET;
    } else if (left >= 4 && slice_is(words[0], "incrby")) {
        step->action = ACTION_INCRBY;
    } else {
        reply_error(call->reply, ERR_SYNTAX);
        return false;
    }
    *index += step->action == ACTION_GET ? 3 : 4;
    return parse_type(call, words[1], step) && arg_bit_offset(call, words[2], step->width, &step->offset) &&
           (step->action == ACTION_GET || arg_integer(call, words[3], &step->operand, nullptr));
}

struct plan {
    size_t replies;
    size_t written_len; /* How long the string must be for the writes; 0 if there are none. */
};

static bool check_steps(struct call *call, struct plan *plan)
{
    struct step step = {};
    for (int i = 2; i < call->argc;) {
        if (!parse_step(call, &i, &step))
            return false;
        plan->replies += step.action != ACTION_OVERFLOW;
        size_t len = (step.offset + step.width + 7) / 8;
        if ((step.action == ACTION_SET || step.action == ACTION_INCRBY) && len > plan->written_len)
            plan->written_len = len;
    }
    return true;
}

/* The number that the lowest bits of `bits` stand for. */
static int64_t field_value(const struct step *step, uint64_t bits)
{
    unsigned spare = 64 - step->width;
    return step->is_signed ? (int64_t)(bits << spare) >> spare : (int64_t)(bits << spare >> spare);
}

/* Returns false if the result does not fit, and the step is to fail. */
static bool new_value(const struct step *step, int64_t old, int64_t *value)
{
    int64_t max = INT64_MAX >> (64 - step->width - !step->is_signed), min = step->is_signed ? -max - 1 : 0;
    __int128 exact = step->operand;
    if (step->action == ACTION_INCRBY)
        exact += old;
    else if (!step->is_signed)
        exact = (uint64_t)step->operand; /* To Redis, a negative number is too large for an unsigned field. */

    *value = field_value(step, (uint64_t)exact);
    if (*value != exact && step->overflow == OVERFLOW_SATURATE) {
        /* Redis also saturates upwards when SET's number is so low that its distance from `max` overflows. */
        bool upwards = exact > max || (step->action == ACTION_SET && max - exact > INT64_MAX);
        *value = upwards ? max : min;
    }
    return *value == exact || step->overflow != OVERFLOW_FAIL;
}

struct outcome {
    bool wrote;
    bool changed;
};

/* `writable` is the same as `bytes`, or nullptr if no step writes. */
static struct outcome run_steps(struct call *call, struct slice bytes, char *writable)
{
    struct outcome outcome = {};
    struct step step = {};
    for (int i = 2; i < call->argc && parse_step(call, &i, &step);) {
        if (step.action == ACTION_OVERFLOW)
            continue;
        int64_t old = field_value(&step, bitmap_read_field(bytes, step.offset, step.width)), value;
        if (step.action == ACTION_GET) {
            reply_integer(call->reply, old);
        } else if (new_value(&step, old, &value)) {
            bitmap_write_field(writable, step.offset, step.width, (uint64_t)value);
            outcome.wrote = true;
            outcome.changed |= value != old;
            reply_integer(call->reply, step.action == ACTION_SET ? old : value);
        } else {
            reply_null(call->reply);
        }
    }
    return outcome;
}

static void run_reads(struct call *call, struct plan plan)
{
    struct slice bytes;
    if (!string_read(call, call->argv[1], &bytes))
        return;
    reply_array(call->reply, plan.replies);
    run_steps(call, bytes, nullptr);
}

static void run_writes(struct call *call, struct plan plan)
{
    struct slice key = call->argv[1];
    struct entry entry;
    enum key_state state = call_write_as(call, key, TYPE_STRING, &entry);
    if (!string_open_for_edit(call, key, state, plan.written_len, &entry))
        return;
    bool grows = plan.written_len > string_bytes(&entry).len;
    char *writable = string_extend(&entry, plan.written_len);
    reply_array(call->reply, plan.replies);
    struct outcome outcome = run_steps(call, string_bytes(&entry), writable);

    /* The string grows even if every write fails. Redis tells nobody of that, but the journal must have it.
     */
    if (outcome.changed || (grows && outcome.wrote))
        call_changed(call, key, EVENT_STRING, "setbit");
    else if (grows)
        call_changed_unwatched(call, key, EVENT_STRING, nullptr);
}

static void cmd_bitfield(struct call *call)
{
    struct plan plan = {};
    if (!check_steps(call, &plan))
        return;
    if (plan.written_len == 0)
        run_reads(call, plan);
    else if (call->command->flags & CMD_READONLY)
        reply_error(call->reply, "ERR BITFIELD_RO only supports the GET subcommand");
    else
        run_writes(call, plan);
}

/* With only well-formed reads, BITFIELD needs no right to write. */
static void find_bitfield_key(const struct slice *argv, int argc, key_visitor *visit, void *context)
{
    int at = 2;
    while (at < argc && (slice_is(argv[at], "get") || slice_is(argv[at], "overflow")))
        at += slice_is(argv[at], "get") ? 3 : 2;
    visit(context, 1, at == argc ? KEY_READ : KEY_RW | KEY_ACCESS | KEY_UPDATE);
}

static uint64_t bitfield_growth(const struct slice *argv, int argc)
{
    uint64_t most = 0;
    for (int at = 2; at + 3 < argc; at++) {
        if (!slice_is(argv[at], "set") && !slice_is(argv[at], "incrby"))
            continue;
        /* After "#" the offset counts fields, which have at most 8 bytes. */
        struct slice text = argv[at + 2];
        bool counts_fields = text.len > 0 && text.data[0] == '#';
        int64_t offset;
        if (!int_parse((struct slice){text.data + counts_fields, text.len - counts_fields}, &offset))
            continue;
        uint64_t bytes = counts_fields ? (uint64_t)offset * 8 : (uint64_t)offset / 8;
        most = bytes > most ? bytes : most;
    }
    return most;
}

static const struct command bitfield_rows[] = {
    {"bitfield", cmd_bitfield, .arity = -2, .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_BITMAP,
     .keys = {KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_UPDATE | KEY_VARIABLE_FLAGS)},
     .find_keys = find_bitfield_key, .most_growth = bitfield_growth, .since = "3.2.0",
     .syntax = "key [<GET encoding offset | SET encoding offset value | INCRBY encoding offset increment | "
               "OVERFLOW <WRAP | SAT | FAIL>> ...]",
     .summary = "Reads, writes and adds to integers of any width inside a string.",
     .differs =
         "A string that grows although every write fails grows on replicas and in the append-only file too."},
    {"bitfield_ro", cmd_bitfield, .arity = -2, .flags = CMD_READONLY | CMD_FAST, .acl = ACL_BITMAP,
     .keys = {KEY_AT(1, KEY_READ)}, .since = "6.0.0", .syntax = "key [GET encoding offset ...]",
     .summary = "Reads integers of any width inside a string."},
};

COMMAND_FAMILY("bitmap", bitfield_rows)
