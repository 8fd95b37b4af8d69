/* What a slice of defragmentation carries through the keyspace, its tables and its values.
 *
 * A walk does one of two jobs. Packing moves records out of sparse pages, which changes their ids.
 * Relocating offers each movable block to mem_relocate(), which changes only addresses. */
#pragma once

#include <stddef.h>

struct defrag {
    bool packs;
    size_t budget;      /* A unit is about the cost of reading a record. */
    size_t moves;       /* Of records and blocks. */
    size_t freed_bytes; /* Of the pages that packing emptied. */
};

/* How far the walk has come in one table or value. It starts zeroed. Since the data may change between
 * slices, any cursor is valid for any value; at worst something is passed over until the next walk. */
struct defrag_cursor {
    unsigned stage;
    size_t place;
    unsigned parts[3]; /* For a value of many tables and trees: the one that the stage and place are in. */
};

void defrag_spend(struct defrag *defrag, size_t cost);

/* Of moving a record or block so long. */
size_t defrag_move_cost(size_t bytes);

/* mem_relocate(), counted and paid for. Does nothing while packing. */
void *defrag_relocate(struct defrag *defrag, void *block);
