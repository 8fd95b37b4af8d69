/* The HyperLogLog commands. */
#include <math.h>

#include "server/args.h"
#include "storage/base/random.h"
#include "storage/types/hll_sparse.h"
#include "storage/types/string.h"

#define ERR_DAMAGED "INVALIDOBJ Corrupted HLL object detected"

/* Narrows what a search for a string gave: any other string is of the wrong type too. */
static enum key_state as_hll(struct call *call, enum key_state state, const struct entry *entry)
{
    if (state != KEY_FOUND || hll_is_recognised(string_bytes(entry)))
        return state;
    reply_error(call->reply, "WRONGTYPE Key is not a valid HyperLogLog string value.");
    return KEY_WRONG_TYPE;
}

static enum key_state read_hll(struct call *call, struct slice key, struct entry *entry)
{
    return as_hll(call, call_read_as(call, key, TYPE_STRING, entry), entry);
}

static enum key_state write_hll(struct call *call, struct slice key, struct entry *entry)
{
    return as_hll(call, call_write_as(call, key, TYPE_STRING, entry), entry);
}

/* After KEY_MISSING, the key has been created. */
static enum key_state write_or_create_hll(struct call *call, struct slice key, struct entry *entry)
{
    enum key_state state = write_hll(call, key, entry);
    if (state == KEY_MISSING) {
        call_create(call, key, TYPE_STRING, entry);
        hll_init(entry);
    }
    return state;
}

static void cmd_pfadd(struct call *call)
{
    struct slice key = call->argv[1];
    struct entry entry;
    enum key_state state = write_or_create_hll(call, key, &entry);
    if (state == KEY_WRONG_TYPE)
        return;
    entry_set_form(&entry, STRING_EDITED);

    size_t changes = state == KEY_MISSING;
    for (int i = 2; i < call->argc; i++) {
        enum hll_result result = hll_add(&entry, call->argv[i]);
        if (result == HLL_DAMAGED) {
            /* As in Redis, the elements before this one stay, and there is no event. */
            if (changes > 0) {
                call_changed(call, key, EVENT_STRING, NULL);
                call_journal(call, call->argv, i);
            }
            reply_error(call->reply, ERR_DAMAGED);
            return;
        }
        changes += result == HLL_CHANGED;
    }
    if (changes > 0)
        call_changed_many(call, key, EVENT_STRING, "pfadd", changes);
    reply_integer(call->reply, changes > 0);
}

/* Merges every key among the arguments. False after an error reply. */
static bool read_union(struct call *call, struct hll_registers *registers, bool *any_dense)
{
    *registers = (struct hll_registers){0};
    *any_dense = false;
    for (int i = 1; i < call->argc; i++) {
        struct entry entry;
        enum key_state state = read_hll(call, call->argv[i], &entry);
        if (state == KEY_WRONG_TYPE)
            return false;
        if (state == KEY_MISSING)
            continue;
        if (!hll_merge_into(registers, string_bytes(&entry))) {
            reply_error(call->reply, ERR_DAMAGED);
            return false;
        }
        *any_dense |= hll_is_dense(string_bytes(&entry));
    }
    return true;
}

/* Refreshing the cached estimate changes the string, so this read can be a write. */
static void count_one(struct call *call, struct slice key)
{
    struct entry entry;
    enum key_state state = read_hll(call, key, &entry);
    if (state == KEY_WRONG_TYPE)
        return;
    uint64_t estimate = 0;
    if (state == KEY_FOUND && !hll_cached_estimate(string_bytes(&entry), &estimate)) {
        if (!hll_estimate(string_bytes(&entry), &estimate)) {
            reply_error(call->reply, ERR_DAMAGED);
            return;
        }
        CHECK(call_write(call, key, &entry));
        hll_cache_estimate(&entry, estimate);
        call_changed(call, key, EVENT_STRING, NULL);
    }
    reply_integer(call->reply, (int64_t)estimate);
}

static void cmd_pfcount(struct call *call)
{
    struct hll_registers registers;
    bool any_dense;
    if (call->argc == 2)
        count_one(call, call->argv[1]);
    else if (read_union(call, &registers, &any_dense))
        reply_integer(call->reply, (int64_t)hll_estimate_registers(&registers));
}

static void cmd_pfmerge(struct call *call)
{
    struct hll_registers registers;
    bool any_dense;
    if (!read_union(call, &registers, &any_dense))
        return;

    /* The destination is part of the union, so it has passed every check. */
    struct slice key = call->argv[1];
    struct entry entry;
    write_or_create_hll(call, key, &entry);
    if (any_dense)
        hll_make_dense(&entry);
    CHECK(hll_raise_to(&entry, &registers));
    call_changed(call, key, EVENT_STRING, "pfadd");
    reply_ok(call->reply);
}

static void debug_simd(struct call *call, struct slice choice)
{
    bool on = slice_is(choice, "on");
    if (!on && !slice_is(choice, "off")) {
        reply_error(call->reply, "ERR Argument must be ON or OFF");
        return;
    }
    atomic_store_explicit(&hll_may_use_vectors, on, memory_order_relaxed);
    reply_status(call->reply, on ? "enabled" : "disabled");
}

static void debug_decode(struct call *call, struct slice bytes)
{
    if (hll_is_dense(bytes)) {
        reply_error(call->reply, "ERR HLL encoding is not sparse");
        return;
    }
    struct buffer text = {0};
    struct hll_run run;
    for (size_t offset = HLL_HEADER_BYTES; hll_run_at(bytes, offset, &run); offset += run.size) {
        const char *gap = text.len ? " " : "";
        if (run.value > 0)
            buffer_printf(&text, "%sv:%u,%u", gap, run.value, run.length);
        else
            buffer_printf(&text, "%s%c:%u", gap, run.size == 1 ? 'z' : 'Z', run.length);
    }
    reply_bulk(call->reply, buffer_slice(&text));
    buffer_free(&text);
}

static enum hll_result debug_make_dense(struct call *call, struct slice key, struct entry *entry)
{
    enum hll_result result = hll_make_dense(entry);
    if (result == HLL_DAMAGED)
        reply_error(call->reply, ERR_DAMAGED);
    else if (result == HLL_CHANGED)
        call_changed(call, key, EVENT_STRING, NULL);
    return result;
}

static void debug_registers(struct call *call, struct slice bytes)
{
    struct hll_registers registers = {0};
    hll_merge_into(&registers, bytes);
    reply_array(call->reply, HLL_REGISTERS);
    for (unsigned i = 0; i < HLL_REGISTERS; i++)
        reply_integer(call->reply, registers.values[i]);
}

static void debug_key(struct call *call, struct slice action, struct slice key, struct entry *entry)
{
    if (slice_is(action, "encoding")) {
        reply_status(call->reply, hll_is_dense(string_bytes(entry)) ? "dense" : "sparse");
    } else if (slice_is(action, "decode")) {
        debug_decode(call, string_bytes(entry));
    } else if (slice_is(action, "todense")) {
        enum hll_result result = debug_make_dense(call, key, entry);
        if (result != HLL_DAMAGED)
            reply_integer(call->reply, result == HLL_CHANGED);
    } else if (slice_is(action, "getreg")) {
        if (debug_make_dense(call, key, entry) != HLL_DAMAGED)
            debug_registers(call, string_bytes(entry));
    } else {
        reply_errorf(call->reply, "ERR Unknown PFDEBUG subcommand '%.*s'", SLICE_ARGS(action));
    }
}

static void cmd_pfdebug(struct call *call)
{
    struct slice action = call->argv[1], key = call->argv[2];
    if (slice_is(action, "simd")) {
        debug_simd(call, call->argv[2]);
        return;
    }
    struct entry entry;
    enum key_state state = write_hll(call, key, &entry);
    if (state == KEY_MISSING)
        reply_error(call->reply, "ERR The specified key does not exist");
    else if (state == KEY_FOUND)
        debug_key(call, action, key, &entry);
}

/* Each self-test returns its error, or NULL. */

static const char *test_packing(struct entry *dense)
{
    struct hll_registers written, read = {0};
    for (unsigned i = 0; i < HLL_REGISTERS; i++)
        written.values[i] = (uint8_t)random_below(64);
    hll_raise_to(dense, &written);
    hll_merge_into(&read, string_bytes(dense));
    return memcmp(&written, &read, sizeof read) == 0 ? NULL : "ERR TESTFAILED registers read back changed";
}

static const char *test_estimates(struct entry *sparse, struct entry *dense)
{
    const double tolerance = 6 * 1.04 / sqrt(HLL_REGISTERS); /* Six standard errors. */
    uint64_t checkpoint = 1;
    for (uint64_t count = 1; count <= 1000000; count++) {
        struct slice element = {(const char *)&count, sizeof count};
        hll_add(sparse, element);
        hll_add(dense, element);
        if (count < checkpoint)
            continue;
        checkpoint *= 10;
        uint64_t estimate, dense_estimate;
        if (!hll_estimate(string_bytes(sparse), &estimate) ||
            !hll_estimate(string_bytes(dense), &dense_estimate) || estimate != dense_estimate)
            return "ERR TESTFAILED dense/sparse disagree";
        if (fabs((double)estimate - (double)count) > ceil(tolerance * (double)count))
            return "ERR TESTFAILED Too big error";
    }
    return NULL;
}

static void cmd_pfselftest(struct call *call)
{
    struct entry sparse, dense;
    entry_init_detached(&sparse, TYPE_STRING);
    entry_init_detached(&dense, TYPE_STRING);
    hll_init(&sparse);
    hll_init(&dense);
    hll_make_dense(&dense);

    const char *error = test_estimates(&sparse, &dense);
    if (!error)
        error = test_packing(&dense);
    if (error)
        reply_error(call->reply, error);
    else
        reply_ok(call->reply);
    entry_discard(&sparse);
    entry_discard(&dense);
}

#define CUT_SHORT_DIFFERS \
    "A sparse value whose last code is cut short counts as corrupt; Redis reads past its end."

static const struct command hyperloglog_rows[] = {
    {"pfadd", cmd_pfadd, .arity = -2, .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .acl = ACL_HYPERLOGLOG,
     .keys = {KEY_AT(1, KEY_RW | KEY_INSERT)}, .since = "2.8.9", .syntax = "key [element ...]",
     .summary = "Shows elements to a HyperLogLog, which estimates how many are distinct.",
     .differs = CUT_SHORT_DIFFERS},
    {"pfcount", cmd_pfcount, .arity = -2, .flags = CMD_READONLY | CMD_MAY_REPLICATE, .acl = ACL_HYPERLOGLOG,
     .keys = {KEY_RANGE(1, -1, 1, KEY_RW | KEY_ACCESS)}, .since = "2.8.9", .syntax = "key [key ...]",
     .summary = "Estimates the distinct elements that the HyperLogLogs have seen between them.",
     .differs = CUT_SHORT_DIFFERS},
    {"pfmerge", cmd_pfmerge, .arity = -2, .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_HYPERLOGLOG,
     .keys = {KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_INSERT), KEY_RANGE(2, -1, 1, KEY_READ)}, .since = "2.8.9",
     .syntax = "destkey [sourcekey ...]", .summary = "Adds to one HyperLogLog all that others have seen.",
     .differs = CUT_SHORT_DIFFERS},
    {"pfdebug", cmd_pfdebug, .arity = 3, .flags = CMD_WRITE | CMD_DENYOOM | CMD_ADMIN, .acl = ACL_HYPERLOGLOG,
     .keys = {KEY_AT(2, KEY_RW | KEY_ACCESS)}, .since = "2.8.9", .syntax = "subcommand key",
     .summary =
         "Inspects a HyperLogLog with GETREG, DECODE, ENCODING or TODENSE; SIMD switches vector code."},
    {"pfselftest", cmd_pfselftest, .arity = 1, .flags = CMD_ADMIN, .acl = ACL_HYPERLOGLOG, .since = "2.8.9",
     .summary = "Checks the HyperLogLog code's packing and accuracy."},
};

COMMAND_FAMILY("hyperloglog", hyperloglog_rows)
