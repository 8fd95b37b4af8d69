#include "storage/types/hash_packed.h"

#include "storage/base/alloc.h"

enum { STACK_COPY_BYTES = 256 };

static uint64_t stored_deadline(int64_t deadline_ms)
{
    return deadline_ms == NO_DEADLINE ? 0 : (uint64_t)deadline_ms;
}

bool hash_packed_find(const struct entry *hash, struct slice field, struct hash_item *item)
{
    /* Local copies let the compiler keep the loop in registers. */
    const struct entry block = *hash;
    struct hash_item next;
    for (size_t offset = BLOCK_HEADER_BYTES; offset < block.size; offset = next.next_place) {
        hash_packed_read(&block, offset, &next);
        if (slice_equal(next.field, field)) {
            *item = next;
            return true;
        }
    }
    return false;
}

name_mask hash_packed_find_group(const struct entry *hash, const struct slice *fields, size_t count,
                                 struct hash_item *items)
{
    struct name_index index = {fields};
    for (unsigned i = 0; i < count; i++)
        name_index_add(&index, i);

    const struct entry block = *hash;
    name_mask all = name_mask_first(count), found = 0;
    struct hash_item next;
    for (size_t offset = BLOCK_HEADER_BYTES; offset < block.size && found != all; offset = next.next_place) {
        hash_packed_read(&block, offset, &next);
        name_mask equal = name_index_find(&index, next.field);
        found |= equal;
        while (equal)
            items[name_mask_take(&equal)] = next;
    }
    return found;
}

void hash_packed_make_timed(struct entry *hash)
{
    /* Each item gains one byte. With the room opened in front, the items slide down into it one by one. */
    size_t count = block_count(hash);
    if (count) {
        char *to = entry_splice(hash, BLOCK_HEADER_BYTES, 0, count);
        struct hash_item item = {.next_place = BLOCK_HEADER_BYTES + count};
        while (item.next_place < hash->size) {
            hash_packed_read(hash, item.next_place, &item);
            size_t bytes = item.next_place - item.place;
            memmove(to, hash->payload + item.place, bytes);
            to = varint_write(to + bytes, stored_deadline(NO_DEADLINE));
        }
    }
    entry_set_form(hash, HASH_TIMED);
}

static size_t offset_for(const struct entry *hash, int64_t deadline_ms)
{
    if (deadline_ms != NO_DEADLINE) {
        for (struct hash_item item = {.next_place = BLOCK_HEADER_BYTES}; item.next_place < hash->size;) {
            hash_packed_read(hash, item.next_place, &item);
            if (item.deadline_ms >= deadline_ms)
                return item.place;
        }
    }
    return block_end(hash);
}

void hash_packed_add(struct entry *hash, struct slice field, struct slice value, int64_t deadline_ms)
{
    bool timed = entry_form(hash) == HASH_TIMED;
    size_t bytes = packed_size(field) + packed_size(value);
    if (timed)
        bytes += varint_size(stored_deadline(deadline_ms));

    char *to = block_insert(hash, offset_for(hash, deadline_ms), bytes, 1);
    to = packed_write(packed_write(to, field), value);
    if (timed)
        varint_write(to, stored_deadline(deadline_ms));
}

void hash_packed_set_value(struct entry *hash, const struct hash_item *item, struct slice value)
{
    size_t offset = item->place + packed_size(item->field);
    char *to = hash->payload + offset;
    if (value.len != item->value.len)
        to = entry_splice(hash, offset, packed_size(item->value), packed_size(value));
    packed_write(to, value);
}

void hash_packed_set_deadline(struct entry *hash, const struct hash_item *item, int64_t deadline_ms)
{
    size_t pair_bytes = packed_size(item->field) + packed_size(item->value);
    size_t old_bytes = item->next_place - item->place;
    size_t new_bytes = pair_bytes + varint_size(stored_deadline(deadline_ms));
    size_t target = offset_for(hash, deadline_ms);

    char on_stack[STACK_COPY_BYTES];
    char *pair = pair_bytes <= sizeof on_stack ? on_stack : mem_alloc(pair_bytes);
    memcpy(pair, hash->payload + item->place, pair_bytes);

    /* The items in between take the old place. A deadline replaced by another then resizes nothing. */
    char *payload = hash->payload;
    if (target <= item->place) {
        memmove(payload + target + old_bytes, payload + target, item->place - target);
    } else {
        memmove(payload + item->place, payload + item->next_place, target - item->next_place);
        target -= old_bytes;
    }
    char *to = new_bytes == old_bytes ? payload + target : entry_splice(hash, target, old_bytes, new_bytes);
    varint_write(slice_copy(to, (struct slice){pair, pair_bytes}), stored_deadline(deadline_ms));

    if (pair != on_stack)
        mem_free(pair);
}
