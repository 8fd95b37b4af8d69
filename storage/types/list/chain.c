#include "storage/types/list/chain.h"

#include <sys/param.h>

#include "storage/base/alloc.h"

/* What Redis adds to an element's length when it judges whether the element fits into a node. */
enum { ELEMENT_ALLOWANCE_BYTES = 8 };

enum { LONG_LIST_BLOCKS = 8 };

/* Moves the blocks to the middle of a new array with as many spare places as there are blocks. */
static void rebuild_array(struct chain *chain)
{
    size_t spare = chain->block_count ? chain->block_count / 2 + 1 : 0;
    size_t capacity = chain->block_count ? chain->block_count + 2 * spare : 1;
    struct list_block *array = mem_alloc_movable(capacity * sizeof *array);
    if (chain->block_count > 0)
        memcpy(array + spare, chain->blocks, chain->block_count * sizeof *array);
    mem_free(chain->array);
    chain->array = array;
    chain->array_capacity = capacity;
    chain->blocks = array + spare;
}

/* Makes `block` the block with that number, by moving the shorter side. Its position is left to the caller.
 */
static struct list_block *add_block(struct chain *chain, size_t number, struct list_block block)
{
    size_t after = chain->block_count - number;
    size_t room_before = (size_t)(chain->blocks - chain->array);
    if (number < after ? room_before == 0 : room_before + chain->block_count == chain->array_capacity)
        rebuild_array(chain);

    if (number < after)
        chain->blocks = memmove(chain->blocks - 1, chain->blocks, number * sizeof block);
    else
        memmove(&chain->blocks[number + 1], &chain->blocks[number], after * sizeof block);
    chain->block_count++;
    chain->blocks[number] = block;
    return &chain->blocks[number];
}

/* Closes the gap of `count` blocks, which have been freed or merged, from `number` on. */
static void close_gap(struct chain *chain, size_t number, size_t count)
{
    size_t after = chain->block_count - number - count;
    if (number < after)
        chain->blocks = memmove(chain->blocks + count, chain->blocks, number * sizeof *chain->blocks);
    else
        memmove(&chain->blocks[number], &chain->blocks[number + count], after * sizeof *chain->blocks);
    chain->block_count -= count;
    if (chain->array_capacity > 8 * (chain->block_count + 1))
        rebuild_array(chain);
}

static void delete_block(struct chain *chain, size_t number)
{
    mem_free(chain->blocks[number].memory);
    close_gap(chain, number, 1);
}

/* After a change to the blocks from `first` to `last` that left the others' positions alone, makes all
 * positions agree again, by renumbering up to the nearer end. */
static void renumber(struct chain *chain, size_t first, size_t last)
{
    struct list_block *blocks = chain->blocks;
    if (last + 1 < chain->block_count && last < chain->block_count - first) {
        for (size_t i = last + 1; i > 0; i--)
            blocks[i - 1].position = blocks[i].position - (int64_t)blocks[i - 1].count;
    } else {
        for (size_t i = first ? first : 1; i < chain->block_count; i++)
            blocks[i].position = blocks[i - 1].position + (int64_t)blocks[i - 1].count;
    }
}

struct chain *chain_new(struct block_limit limit, struct items items)
{
    struct chain *chain = mem_alloc_movable(sizeof *chain);
    *chain = (struct chain){.count = items.count, .limit = limit};
    rebuild_array(chain);
    if (items.count > 0)
        add_block(chain, 0, list_block_from(items));
    return chain;
}

struct chain *chain_copy(const struct chain *chain)
{
    struct chain *copy = chain_new(chain->limit, (struct items){});
    copy->count = chain->count;
    for (size_t i = 0; i < chain->block_count; i++) {
        const struct list_block *block = &chain->blocks[i];
        add_block(copy, i, list_block_from(list_block_items(block)))->position = block->position;
    }
    return copy;
}

size_t chain_bytes(const struct chain *chain)
{
    size_t bytes = mem_size(chain) + mem_size(chain->array);
    for (size_t i = 0; i < chain->block_count; i++)
        bytes += chain->blocks[i].capacity;
    return bytes;
}

bool chain_relocate(struct chain *chain, struct defrag *defrag, size_t *number)
{
    for (; *number < chain->block_count; ++*number) {
        if (defrag->budget == 0)
            return false;
        struct list_block *block = &chain->blocks[*number];
        size_t offset = (size_t)(block->begin - block->memory), used = list_block_used(block);
        block->memory = defrag_relocate(defrag, block->memory);
        block->begin = block->memory + offset;
        block->end = block->begin + used;
    }
    ptrdiff_t first = chain->blocks - chain->array;
    chain->array = defrag_relocate(defrag, chain->array);
    chain->blocks = chain->array + first;
    return true;
}

bool chain_release(struct chain *chain, size_t *budget)
{
    for (; chain->block_count > 0; --*budget) {
        if (*budget == 0)
            return false;
        mem_free(chain->blocks[--chain->block_count].memory);
    }
    mem_free(chain->array);
    mem_free(chain);
    return true;
}

size_t chain_locate(const struct chain *chain, size_t *index)
{
    if (*index < chain->blocks[0].count)
        return 0;
    int64_t position = chain->blocks[0].position + (int64_t)*index;
    size_t number = 0;
    for (size_t span = chain->block_count; span > 1; span -= span / 2) {
        if (chain->blocks[number + span / 2].position <= position)
            number += span / 2;
    }
    *index = (size_t)(position - chain->blocks[number].position);
    return number;
}

/* False also if there is no such block; the number before 0 wraps round to one that is too high. */
static bool has_room(const struct chain *chain, size_t number, struct slice element)
{
    if (number >= chain->block_count)
        return false;
    const struct list_block *block = &chain->blocks[number];
    return block_limit_allows(chain->limit, block->listpack_bytes + element.len + ELEMENT_ALLOWANCE_BYTES,
                              block->count + 1);
}

/* A long list's new block gets at once the room that it is likely to need. A short list's gets a part of
 * that, so that little of the whole list is spare. */
static size_t expected_bytes(const struct chain *chain, const struct list_block *full, struct slice element)
{
    size_t used = MIN(list_block_used(full), 2 * chain->limit.bytes);
    size_t whole = MIN(used + 2 * item_size(element), MAX(used, chain->limit.bytes));
    return MAX(whole * MIN(chain->block_count, LONG_LIST_BLOCKS) / LONG_LIST_BLOCKS, item_size(element));
}

static void add_end_block(struct chain *chain, enum list_end end, struct slice element)
{
    struct list_block block = {};
    if (chain->block_count > 0) {
        struct list_block *full = chain_end_block(chain, end);
        list_block_fit(full);
        list_block_reserve(&block, end, expected_bytes(chain, full, element));
        block.position = full->position + (end == LIST_HEAD ? 0 : (int64_t)full->count);
    }
    add_block(chain, end == LIST_HEAD ? 0 : chain->block_count, block);
}

void chain_push(struct chain *chain, enum list_end end, struct slice element)
{
    if (unlikely(!has_room(chain, end == LIST_HEAD ? 0 : chain->block_count - 1, element)))
        add_end_block(chain, end, element);
    struct list_block *block = chain_end_block(chain, end);
    guard_before_change(chain->guard, block);
    list_block_push(block, end, element);
    block->position -= end == LIST_HEAD;
    chain->count++;
}

void chain_drop(struct chain *chain, enum list_end end, size_t count)
{
    chain->count -= count;
    while (count > 0) {
        struct list_block *block = chain_end_block(chain, end);
        guard_before_change(chain->guard, block);
        if (count < block->count) {
            list_block_drop(block, end, count);
            block->position += end == LIST_HEAD ? (int64_t)count : 0;
            return;
        }
        count -= block->count;
        delete_block(chain, (size_t)(block - chain->blocks));
    }
}

/* Merges a block with the next, if both exist and fit into one. */
static bool try_merge(struct chain *chain, size_t number)
{
    if (number >= chain->block_count || number + 1 == chain->block_count)
        return false;
    struct list_block *block = &chain->blocks[number];
    struct list_block *next = block + 1;
    if (!block_limit_allows(chain->limit, block->listpack_bytes + next->listpack_bytes,
                            block->count + next->count))
        return false;
    list_block_merge(block, next);
    close_gap(chain, number + 1, 1);
    return true;
}

/* Tries the two blocks before it, the two after it, and then the block itself with each neighbour. */
static void merge_around(struct chain *chain, size_t number)
{
    number -= try_merge(chain, number - 2);
    try_merge(chain, number + 1);
    number -= try_merge(chain, number - 1);
    try_merge(chain, number);
}

static bool is_oversized(const struct chain *chain, size_t len)
{
    return len > chain->limit.bytes;
}

/* Leaves positions stale, from two blocks before `number` to two after it. */
static void insert_in_block(struct chain *chain, size_t number, size_t index, enum list_end side,
                            struct slice element)
{
    struct list_block *block = &chain->blocks[number];
    size_t place = index + (side == LIST_TAIL);
    if (has_room(chain, number, element)) {
        list_block_insert(block, place, element);
        return;
    }

    bool splits = place > 0 && place < block->count;
    if (splits) {
        add_block(chain, number + 1, list_block_split(block, place));
        number += side == LIST_HEAD;
    }
    /* Now the element goes just outside block `number`, on `side`. */
    size_t neighbour = side == LIST_HEAD ? number - 1 : number + 1;
    enum list_end near_end = side == LIST_HEAD ? LIST_TAIL : LIST_HEAD;
    if (splits && !is_oversized(chain, element.len)) {
        list_block_push(&chain->blocks[neighbour], near_end, element);
        merge_around(chain, number);
    } else if (has_room(chain, neighbour, element)) {
        list_block_push(&chain->blocks[neighbour], near_end, element);
    } else {
        list_block_push(add_block(chain, number + (side == LIST_TAIL), (struct list_block){}), side, element);
    }
}

void chain_insert(struct chain *chain, size_t index, enum list_end side, struct slice element)
{
    size_t number = chain_locate(chain, &index);
    for (size_t near = number < 2 ? 0 : number - 2; near <= number + 2 && near < chain->block_count; near++)
        guard_before_change(chain->guard, &chain->blocks[near]);
    insert_in_block(chain, number, index, side, element);
    chain->count++;
    renumber(chain, number < 2 ? 0 : number - 2, number + 2);
}

static void delete_element(struct chain *chain, size_t index)
{
    size_t number = chain_locate(chain, &index);
    if (chain->blocks[number].count == 1)
        delete_block(chain, number);
    else
        list_block_delete(&chain->blocks[number], index);
    chain->count--;
    renumber(chain, number, number);
}

void chain_set(struct chain *chain, size_t index, struct slice element)
{
    size_t index_in_block = index;
    struct list_block *block = &chain->blocks[chain_locate(chain, &index_in_block)];
    bool holds_oversized = block->count == 1 && is_oversized(chain, block->listpack_bytes);

    /* Redis lets replacements grow a node without bound. Here they stop well past any size that would
     * change the encoding, so that editing a block stays cheap. */
    bool overgrown = is_oversized(chain, block->listpack_bytes / 4);
    if (!is_oversized(chain, element.len) && !holds_oversized && !overgrown) {
        guard_before_change(chain->guard, block);
        list_block_set(block, index_in_block, element);
    } else {
        chain_insert(chain, index, LIST_TAIL, element);
        delete_element(chain, index);
    }
}

size_t chain_remove(struct chain *chain, enum list_end from, struct slice element, size_t most)
{
    size_t removed = 0;
    size_t visited = 0;
    size_t kept = 0;
    size_t last = chain->block_count - 1;
    for (; visited <= last && removed < most; visited++) {
        struct list_block *block = &chain->blocks[from == LIST_HEAD ? visited : last - visited];
        guard_before_change(chain->guard, block);
        removed += list_block_remove(block, from, element, most - removed);
        if (block->count == 0) {
            mem_free(block->memory);
        } else {
            chain->blocks[from == LIST_HEAD ? kept : last - kept] = *block;
            kept++;
        }
    }

    size_t gap = from == LIST_HEAD ? kept : chain->block_count - visited;
    if (visited > kept)
        close_gap(chain, gap, visited - kept);
    chain->count -= removed;
    if (from == LIST_HEAD)
        renumber(chain, 0, kept);
    else
        renumber(chain, gap, chain->block_count);
    return removed;
}
