/* LCS: the longest common subsequence of two strings. */
#include <stdckdint.h>

#include "storage/types/lcs.h"

#include "server/commands/string/access.h"
#include "server/config.h"

struct lcs_options {
    bool length_only;
    bool indexes;
    bool with_lengths;
    int64_t min_match_len;
};

static bool parse_options(struct call *call, struct lcs_options *options)
{
    for (int i = 3; i < call->argc; i++) {
        struct slice word = call->argv[i];
        if (slice_is(word, "len")) {
            options->length_only = true;
        } else if (slice_is(word, "idx")) {
            options->indexes = true;
        } else if (slice_is(word, "withmatchlen")) {
            options->with_lengths = true;
        } else if (slice_is(word, "minmatchlen") && i + 1 < call->argc) {
            if (!arg_integer(call, call->argv[++i], &options->min_match_len, nullptr))
                return false;
        } else {
            reply_error(call->reply, ERR_SYNTAX);
            return false;
        }
    }
    if (options->length_only && options->indexes) {
        reply_error(call->reply, "ERR If you want both the length and indexes, please just use IDX.");
        return false;
    }
    return true;
}

/* Redis's table takes four bytes for each pair of positions. Ours is smaller, but the same limit bounds the
 * time that one command can take. */
static bool table_fits(struct slice a, struct slice b)
{
    uint64_t bytes;
    return !ckd_mul(&bytes, a.len + 1, (b.len + 1) * sizeof(uint32_t)) &&
           bytes <= (uint64_t)config.proto_max_bulk_len;
}

static void reply_span(struct reply *reply, size_t start, size_t len)
{
    reply_array(reply, 2);
    reply_integer(reply, (int64_t)start);
    reply_integer(reply, (int64_t)(start + len - 1));
}

static void reply_matches(struct reply *reply, struct lcs *lcs, const struct lcs_options *options)
{
    reply_map(reply, 2);
    reply_text(reply, "matches");
    struct output_mark opened = reply_open(reply);
    size_t count = 0;
    for (struct lcs_match match; lcs_previous_match(lcs, &match);) {
        if ((int64_t)match.len < options->min_match_len)
            continue;
        reply_array(reply, options->with_lengths ? 3 : 2);
        reply_span(reply, match.a_start, match.len);
        reply_span(reply, match.b_start, match.len);
        if (options->with_lengths)
            reply_integer(reply, (int64_t)match.len);
        count++;
    }
    reply_close_array(reply, opened, count);
    reply_text(reply, "len");
    reply_integer(reply, (int64_t)lcs->length);
}

static void reply_subsequence(struct reply *reply, struct lcs *lcs)
{
    struct blob *text = blob_new(lcs->length);
    char *start = text->data + lcs->length;
    for (struct lcs_match match; lcs_previous_match(lcs, &match);) {
        start -= match.len;
        memcpy(start, lcs->a.data + match.a_start, match.len);
    }
    reply_blob(reply, text);
    blob_release(text);
}

/* A missing key reads as empty. Returns false for another type. */
static bool read_operand(struct call *call, struct slice key, struct slice *value)
{
    struct entry entry;
    *value = SLICE("");
    if (!call_read(call, key, &entry))
        return true;
    if (entry_type(&entry) != TYPE_STRING)
        return false;
    *value = string_bytes(&entry);
    return true;
}

static void cmd_lcs(struct call *call)
{
    struct slice a, b;
    bool a_is_string = read_operand(call, call->argv[1], &a);
    bool b_is_string = read_operand(call, call->argv[2], &b);
    if (!a_is_string || !b_is_string) {
        reply_error(call->reply, "ERR The specified keys must contain string values");
        return;
    }
    struct lcs_options options = {};
    if (!parse_options(call, &options))
        return;
    if (!table_fits(a, b)) {
        reply_error(call->reply,
                    "ERR Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len");
        return;
    }

    struct lcs lcs;
    lcs_solve(&lcs, a, b);
    if (options.indexes)
        reply_matches(call->reply, &lcs, &options);
    else if (options.length_only)
        reply_integer(call->reply, (int64_t)lcs.length);
    else
        reply_subsequence(call->reply, &lcs);
    lcs_free(&lcs);
}

static const struct command lcs_rows[] = {
    {"lcs", cmd_lcs, .arity = -3, .flags = CMD_READONLY, .acl = ACL_STRING,
     .keys = {KEY_RANGE(1, 1, 1, KEY_READ)}, .since = "7.0.0",
     .syntax = "key1 key2 [LEN] [IDX] [MINMATCHLEN min-match-len] [WITHMATCHLEN]",
     .summary = "Finds the longest subsequence that two strings share."},
};

COMMAND_FAMILY("string", lcs_rows)
