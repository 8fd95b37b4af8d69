#include "storage/types/list/block.h"

#include <sys/param.h>

#include "storage/base/alloc.h"

enum {
    SPARE_MIN = 32,
    SPARE_DIVISOR = 8,
    SPARE_MAX = 16384, /* A huge element gets no room in proportion. */
};

/* Moves the items into new memory with at least this much room before and after them. */
static void reallocate(struct list_block *block, size_t before, size_t after)
{
    size_t used = list_block_used(block);
    char *memory = mem_alloc_movable(before + used + after);
    if (used > 0)
        memcpy(memory + before, block->begin, used);
    mem_free(block->memory);
    block->memory = memory;
    block->capacity = mem_size(memory);
    block->begin = memory + before;
    block->end = block->begin + used;
}

static size_t room_at(const struct list_block *block, enum list_end end)
{
    size_t before = (size_t)(block->begin - block->memory);
    return end == LIST_HEAD ? before : block->capacity - before - list_block_used(block);
}

/* Leaves spare room in proportion to what it moves, so that pushes take constant time on average. Some goes
 * to the other end, in case they alternate. */
static void make_room(struct list_block *block, enum list_end end, size_t size)
{
    size_t used = list_block_used(block);
    size_t needed = used + size;
    if (needed + needed / SPARE_DIVISOR / 2 <= block->capacity) {
        size_t other = (block->capacity - needed) / 4;
        char *begin = block->memory + (end == LIST_HEAD ? block->capacity - other - used : other);
        block->begin = memmove(begin, block->begin, used);
        block->end = begin + used;
        return;
    }
    size_t spare = MIN(used / SPARE_DIVISOR, SPARE_MAX) + SPARE_MIN;
    size_t other = spare / 4;
    size_t here = size + spare - other;
    reallocate(block, end == LIST_HEAD ? here : other, end == LIST_HEAD ? other : here);
}

void list_block_reserve(struct list_block *block, enum list_end end, size_t size)
{
    reallocate(block, end == LIST_HEAD ? size : 0, end == LIST_HEAD ? 0 : size);
}

void list_block_fit(struct list_block *block)
{
    size_t used = list_block_used(block);
    if (block->capacity - used > used / 16 + SPARE_MIN)
        reallocate(block, 0, 0);
}

static void shrink_if_sparse(struct list_block *block)
{
    if (unlikely(list_block_used(block) < block->capacity / 8) && block->count > 0)
        list_block_fit(block);
}

/* Replaces `removed` bytes at `offset` with `added` unset ones, by moving the shorter side. */
static char *splice_bytes(struct list_block *block, size_t offset, size_t removed, size_t added)
{
    size_t after = list_block_used(block) - offset - removed;
    enum list_end side = offset < after ? LIST_HEAD : LIST_TAIL;
    if (added > removed && room_at(block, side) < added - removed)
        make_room(block, side, added - removed);

    ptrdiff_t growth = (ptrdiff_t)added - (ptrdiff_t)removed;
    if (growth != 0 && side == LIST_HEAD) {
        block->begin = memmove(block->begin - growth, block->begin, offset);
    } else if (growth != 0) {
        memmove(block->end - after + growth, block->end - after, after);
        block->end += growth;
    }
    return block->begin + offset;
}

struct list_block list_block_from(struct items items)
{
    struct list_block block = {.begin = items.begin, .end = items.end, .count = items.count};
    reallocate(&block, 0, 0);
    for (const char *at = block.begin; at < block.end;) {
        struct slice element;
        at = item_read(at, &element);
        block.listpack_bytes += listpack_item_size(element);
    }
    return block;
}

void list_block_push(struct list_block *block, enum list_end end, struct slice element)
{
    size_t size = item_size(element);
    if (unlikely(room_at(block, end) < size))
        make_room(block, end, size);
    block->count++;
    block->listpack_bytes += listpack_item_size(element);
    if (end == LIST_HEAD) {
        block->begin -= size;
        item_write(block->begin, element);
    } else {
        block->end += size;
        item_write(block->end - size, element);
    }
}

void list_block_drop(struct list_block *block, enum list_end end, size_t count)
{
    block->count -= count;
    for (; count > 0; count--) {
        struct slice element;
        if (end == LIST_HEAD)
            block->begin = (char *)item_read(block->begin, &element);
        else
            block->end = (char *)item_read_before(block->end, &element);
        block->listpack_bytes -= listpack_item_size(element);
    }
    shrink_if_sparse(block);
}

void list_block_insert(struct list_block *block, size_t index, struct slice element)
{
    size_t offset = items_offset(list_block_items(block), index);
    item_write(splice_bytes(block, offset, 0, item_size(element)), element);
    block->count++;
    block->listpack_bytes += listpack_item_size(element);
}

/* Replaces the item at `index` with `added` unset bytes. */
static char *cut_item(struct list_block *block, size_t index, size_t added)
{
    size_t offset = items_offset(list_block_items(block), index);
    struct slice old;
    item_read(block->begin + offset, &old);
    block->listpack_bytes -= listpack_item_size(old);
    return splice_bytes(block, offset, item_size(old), added);
}

void list_block_set(struct list_block *block, size_t index, struct slice element)
{
    item_write(cut_item(block, index, item_size(element)), element);
    block->listpack_bytes += listpack_item_size(element);
    shrink_if_sparse(block);
}

void list_block_delete(struct list_block *block, size_t index)
{
    cut_item(block, index, 0);
    block->count--;
    shrink_if_sparse(block);
}

size_t list_block_remove(struct list_block *block, enum list_end from, struct slice element, size_t most)
{
    struct items items = list_block_items(block);
    size_t removed = items_remove(&items, from, element, most);
    if (removed > 0) {
        block->begin = items.begin;
        block->end = items.end;
        block->count = items.count;
        block->listpack_bytes -= removed * listpack_item_size(element);
        shrink_if_sparse(block);
    }
    return removed;
}

struct list_block list_block_split(struct list_block *block, size_t index)
{
    char *middle = block->begin + items_offset(list_block_items(block), index);
    struct list_block rest = list_block_from((struct items){middle, block->end, block->count - index});
    block->end = middle;
    block->count = index;
    block->listpack_bytes -= rest.listpack_bytes;
    list_block_fit(block);
    return rest;
}

void list_block_merge(struct list_block *block, struct list_block *next)
{
    size_t size = list_block_used(next);
    if (room_at(block, LIST_TAIL) < size)
        reallocate(block, 0, size);
    memcpy(block->end, next->begin, size);
    block->end += size;
    block->count += next->count;
    block->listpack_bytes += next->listpack_bytes;
    mem_free(next->memory);
}
