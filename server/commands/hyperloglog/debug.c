/* PFDEBUG and PFSELFTEST. */
#include <math.h>

#include "server/commands/hyperloglog/access.h"
#include "storage/base/random.h"
#include "storage/types/hll_sparse.h"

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
    struct buffer text = {};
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
        call_changed_unwatched(call, key, EVENT_STRING, nullptr);
    return result;
}

static void debug_registers(struct call *call, struct slice bytes)
{
    struct hll_registers registers = {};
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

/* Each self-test returns its error, or nullptr. */

static const char *test_packing(struct entry *dense)
{
    struct hll_registers written, read = {};
    for (unsigned i = 0; i < HLL_REGISTERS; i++)
        written.values[i] = (uint8_t)random_below(HLL_REGISTER_MAX + 1);
    hll_raise_to(dense, &written, true);
    hll_merge_into(&read, string_bytes(dense));
    return memcmp(&written, &read, sizeof read) == 0 ? nullptr : "ERR TESTFAILED registers read back changed";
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
    return nullptr;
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

static const struct command debug_rows[] = {
    {"pfdebug", cmd_pfdebug, .arity = 3, .flags = CMD_WRITE | CMD_DENYOOM | CMD_ADMIN, .acl = ACL_HYPERLOGLOG,
     .keys = {KEY_AT(2, KEY_RW | KEY_ACCESS)}, .since = "2.8.9", .syntax = "subcommand key",
     .summary =
         "Inspects a HyperLogLog with GETREG, DECODE, ENCODING or TODENSE; SIMD switches vector code."},
    {"pfselftest", cmd_pfselftest, .arity = 1, .flags = CMD_ADMIN, .acl = ACL_HYPERLOGLOG, .since = "2.8.9",
     .summary = "Checks the HyperLogLog code's packing and accuracy."},
};

COMMAND_FAMILY("hyperloglog", debug_rows)
