#include "server/commands/scan.h"

#include <ctype.h>
#include <stdckdint.h>

#include "server/args.h"
#include "storage/base/glob.h"
#include "storage/table.h"

enum {
    DEFAULT_COUNT = 10,
    /* Steps that find nothing are bounded too, so that a sparse table cannot make one call long. */
    STEPS_PER_COUNT = 10,
};

/* As lenient as Redis, which falls back on strtoull(): spaces, a sign and zeros may come first. */
static bool parse_cursor(struct slice text, uint64_t *cursor)
{
    int64_t exact;
    if (int_parse(text, &exact)) {
        *cursor = (uint64_t)exact;
        return exact >= 0;
    }

    const char *at = text.data, *end = at + text.len;
    while (at < end && isspace((unsigned char)*at))
        at++;
    bool negative = at < end && *at == '-';
    if (negative || (at < end && *at == '+'))
        at++;
    if (at == end)
        return false;
    uint64_t value = 0;
    for (; at < end; at++) {
        if (*at < '0' || *at > '9' || ckd_mul(&value, value, 10) || ckd_add(&value, value, *at - '0'))
            return false;
    }
    *cursor = negative ? -value : value;
    return true;
}

static bool begin(struct scan *scan, struct call *call, struct slice cursor)
{
    *scan = (struct scan){
        .reply = call->reply,
        .count = DEFAULT_COUNT,
        .items_offset = call->reply->output.bytes.len,
    };
    if (parse_cursor(cursor, &scan->cursor))
        return true;
    reply_error(call->reply, "ERR invalid cursor");
    return false;
}

static bool parse_options(struct scan *scan, struct call *call, int first, bool of_keys, bool of_hash)
{
    for (int i = first; i < call->argc; i++) {
        struct slice option = call->argv[i];
        bool has_value = i + 1 < call->argc;
        if (has_value && slice_is(option, "count")) {
            int64_t count;
            if (!arg_integer(call, call->argv[++i], &count, nullptr))
                return false;
            if (count < 1) {
                reply_error(call->reply, ERR_SYNTAX);
                return false;
            }
            scan->count = (uint64_t)count;
        } else if (has_value && slice_is(option, "match")) {
            struct slice pattern = call->argv[++i];
            scan->pattern = slice_is(pattern, "*") ? (struct slice){} : pattern;
        } else if (has_value && of_keys && slice_is(option, "type")) {
            scan->type_name = call->argv[++i];
        } else if (of_hash && slice_is(option, "novalues")) {
            scan->no_values = true;
        } else {
            reply_error(call->reply, slice_is(option, "novalues")
                                         ? "ERR NOVALUES option can only be used in HSCAN"
                                         : ERR_SYNTAX);
            return false;
        }
    }
    return true;
}

bool scan_begin_value(struct scan *scan, struct call *call, enum value_type type, struct entry *entry)
{
    if (!begin(scan, call, call->argv[2]))
        return false;
    scan->cursor %= (uint64_t)1 << TABLE_CURSOR_BITS;

    enum key_state state = call_read_as(call, call->argv[1], type, entry);
    if (state == KEY_MISSING) {
        scan->cursor = 0;
        scan_end(scan);
    }
    return state == KEY_FOUND && parse_options(scan, call, 3, false, type == TYPE_HASH);
}

bool scan_begin_keys(struct scan *scan, struct call *call)
{
    return begin(scan, call, call->argv[1]) && parse_options(scan, call, 2, true, false);
}

bool scan_selects(struct scan *scan, struct slice name)
{
    scan->offered++;
    return !scan->pattern.data || glob_match(scan->pattern, name);
}

void scan_add(struct scan *scan, struct slice item)
{
    reply_bulk(scan->reply, item);
    scan->items++;
}

void scan_add_many(struct scan *scan, const struct slice *items, size_t count)
{
    size_t room = 0;
    for (size_t i = 0; i < count; i++)
        room += resp_bulk_room(items[i]);
    struct buffer *bytes = &scan->reply->output.bytes;
    char *end = buffer_reserve(bytes, room);
    for (size_t i = 0; i < count; i++)
        end = resp_write_bulk(end, items[i]);
    bytes->len = (size_t)(end - bytes->data);
    scan->items += count;
}

void scan_offer(struct scan *scan, struct slice name)
{
    if (scan_selects(scan, name))
        scan_add(scan, name);
}

void scan_offer_pair(struct scan *scan, struct slice name, struct slice value)
{
    if (!scan_selects(scan, name))
        return;
    scan_add(scan, name);
    if (!scan->no_values)
        scan_add(scan, value);
}

bool scan_wants_more(struct scan *scan)
{
    return scan->cursor != 0 && scan->offered < scan->count && ++scan->steps / STEPS_PER_COUNT < scan->count;
}

size_t scan_wanted(const struct scan *scan)
{
    return scan->count - scan->offered;
}

void scan_table(struct scan *scan, const struct table *table, void (*visit)(void *context, struct record),
                void *context)
{
    do
        scan->cursor = table_scan(table, scan->cursor, scan_wanted(scan), visit, context);
    while (scan_wants_more(scan));
}

/* The cursor and the count come first in the reply but are known last, so the items move up for them. */
void scan_end(struct scan *scan)
{
    char digits[INT_TEXT_MAX];
    struct slice cursor = {digits, uint_format(digits, scan->cursor)};
    char head[4 * REPLY_HEADER_MAX];
    char *end = resp_write_bulk(resp_write_header(head, '*', 2), cursor);
    size_t head_len = (size_t)(resp_write_header(end, '*', scan->items) - head);

    struct buffer *bytes = &scan->reply->output.bytes;
    buffer_reserve(bytes, head_len);
    char *items = bytes->data + scan->items_offset;
    memmove(items + head_len, items, bytes->len - scan->items_offset);
    memcpy(items, head, head_len);
    bytes->len += head_len;
}
