/* The strings of a collection that is being read, whichever form they came in. Each reader appends to the
 * items, trusts nothing, and returns false if its input is malformed. An item points into that input, or into
 * memory that lasts until the items are cleared. Integers become their decimal text. */
#pragma once

#include "storage/base/buffer.h"

/* Keeps a key, or a field with its value, within the 32 bits that a record's size has. */
enum { RDB_ITEM_BYTES_MAX = INT32_MAX - 1024 };

/* Starts zeroed. */
struct rdb_items {
    struct slice *at;
    size_t count, capacity;
    struct rdb_text_page *page;
    struct buffer scratch;
};

void rdb_items_clear(struct rdb_items *items);
void rdb_items_free(struct rdb_items *items);

/* Takes `count` RDB strings from the front of `input`. */
bool rdb_items_read(struct rdb_items *items, struct slice *input, size_t count);

/* Each of these takes a whole packed form. */
typedef bool rdb_unpacker(struct rdb_items *items, struct slice packed);

bool rdb_unpack_listpack(struct rdb_items *items, struct slice packed);
bool rdb_unpack_ziplist(struct rdb_items *items, struct slice packed);
bool rdb_unpack_zipmap(struct rdb_items *items, struct slice packed);
