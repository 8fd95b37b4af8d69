#include "storage/rdb/items.h"

#include "storage/base/alloc.h"
#include "storage/base/number.h"
#include "storage/rdb/coding.h"
#include "storage/rdb/listpack.h"

enum { PAGE_BYTES = 8000 };

struct rdb_text_page {
    struct rdb_text_page *older;
    size_t used, capacity;
    char data[];
};

static void free_pages(struct rdb_text_page *page)
{
    while (page) {
        struct rdb_text_page *older = page->older;
        mem_free(page);
        page = older;
    }
}

void rdb_items_clear(struct rdb_items *items)
{
    items->count = 0;
    if (items->page) {
        free_pages(items->page->older);
        items->page->older = nullptr;
        items->page->used = 0;
    }
}

void rdb_items_free(struct rdb_items *items)
{
    free_pages(items->page);
    mem_free(items->at);
    buffer_free(&items->scratch);
}

static inline char *reserve_text(struct rdb_items *items, size_t len)
{
    if (!items->page || items->page->capacity - items->page->used < len) {
        size_t capacity = len > PAGE_BYTES ? len : PAGE_BYTES;
        struct rdb_text_page *page = mem_alloc(sizeof *page + capacity);
        *page = (struct rdb_text_page){.older = items->page, .capacity = capacity};
        items->page = page;
    }
    return items->page->data + items->page->used;
}

static inline bool add(struct rdb_items *items, struct slice item)
{
    ARRAY_RESERVE(items->at, items->capacity, items->count + 1);
    items->at[items->count++] = item;
    return item.len <= RDB_ITEM_BYTES_MAX;
}

static inline bool add_integer(struct rdb_items *items, int64_t value)
{
    char *text = reserve_text(items, INT_TEXT_MAX);
    size_t len = int_format(text, value);
    items->page->used += len;
    return add(items, (struct slice){text, len});
}

static inline bool take_string(struct rdb_items *items, struct slice *input, uint64_t len)
{
    struct slice text;
    return rdb_read_bytes(input, len, &text) && add(items, text);
}

static bool take_integer(struct rdb_items *items, struct slice *input, size_t size)
{
    struct slice bytes;
    return rdb_read_bytes(input, size, &bytes) && add_integer(items, rdb_signed_at(bytes.data, size));
}

static bool take_coded_string(struct rdb_items *items, struct slice *input)
{
    uint8_t form = input->len ? (uint8_t)input->data[0] : 0;
    if (form >= RDB_FORM_INTEGER_8 && form <= RDB_FORM_INTEGER_32)
        return rdb_read_byte(input, &form) &&
               take_integer(items, input, (size_t)1 << (form - RDB_FORM_INTEGER_8));

    struct slice text;
    if (!rdb_read_any_string(input, &items->scratch, &text))
        return false;
    if (form == RDB_FORM_LZF) {
        char *copy = reserve_text(items, text.len);
        slice_copy(copy, text);
        items->page->used += text.len;
        text.data = copy;
    }
    return add(items, text);
}

bool rdb_items_read(struct rdb_items *items, struct slice *input, size_t count)
{
    for (uint64_t len; count > 0; count--) {
        if (!(likely(rdb_take_short_length(input, &len)) ? take_string(items, input, len)
                                                         : take_coded_string(items, input)))
            return false;
    }
    return true;
}

static bool take_unsigned(struct slice *input, size_t size, uint64_t *value)
{
    struct slice bytes;
    if (!rdb_read_bytes(input, size, &bytes))
        return false;
    *value = rdb_unsigned_at(bytes.data, size);
    return true;
}

/* Listpacks and ziplists share a frame: | total bytes:4 | ... | count:2 | items | 0xff |. The count stops at
 * its highest value. */
[[gnu::always_inline]] static inline bool unpack_framed(struct rdb_items *items, struct slice packed,
                                                        size_t header_bytes,
                                                        bool (*take_item)(struct rdb_items *, struct slice *))
{
    if (packed.len <= header_bytes || rdb_unsigned_at(packed.data, 4) != packed.len ||
        (uint8_t)packed.data[packed.len - 1] != LISTPACK_END)
        return false;
    size_t before = items->count;
    for (struct slice rest = {packed.data + header_bytes, packed.len - header_bytes - 1}; rest.len > 0;) {
        if (!take_item(items, &rest))
            return false;
    }
    uint64_t count = rdb_unsigned_at(packed.data + header_bytes - 2, 2);
    return count == UINT16_MAX || count == items->count - before;
}

/* See listpack.h. */
[[gnu::always_inline]] static inline bool take_listpack_value(struct rdb_items *items, struct slice *input)
{
    uint8_t head, low;
    uint64_t len;
    if (!rdb_read_byte(input, &head))
        return false;
    if (head < LISTPACK_STRING_6)
        return add_integer(items, head);
    if (head < LISTPACK_INTEGER_13)
        return take_string(items, input, head - LISTPACK_STRING_6);
    if (head < LISTPACK_STRING_12)
        return rdb_read_byte(input, &low) &&
               add_integer(items, (((head & 0x1f) << 8 | low) ^ 0x1000) - 0x1000);
    if (head < LISTPACK_STRING_32)
        return rdb_read_byte(input, &low) && take_string(items, input, (head & 0xfU) << 8 | low);
    if (head == LISTPACK_STRING_32)
        return take_unsigned(input, 4, &len) && take_string(items, input, len);
    return head <= LISTPACK_INTEGER_64 &&
           take_integer(items, input, head == LISTPACK_INTEGER_64 ? 8 : head - LISTPACK_INTEGER_16 + 2);
}

static inline bool take_listpack_item(struct rdb_items *items, struct slice *input)
{
    size_t before = input->len;
    if (!take_listpack_value(items, input) || input->len == 0)
        return false;
    /* Older versions put a zero before the highest size of each width. */
    struct slice trailer;
    return rdb_read_bytes(input, varint_size(before - input->len + (input->data[0] == 0)), &trailer);
}

bool rdb_unpack_listpack(struct rdb_items *items, struct slice packed)
{
    return unpack_framed(items, packed, LISTPACK_HEADER_BYTES, take_listpack_item);
}

/* Ziplists and zipmaps both spell a size as one byte below this, or as this and four more. */
enum { ZIP_LONG_SIZE = 254 };

static bool take_zip_size(struct slice *input, uint64_t *size)
{
    return take_unsigned(input, 1, size) &&
           (*size < ZIP_LONG_SIZE || (*size == ZIP_LONG_SIZE && take_unsigned(input, 4, size)));
}

/* A ziplist's item is the size of the one before, then a string whose length is spelt much as in an RDB, or
 * one of these and an integer. */
enum {
    ZIPLIST_HEADER_BYTES = 10,
    ZIPLIST_INTEGER_16 = 0xc0,
    ZIPLIST_INTEGER_32 = 0xd0,
    ZIPLIST_INTEGER_64 = 0xe0,
    ZIPLIST_INTEGER_24 = 0xf0,
    ZIPLIST_ZERO = 0xf1, /* And so on to twelve, with nothing after it. */
    ZIPLIST_INTEGER_8 = 0xfe,
};

static bool take_ziplist_item(struct rdb_items *items, struct slice *input)
{
    uint64_t size;
    if (!take_zip_size(input, &size) || input->len == 0)
        return false;
    uint8_t head = (uint8_t)input->data[0];
    if (head <= RDB_FORM_LENGTH_32)
        return rdb_read_length(input, &size) && take_string(items, input, size);

    rdb_read_byte(input, &head);
    switch (head) {
    case ZIPLIST_INTEGER_8:
        return take_integer(items, input, 1);
    case ZIPLIST_INTEGER_16:
        return take_integer(items, input, 2);
    case ZIPLIST_INTEGER_24:
        return take_integer(items, input, 3);
    case ZIPLIST_INTEGER_32:
        return take_integer(items, input, 4);
    case ZIPLIST_INTEGER_64:
        return take_integer(items, input, 8);
    default:
        return head >= ZIPLIST_ZERO && head < ZIPLIST_INTEGER_8 && add_integer(items, head - ZIPLIST_ZERO);
    }
}

bool rdb_unpack_ziplist(struct rdb_items *items, struct slice packed)
{
    return unpack_framed(items, packed, ZIPLIST_HEADER_BYTES, take_ziplist_item);
}

/* | count:1 | size field size padding-bytes:1 value padding | ... | 0xff | */
bool rdb_unpack_zipmap(struct rdb_items *items, struct slice packed)
{
    if (packed.len < 2 || (uint8_t)packed.data[packed.len - 1] != LISTPACK_END)
        return false;
    for (struct slice rest = {packed.data + 1, packed.len - 2}, padding; rest.len > 0;) {
        uint64_t size, unused;
        if (!take_zip_size(&rest, &size) || !take_string(items, &rest, size) ||
            !take_zip_size(&rest, &size) || !take_unsigned(&rest, 1, &unused) ||
            !take_string(items, &rest, size) || !rdb_read_bytes(&rest, unused, &padding))
            return false;
    }
    return true;
}
