/* The arguments and the reply that SCAN, HSCAN, SSCAN and ZSCAN share. A handler looks like this:
 *
 *     if (!scan_begin_value(&scan, call, TYPE_SET, &entry))
 *         return;
 *     scan_table(&scan, table, visit, &scan);    visit() calls scan_offer()
 *     scan_end(&scan);
 *
 * A compact value offers everything in one step and sets the cursor to 0. */
#pragma once

#include "server/call.h"
#include "storage/table.h"

struct scan {
    uint64_t cursor;
    struct slice type_name; /* SCAN's TYPE; nullptr data without it. */
    bool no_values;

    /* The rest is not for handlers. */
    struct reply *reply;
    struct slice pattern; /* nullptr data matches everything. */
    uint64_t count;
    uint64_t offered;
    uint64_t steps;
    size_t items;
    size_t items_offset;
};

/* For "key cursor [option ...]". Returns false if the reply is complete: an error, or a missing key.
 * The cursor is then below 2^TABLE_CURSOR_BITS. */
bool scan_begin_value(struct scan *scan, struct call *call, enum value_type type, struct entry *entry);

/* For "cursor [option ...]". Returns false after an error reply. */
bool scan_begin_keys(struct scan *scan, struct call *call);

/* Counts a name towards COUNT, and returns whether MATCH lets it through. */
bool scan_selects(struct scan *scan, struct slice name);
void scan_add(struct scan *scan, struct slice item);
void scan_add_many(struct scan *scan, const struct slice *items, size_t count);

/* These do both. The pair's value is left out under NOVALUES. */
void scan_offer(struct scan *scan, struct slice name);
void scan_offer_pair(struct scan *scan, struct slice name, struct slice value);

/* Takes steps through a value's table until COUNT is reached. */
void scan_table(struct scan *scan, const struct table *table, void (*visit)(void *context, struct record),
                void *context);

/* For a handler that takes its own steps: how many names the next may offer, and whether to take another. */
size_t scan_wanted(const struct scan *scan);
bool scan_wants_more(struct scan *scan);

/* Completes the reply, with scan->cursor as the place to go on from. */
void scan_end(struct scan *scan);
