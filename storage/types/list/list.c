/* A list's moves between its forms, and the inline form itself. */
#include "storage/types/list.h"

#include "storage/base/prefetch.h"
#include "storage/types/limits.h"
#include "storage/value.h"

enum {
    /* Of items. Each takes two bytes or more, so that the count fits into one byte. */
    INLINE_MAX_BYTES = 510,
    /* The limit in bytes that applies when list-max-listpack-size is a count. */
    COUNTED_BLOCK_MAX_BYTES = 8192,
};

static const struct block_limit no_limit = {SIZE_MAX, SIZE_MAX};

/* A negative list-max-listpack-size stands for 4, 8, 16, 32 or 64 KB. */
static struct block_limit configured_limit(void)
{
    int64_t setting = type_limits.list_max_listpack_size;
    if (setting >= 0)
        return (struct block_limit){COUNTED_BLOCK_MAX_BYTES, setting ? (size_t)setting : 1};
    return (struct block_limit){(size_t)2048 << (setting < -5 ? 5 : -setting), SIZE_MAX};
}

static struct items inline_items(const struct entry *list)
{
    return (struct items){list->payload + (list->size > 0), list->payload + list->size, list_count(list)};
}

static size_t inline_used(const struct entry *list)
{
    return list->size - (list->size > 0);
}

/* Replaces `removed` bytes of items at `offset` with `added` unset ones, leaving `count` items. */
static char *inline_splice(struct entry *list, size_t offset, size_t removed, size_t added, size_t count)
{
    if (list->size == 0)
        entry_resize(list, 1 + added);
    else
        entry_splice(list, 1 + offset, removed, added);
    list->payload[0] = (char)count;
    return list->payload + 1 + offset;
}

static struct chain *box(struct entry *list)
{
    if (!entry_is_boxed(list)) {
        entry_set_box(list, chain_new(no_limit, inline_items(list)));
        entry_set_form(list, LIST_BLOCK);
    }
    return entry_box(list);
}

/* Resetting the entry frees the chain, so the items wait on the stack. */
static void unbox(struct entry *list, const struct list_block *block)
{
    char items[INLINE_MAX_BYTES];
    size_t size = list_block_used(block);
    size_t count = block->count;
    memcpy(items, block->begin, size);
    char *payload = entry_reset(list, TYPE_LIST, 1 + size, entry_deadline(list));
    payload[0] = (char)count;
    memcpy(payload + 1, items, size);
}

static bool fits_inline(const struct entry *list, struct slice element)
{
    return !entry_is_boxed(list) && inline_used(list) + item_size(element) <= INLINE_MAX_BYTES;
}

static void make_chain(struct entry *list)
{
    box(list)->limit = configured_limit();
    entry_set_form(list, LIST_CHAIN);
}

void list_expect(struct entry *list, const struct slice *elements, size_t count)
{
    if (entry_form(list) == LIST_CHAIN)
        return;
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += elements[i].len;
    count += list_count(list);

    /* No item is twice as large in a listpack, so an inline list is rarely worth measuring. */
    struct block_limit limit = configured_limit();
    if (!entry_is_boxed(list) && block_limit_allows(limit, 2 * list->size + bytes, count))
        return;
    const struct chain *chain = box(list);
    if (!block_limit_allows(limit, bytes + (chain->block_count ? chain->blocks->listpack_bytes : 0), count))
        make_chain(list);
}

/* A chain that is down to one block within 1/`divisor` of the limit is a listpack again. */
static void settle(struct entry *list, size_t divisor)
{
    struct chain *chain = entry_box(list);
    if (chain->block_count != 1)
        return;
    if (entry_form(list) == LIST_CHAIN) {
        struct block_limit limit = configured_limit();
        /* Only the kind of limit that is configured is divided. */
        if (limit.count == SIZE_MAX)
            limit.bytes /= divisor;
        else
            limit.count /= divisor;
        if (!block_limit_allows(limit, chain->blocks->listpack_bytes, chain->count))
            return;
        chain->limit = no_limit;
        entry_set_form(list, LIST_BLOCK);
    }
    if (list_block_used(chain->blocks) <= INLINE_MAX_BYTES / divisor)
        unbox(list, chain->blocks);
}

void list_settle(struct entry *list)
{
    /* Half, so that a list that hovers at a limit does not change its form each time. */
    if (entry_is_boxed(list))
        settle(list, 2);
}

void list_start_building(struct entry *list)
{
    make_chain(list);
}

void list_finish_building(struct entry *list)
{
    const struct chain *chain = entry_box(list);
    if (chain->block_count > 0)
        list_block_fit(chain_end_block(chain, LIST_TAIL));
    settle(list, 1);
}

void list_push(struct entry *list, enum list_end end, struct slice element)
{
    list_push_many(list, end, &element, 1);
}

void list_push_many(struct entry *list, enum list_end end, const struct slice *elements, size_t count)
{
    size_t bytes = 0;
    for (size_t i = 0; i < count && !entry_is_boxed(list); i++)
        bytes += item_size(elements[i]);
    if (entry_is_boxed(list) || inline_used(list) + bytes > INLINE_MAX_BYTES) {
        struct chain *chain = box(list);
        for (size_t i = 0; i < count; i++)
            chain_push(chain, end, elements[i]);
        return;
    }

    char *to =
        inline_splice(list, end == LIST_HEAD ? 0 : inline_used(list), 0, bytes, list_count(list) + count);
    for (size_t i = 0; i < count; i++) {
        struct slice element = elements[end == LIST_HEAD ? count - 1 - i : i];
        item_write(to, element);
        to += item_size(element);
    }
}

void list_insert(struct entry *list, size_t index, enum list_end side, struct slice element)
{
    if (!fits_inline(list, element)) {
        chain_insert(box(list), index, side, element);
        return;
    }
    size_t offset = items_offset(inline_items(list), index + (side == LIST_TAIL));
    item_write(inline_splice(list, offset, 0, item_size(element), list_count(list) + 1), element);
}

void list_set(struct entry *list, size_t index, struct slice element)
{
    if (!fits_inline(list, element)) {
        chain_set(box(list), index, element);
        return;
    }
    struct items items = inline_items(list);
    size_t offset = items_offset(items, index);
    struct slice old;
    item_read(items.begin + offset, &old);
    item_write(inline_splice(list, offset, item_size(old), item_size(element), items.count), element);
}

void list_drop(struct entry *list, enum list_end end, size_t count)
{
    if (entry_is_boxed(list)) {
        chain_drop(entry_box(list), end, count);
    } else if (count > 0) {
        struct items items = inline_items(list);
        size_t left = items.count - count;
        size_t cut = items_offset(items, end == LIST_HEAD ? count : left);
        if (end == LIST_HEAD)
            inline_splice(list, 0, cut, 0, left);
        else
            inline_splice(list, cut, inline_used(list) - cut, 0, left);
    }
}

size_t list_remove(struct entry *list, enum list_end from, struct slice element, size_t most)
{
    if (entry_is_boxed(list))
        return chain_remove(entry_box(list), from, element, most);
    struct items items = inline_items(list);
    size_t removed = items_remove(&items, from, element, most);
    if (removed > 0) {
        size_t gap = removed * item_size(element);
        inline_splice(list, from == LIST_HEAD ? 0 : inline_used(list) - gap, gap, 0, items.count);
    }
    return removed;
}

struct slice list_peek(const struct entry *list, enum list_end end)
{
    struct items items =
        entry_is_boxed(list) ? list_block_items(chain_end_block(entry_box(list), end)) : inline_items(list);
    struct slice element;
    if (end == LIST_HEAD)
        item_read(items.begin, &element);
    else
        item_read_before(items.end, &element);
    return element;
}

struct list_walk list_walk_from(const struct entry *list, size_t index, enum list_end towards)
{
    struct list_walk walk = {.backward = towards == LIST_HEAD};
    struct items items;
    if (entry_is_boxed(list)) {
        const struct chain *chain = entry_box(list);
        walk.block = &chain->blocks[chain_locate(chain, &index)];
        items = list_block_items(walk.block);
    } else {
        items = inline_items(list);
    }
    walk.at = items.begin + items_offset(items, index + walk.backward);
    walk.stop = walk.backward ? items.begin : items.end;
    return walk;
}

struct slice list_at(const struct entry *list, size_t index)
{
    struct slice element;
    item_read(list_walk_from(list, index, LIST_TAIL).at, &element);
    return element;
}

static const char *list_encoding(const struct entry *list)
{
    return entry_form(list) == LIST_CHAIN ? "quicklist" : "listpack";
}

static void *list_copy(const void *chain, [[maybe_unused]] unsigned form)
{
    return chain_copy(chain);
}

static bool list_release(void *chain, [[maybe_unused]] unsigned form, size_t *budget)
{
    return chain_release(chain, budget);
}

static size_t list_bytes(const void *chain, [[maybe_unused]] unsigned form)
{
    return chain_bytes(chain);
}

/* Nearly every command works at one end or the other. */
static void list_prefetch(const void *boxed, [[maybe_unused]] unsigned form,
                          [[maybe_unused]] struct slice member, enum prefetch_stage stage)
{
    const struct chain *chain = boxed;
    const struct list_block *head = chain_end_block(chain, LIST_HEAD);
    const struct list_block *tail = chain_end_block(chain, LIST_TAIL);
    if (stage == PREFETCH_INDEX) {
        prefetch_line(head);
        prefetch_line(&head->position);
        prefetch_line(tail);
    } else {
        prefetch_line(head->begin);
        prefetch_line(tail->end - 1);
    }
}

static bool list_defragment(struct entry *list, struct defrag *defrag, struct defrag_cursor *cursor)
{
    return defrag->packs || chain_relocate(entry_relocate_box(list, defrag), defrag, &cursor->place);
}

static const struct value_ops list_ops = {
    .name = "list",
    .encoding = list_encoding,
    .copy = list_copy,
    .release = list_release,
    .bytes = list_bytes,
    .defragment = list_defragment,
    .guard_offset = offsetof(struct chain, guard),
    .prefetch = list_prefetch,
};
VALUE_TYPE(TYPE_LIST, list_ops)
