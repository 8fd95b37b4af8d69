/* The commands on single bits and on whole bitmaps. */
#include "server/commands/bitmap/offset.h"
#include "server/commands/string/access.h"
#include "server/commands/string/range.h"
#include "storage/base/alloc.h"
#include "storage/types/bitmap.h"

static void cmd_getbit(struct call *call)
{
    uint64_t offset;
    struct slice bytes;
    if (arg_bit_offset(call, call->argv[2], 0, &offset) && string_read(call, call->argv[1], &bytes))
        reply_integer(call->reply, bitmap_get(bytes, offset));
}

static void cmd_setbit(struct call *call)
{
    struct slice key = call->argv[1];
    uint64_t offset;
    int64_t wanted;
    if (!arg_bit_offset(call, call->argv[2], 0, &offset) ||
        !arg_integer_between(call, call->argv[3], 0, 1, &wanted, "ERR bit is not an integer or out of range"))
        return;
    struct entry entry;
    enum key_state state = call_write_as(call, key, TYPE_STRING, &entry);
    if (!string_open_for_edit(call, key, state, offset / 8 + 1, &entry))
        return;

    bool old = bitmap_get(string_bytes(&entry), offset);
    bool grows = offset / 8 >= string_bytes(&entry).len;
    char *bytes = string_extend(&entry, offset / 8 + 1);
    if (old != wanted)
        bitmap_flip(bytes, offset);
    if (old != wanted || grows)
        call_changed(call, key, EVENT_STRING, "setbit");
    reply_integer(call->reply, old);
}

struct bit_range {
    int64_t start, end;
    bool in_bits;
};

#define WHOLE_STRING ((struct bit_range){.end = -1})

static bool parse_unit(struct call *call, struct slice word, struct bit_range *range)
{
    range->in_bits = slice_is(word, "bit");
    if (range->in_bits || slice_is(word, "byte"))
        return true;
    reply_error(call->reply, ERR_SYNTAX);
    return false;
}

/* Gives the first and last bit of the range in a string of `len` bytes. Returns false if it is empty. */
static bool resolve(struct bit_range range, size_t len, uint64_t *first_bit, uint64_t *last_bit)
{
    if (!string_range_clamp(&range.start, &range.end, (int64_t)(range.in_bits ? len * 8 : len)))
        return false;
    *first_bit = (uint64_t)(range.in_bits ? range.start : range.start * 8);
    *last_bit = (uint64_t)(range.in_bits ? range.end : range.end * 8 + 7);
    return true;
}

static void cmd_bitcount(struct call *call)
{
    const struct slice *argv = call->argv;
    if (call->argc == 3 || call->argc > 5) {
        reply_error(call->reply, ERR_SYNTAX);
        return;
    }
    struct bit_range range = WHOLE_STRING;
    if (call->argc >= 4 && (!arg_integer(call, argv[2], &range.start, nullptr) ||
                            !arg_integer(call, argv[3], &range.end, nullptr)))
        return;
    if (call->argc == 5 && !parse_unit(call, argv[4], &range))
        return;

    struct slice bytes;
    if (!string_read(call, argv[1], &bytes))
        return;
    uint64_t first_bit, last_bit;
    if (string_range_is_backwards(range.start, range.end) ||
        !resolve(range, bytes.len, &first_bit, &last_bit))
        reply_integer(call->reply, 0);
    else
        reply_integer(call->reply, (int64_t)bitmap_count(bytes.data, first_bit, last_bit));
}

static int64_t find_bit(struct slice bytes, struct bit_range range, bool wanted, bool has_end)
{
    uint64_t first_bit, last_bit;
    if (!resolve(range, bytes.len, &first_bit, &last_bit))
        return -1;
    int64_t found = bitmap_find(bytes.data, first_bit, last_bit, wanted);
    /* Without an end, the string counts as followed by zeros. */
    return found < 0 && !wanted && !has_end ? (int64_t)last_bit + 1 : found;
}

static void cmd_bitpos(struct call *call)
{
    const struct slice *argv = call->argv;
    int64_t wanted;
    if (!arg_integer(call, argv[2], &wanted, nullptr))
        return;
    if (wanted != 0 && wanted != 1) {
        reply_error(call->reply, "ERR The bit argument must be 1 or 0.");
        return;
    }
    if (call->argc > 6) {
        reply_error(call->reply, ERR_SYNTAX);
        return;
    }
    struct bit_range range = WHOLE_STRING;
    bool has_end = call->argc >= 5;
    if ((call->argc >= 4 && !arg_integer(call, argv[3], &range.start, nullptr)) ||
        (call->argc == 6 && !parse_unit(call, argv[5], &range)) ||
        (has_end && !arg_integer(call, argv[4], &range.end, nullptr)))
        return;

    struct entry entry;
    enum key_state state = call_read_as(call, argv[1], TYPE_STRING, &entry);
    if (state == KEY_MISSING)
        reply_integer(call->reply, wanted ? -1 : 0);
    else if (state == KEY_FOUND)
        reply_integer(call->reply, find_bit(string_bytes(&entry), range, wanted, has_end));
}

#define NEEDS_TWO(name) "ERR BITOP " name " must be called with at least two source keys."

static const struct operator_row {
    const char *name;
    enum bitmap_op op;
    const char *one_source_error;
} operators[] = {
    {"and", BITMAP_AND},
    {"or", BITMAP_OR},
    {"xor", BITMAP_XOR},
    {"not", BITMAP_NOT},
    {"diff", BITMAP_DIFF, NEEDS_TWO("DIFF")},
    {"diff1", BITMAP_DIFF1, NEEDS_TWO("DIFF1")},
    {"andor", BITMAP_ANDOR, NEEDS_TWO("ANDOR")},
    {"one", BITMAP_ONE},
};

/* Returns the error, or nullptr. */
static const char *parse_operator(struct slice word, size_t source_count, enum bitmap_op *op)
{
    for (size_t i = 0; i < COUNT_OF(operators); i++) {
        if (!slice_is(word, operators[i].name))
            continue;
        *op = operators[i].op;
        if (source_count == 1)
            return operators[i].one_source_error;
        return *op == BITMAP_NOT ? "ERR BITOP NOT must be called with a single source key." : nullptr;
    }
    return ERR_SYNTAX;
}

static bool read_sources(struct call *call, struct slice *sources, size_t count, size_t *longest)
{
    *longest = 0;
    for (size_t i = 0; i < count; i++) {
        if (!string_read(call, call->argv[3 + i], &sources[i]))
            return false;
        if (sources[i].len > *longest)
            *longest = sources[i].len;
    }
    return true;
}

static bool reads_destination(const struct call *call)
{
    for (int i = 3; i < call->argc; i++) {
        if (slice_equal(call->argv[i], call->argv[2]))
            return true;
    }
    return false;
}

/* The old value goes first where it can, so that the new one takes over its memory, which is often cached. */
static void store_combination(struct call *call, enum bitmap_op op, size_t len, struct slice *sources,
                              size_t count)
{
    struct slice key = call->argv[2];
    struct entry result;
    if (len == 0 || reads_destination(call)) {
        entry_init_detached(&result, TYPE_STRING);
        if (len > 0)
            bitmap_combine(op, string_resize(&result, len), len, sources, count);
        call_store_result(call, key, &result, len == 0, EVENT_STRING, "set");
        return;
    }
    bool found = call_write(call, key, &result);
    call_replace(call, key, found, TYPE_STRING, string_payload_size(len), NO_DEADLINE, &result);
    bitmap_combine(op, string_make(&result, len), len, sources, count);
    entry_set_form(&result, STRING_EDITED);
    call_changed(call, key, EVENT_STRING, "set");
}

static void cmd_bitop(struct call *call)
{
    size_t count = (size_t)call->argc - 3, len;
    enum bitmap_op op;
    const char *error = parse_operator(call->argv[1], count, &op);
    if (error) {
        reply_error(call->reply, error);
        return;
    }
    struct slice *sources = mem_alloc(count * sizeof *sources);
    if (read_sources(call, sources, count, &len) && ceiling_admits(call, len)) {
        store_combination(call, op, len, sources, count);
        reply_integer(call->reply, (int64_t)len);
    }
    mem_free(sources);
}

static uint64_t setbit_growth(const struct slice *argv, [[maybe_unused]] int argc)
{
    int64_t offset;
    return int_parse(argv[2], &offset) ? (uint64_t)offset / 8 : 0;
}

static const struct command bit_rows[] = {
    {"getbit", cmd_getbit, .arity = 3, .flags = CMD_READONLY | CMD_FAST, .acl = ACL_BITMAP,
     .keys = {KEY_AT(1, KEY_READ)}, .since = "2.2.0", .syntax = "key offset",
     .summary = "Returns one bit of a string."},
    {"setbit", cmd_setbit, .arity = 4, .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_BITMAP,
     .most_growth = setbit_growth, .keys = {KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_UPDATE)}, .since = "2.2.0",
     .syntax = "key offset value", .summary = "Writes one bit of a string, and returns what it was."},
    {"bitcount", cmd_bitcount, .arity = -2, .flags = CMD_READONLY, .acl = ACL_BITMAP,
     .keys = {KEY_AT(1, KEY_READ)}, .since = "2.6.0", .syntax = "key [start end [BYTE | BIT]]",
     .summary = "Counts the ones in a string."},
    {"bitpos", cmd_bitpos, .arity = -3, .flags = CMD_READONLY, .acl = ACL_BITMAP,
     .keys = {KEY_AT(1, KEY_READ)}, .since = "2.8.7", .syntax = "key bit [start [end [BYTE | BIT]]]",
     .summary = "Returns the offset of a string's first one or zero."},
    {"bitop", cmd_bitop, .arity = -4, .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_BITMAP,
     .keys = {KEY_AT(2, KEY_OW | KEY_UPDATE), KEY_RANGE(3, -1, 1, KEY_READ)}, .since = "2.6.0",
     .syntax = "<AND | OR | XOR | NOT | DIFF | DIFF1 | ANDOR | ONE> destkey key [key ...]",
     .summary = "Combines strings bit by bit, and stores the result."},
};

COMMAND_FAMILY("bitmap", bit_rows)
