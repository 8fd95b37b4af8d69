#include "storage/rdb/skip.h"

#include "storage/rdb/coding.h"

/* The layout of each type, in these letters:
 *
 *     s  a string     n  a length     w  a word     i  a whole stream id     t  a score as text
 *     m  a module's fields            [...]  a count, then what is inside that many times */
static const char *const layouts[RDB_UNKNOWN + 1] = {
    [RDB_STRING] = "s",
    [RDB_MODULE] = "nm",
    [RDB_LIST] = "[s]",
    [RDB_LIST_ZIPLIST] = "s",
    [RDB_LIST_ZIPLISTS] = "[s]",
    [RDB_LIST_NODES] = "[ns]",
    [RDB_SET] = "[s]",
    [RDB_SET_INTSET] = "s",
    [RDB_SET_LISTPACK] = "s",
    [RDB_ZSET] = "[sw]",
    [RDB_ZSET_TEXT] = "[st]",
    [RDB_ZSET_ZIPLIST] = "s",
    [RDB_ZSET_LISTPACK] = "s",
    [RDB_HASH] = "[ss]",
    [RDB_HASH_ZIPMAP] = "s",
    [RDB_HASH_ZIPLIST] = "s",
    [RDB_HASH_LISTPACK] = "s",
    [RDB_HASH_TIMED] = "w[nss]",
    [RDB_HASH_TIMED_PRE_RELEASE] = "[nss]",
    [RDB_HASH_TIMED_LISTPACK] = "ws",
    [RDB_HASH_TIMED_LISTPACK_PRE_RELEASE] = "s",
    [RDB_HASH_TIMED_VALKEY] = "[ssw]",
    [RDB_STREAM] = "[ss]nnn[snn[iwn][sw[i]]]",
    [RDB_STREAM_WITH_COUNTERS] = "[ss]nnnnnnnn[snnn[iwn][sw[i]]]",
    [RDB_STREAM_WITH_ACTIVE_TIMES] = "[ss]nnnnnnnn[snnn[iwn][sww[i]]]",
    [RDB_STREAM_WITH_IDEMPOTENCY] = "[ss]nnnnnnnn[snnn[iwn][sww[i]]]nn[s[snn]]nn",
    [RDB_STREAM_WITH_RELEASES] = "[ss]nnnnnnnn[snnn[iwn][sww[i]][i]]nn[s[snn]]nn",
};

bool rdb_type_is_known(enum rdb_type type)
{
    return layouts[type];
}

static bool take_length_after(struct rdb_window *window, uint64_t first, uint64_t *length)
{
    *length = first;
    if (likely(first < RDB_FORM_LENGTH_14))
        return true;
    size_t start = window->at - 1;
    if (!rdb_skip_bytes(window, first < RDB_FORM_LENGTH_32 ? 1 : first == RDB_FORM_LENGTH_32 ? 4 : 8))
        return false;
    struct slice bytes = rdb_window_since(window, start);
    return rdb_read_length(&bytes, length);
}

bool rdb_take_length(struct rdb_window *window, uint64_t *length)
{
    uint64_t first;
    return rdb_take_number(window, 1, &first) && take_length_after(window, first, length);
}

bool rdb_skip_lengths(struct rdb_window *window, unsigned count)
{
    for (uint64_t length; count > 0; count--) {
        if (!rdb_take_length(window, &length))
            return false;
    }
    return true;
}

bool rdb_skip_any_string(struct rdb_window *window)
{
    uint64_t first, len;
    if (!rdb_take_number(window, 1, &first))
        return false;
    if (first < RDB_FORM_INTEGER_8)
        return take_length_after(window, first, &len) && rdb_skip_bytes(window, len);
    if (first <= RDB_FORM_INTEGER_32)
        return rdb_skip_bytes(window, 1U << (first - RDB_FORM_INTEGER_8));
    return first == RDB_FORM_LZF && rdb_take_length(window, &len) && rdb_skip_lengths(window, 1) &&
           rdb_skip_bytes(window, len);
}

static bool skip_module_field(struct rdb_window *window, uint64_t field)
{
    switch (field) {
    case RDB_MODULE_SIGNED:
    case RDB_MODULE_UNSIGNED:
        return rdb_skip_lengths(window, 1);
    case RDB_MODULE_FLOAT:
        return rdb_skip_bytes(window, sizeof(float));
    case RDB_MODULE_DOUBLE:
        return rdb_skip_bytes(window, sizeof(double));
    default:
        return field == RDB_MODULE_STRING && rdb_skip_string(window);
    }
}

bool rdb_skip_module_fields(struct rdb_window *window)
{
    for (uint64_t field; rdb_take_length(window, &field);) {
        if (field == RDB_MODULE_END)
            return true;
        if (!skip_module_field(window, field))
            break;
    }
    return false;
}

static inline bool skip_letter(struct rdb_window *window, char letter)
{
    uint64_t len;
    switch (letter) {
    case 's':
        return rdb_skip_string(window);
    case 'n':
        return rdb_skip_lengths(window, 1);
    case 'w':
        return rdb_skip_bytes(window, sizeof(uint64_t));
    case 'i':
        return rdb_skip_bytes(window, RDB_STREAM_ID_BYTES);
    case 't':
        return rdb_take_number(window, 1, &len) && (len >= RDB_SCORE_NAN || rdb_skip_bytes(window, len));
    default:
        return rdb_skip_module_fields(window);
    }
}

static const char *closing_bracket(const char *opening)
{
    for (int depth = 0;; opening++) {
        depth += (*opening == '[') - (*opening == ']');
        if (depth == 0)
            return opening;
    }
}

/* Follows the layout up to its end, or to that of the brackets that it starts in, `times` times. Returns
 * where it stopped, or nullptr on failure. */
static const char *skip_layout(struct rdb_window *window, const char *start, uint64_t times)
{
    const char *layout = start;
    for (uint64_t count; times > 0; times--) {
        for (layout = start; *layout && *layout != ']'; layout++) {
            if (*layout != '[') {
                if (!skip_letter(window, *layout))
                    return nullptr;
                continue;
            }
            if (!rdb_take_length(window, &count))
                return nullptr;
            layout = count ? skip_layout(window, layout + 1, count) : closing_bracket(layout);
            if (!layout)
                return nullptr;
        }
    }
    return layout;
}

bool rdb_skip_value(struct rdb_window *window, enum rdb_type type)
{
    return type == RDB_STRING ? rdb_skip_string(window) : skip_layout(window, layouts[type], 1) != nullptr;
}
