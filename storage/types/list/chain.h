/* A long list: an array of blocks, itself with spare room at both ends. Each block knows the position of its
 * first item, so an index is found by binary search, and a push or pop renumbers only the block at its end.
 *
 * Blocks fill, split and merge by the rules of Redis's quicklist nodes, measured in the bytes that a listpack
 * would take. That matters because Redis reports a list as "listpack" again only when one node is left.
 * An element that is over the limit by itself gets a block of its own. No block is empty. */
#pragma once

#include "storage/defrag.h"
#include "storage/guard.h"
#include "storage/types/list/block.h"

struct block_limit {
    size_t bytes;
    size_t count;
};

struct chain {
    struct list_block *blocks; /* The head block, inside `array`. */
    size_t block_count;
    size_t count;
    struct block_limit limit;
    struct guard *guard;
    struct list_block *array;
    size_t array_capacity;
};

static inline bool block_limit_allows(struct block_limit limit, size_t listpack_bytes, size_t count)
{
    return LISTPACK_FRAME_BYTES + listpack_bytes <= limit.bytes && count <= limit.count;
}

/* Starts with a copy of `items`, if there are any, as one block. */
struct chain *chain_new(struct block_limit limit, struct items items);
struct chain *chain_copy(const struct chain *chain);
size_t chain_bytes(const struct chain *chain);

/* As value_ops.release. */
bool chain_release(struct chain *chain, size_t *budget);

/* Relocates the blocks from *number on. Returns false if the budget ran out first. */
bool chain_relocate(struct chain *chain, struct defrag *defrag, size_t *number);

static inline struct list_block *chain_end_block(const struct chain *chain, enum list_end end)
{
    return &chain->blocks[end == LIST_HEAD ? 0 : chain->block_count - 1];
}

/* Returns the number of the block with the element at *index, and makes that an index into the block. */
size_t chain_locate(const struct chain *chain, size_t *index);

/* As their namesakes in list.h. */
void chain_push(struct chain *chain, enum list_end end, struct slice element);
void chain_drop(struct chain *chain, enum list_end end, size_t count);
void chain_set(struct chain *chain, size_t index, struct slice element);
void chain_insert(struct chain *chain, size_t index, enum list_end side, struct slice element);
size_t chain_remove(struct chain *chain, enum list_end from, struct slice element, size_t most);
