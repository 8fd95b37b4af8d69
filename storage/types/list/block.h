/* A heap block of list items, with spare room at both ends so that pushing and popping move nothing:
 *
 *     | spare | item | item | ... | item | spare |
 *     ^memory ^begin                     ^end    ^memory + capacity
 *
 * A zeroed block is empty. */
#pragma once

#include "storage/types/list/items.h"
#include "storage/types/listpack_size.h"

struct list_block {
    char *begin;
    char *end;
    uint32_t count;
    uint32_t unsaved_rank; /* The guard's, while the chain has one. */
    size_t listpack_bytes; /* The sum of listpack_item_size(). */
    char *memory;
    size_t capacity;
    int64_t position; /* The chain's: of the first item, on a scale that may start anywhere. */
};

static inline struct items list_block_items(const struct list_block *block)
{
    return (struct items){block->begin, block->end, block->count};
}

static inline size_t list_block_used(const struct list_block *block)
{
    return (size_t)(block->end - block->begin);
}

/* A new block with a copy of the items, of which there must be some. */
struct list_block list_block_from(struct items items);

/* Gives the block room for so many bytes of items at that end. */
void list_block_reserve(struct list_block *block, enum list_end end, size_t size);

void list_block_push(struct list_block *block, enum list_end end, struct slice element);
void list_block_drop(struct list_block *block, enum list_end end, size_t count);

/* The element gets the place `index`, which may be the count. */
void list_block_insert(struct list_block *block, size_t index, struct slice element);
void list_block_set(struct list_block *block, size_t index, struct slice element);
void list_block_delete(struct list_block *block, size_t index);

/* As items_remove(). */
size_t list_block_remove(struct list_block *block, enum list_end from, struct slice element, size_t most);

/* Moves the items from `index` on into a new block. Both parts must have some. */
struct list_block list_block_split(struct list_block *block, size_t index);

/* Appends the items of `next`, and frees it. */
void list_block_merge(struct list_block *block, struct list_block *next);

/* Gives back the spare room of a block that is not expected to grow. */
void list_block_fit(struct list_block *block);
