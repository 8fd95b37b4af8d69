#include "storage/types/hash_packed.h"

#include "storage/base/alloc.h"

enum {
    /* Among so few fields, comparing each is quicker than preparing to pass over them. */
    PLAIN_SEARCH_MAX = 8,
    PREFIX_BYTES_MAX = 2 * VARINT_MAX + SHORT_DEADLINE_BYTES + 1,
    STACK_COPY_BYTES = 256,
};

static bool is_timed(const struct entry *hash)
{
    return entry_form(hash) == HASH_TIMED;
}

static uint8_t *tags_of(struct packed_hash packed)
{
    return packed.sizes + packed.count;
}

static uint8_t tag_for(struct slice field)
{
    return (uint8_t)keyed_hash(field);
}

/* Of the item at `place`, in the payload. */
static size_t payload_offset(const struct entry *hash, size_t place)
{
    return (size_t)(hash_packed_open(hash).items - hash->payload) + place_offset(place);
}

static size_t items_bytes(const struct entry *hash)
{
    return block_end(hash) - payload_offset(hash, 0);
}

/* Finding. */

/* Adds up eight size bytes at once. Returns zero if one of them is PACKED_LONG, which has all its bits set.
 */
static size_t sum_of_eight(const uint8_t *size_bytes)
{
    const uint64_t ones = UINT64_MAX / 0xff, pair_ones = UINT64_MAX / 0xffff, even_bytes = pair_ones * 0xff;
    uint64_t sizes = load_u64(size_bytes);
    if (unlikely((~sizes - ones) & sizes & ones << 7))
        return 0;
    return ((sizes & even_bytes) + (sizes >> 8 & even_bytes)) * pair_ones >> 48;
}

/* The index is kept apart from the offset, so that reading a size does not wait for the sum so far. */
static size_t skip(struct packed_hash packed, size_t place, size_t count)
{
    size_t index = place_index(place), end = index + count, offset = place_offset(place);
    for (size_t sum; index + 8 <= end && (sum = sum_of_eight(packed.sizes + index)); index += 8)
        offset += sum;
    for (; index < end; index++) {
        uint64_t size = packed.sizes[index];
        if (unlikely(size == PACKED_LONG))
            offset = (size_t)(varint_read(packed.items + offset, &size) - packed.items);
        offset += size;
    }
    return place_after(0, end, offset);
}

size_t hash_packed_skip(const struct entry *hash, size_t place, size_t count)
{
    return skip(hash_packed_open(hash), place, count);
}

/* Reads the item at *place. If it is another field's, moves on to the next. */
[[gnu::always_inline]] static inline bool take_if_named(struct packed_hash packed, size_t *place,
                                                        struct slice field, struct hash_item *item)
{
    struct hash_item candidate;
    hash_packed_read(packed, *place, &candidate);
    *place = candidate.next_place;
    if (!slice_equal(candidate.field, field))
        return false;
    *item = candidate;
    return true;
}

static bool find_by_tag(struct packed_hash packed, struct slice field, struct hash_item *item)
{
    const uint8_t *tags = tags_of(packed), *match;
    uint8_t tag = tag_for(field);
    for (size_t place = 0;
         (match = memchr(tags + place_index(place), tag, packed.count - place_index(place)));) {
        place = skip(packed, place, (size_t)(match - tags) - place_index(place));
        if (take_if_named(packed, &place, field, item))
            return true;
    }
    return false;
}

/* Passes over each item that does not have the field's last eight bytes where the field would have them.
 * The field must have four or more, and the hash no deadlines. */
static bool find_by_ending(struct packed_hash packed, size_t bytes, struct slice field,
                           struct hash_item *item)
{
    size_t head_bytes = varint_size(2 * field.len);
    size_t last = field.len - 4, before_last = last < 4 ? 0 : last - 4;
    uint32_t last_word = load_u32(field.data + last), word_before = load_u32(field.data + before_last);

    for (size_t index = 0, offset = 0; offset + head_bytes + field.len <= bytes;) {
        const char *name = packed.items + offset + head_bytes;
        uint32_t difference =
            (load_u32(name + last) ^ last_word) | (load_u32(name + before_last) ^ word_before);
        size_t size = packed.sizes[index];
        if (likely(difference && size != PACKED_LONG)) {
            offset += size;
        } else {
            size_t place = place_after(0, index, offset);
            if (take_if_named(packed, &place, field, item))
                return true;
            offset = place_offset(place);
        }
        index++;
    }
    return false;
}

bool hash_packed_find(const struct entry *hash, struct slice field, struct hash_item *item)
{
    struct packed_hash packed = hash_packed_open(hash);
    if (packed.count > PLAIN_SEARCH_MAX && is_timed(hash))
        return find_by_tag(packed, field, item);
    if (packed.count > PLAIN_SEARCH_MAX && field.len >= 4)
        return find_by_ending(packed, items_bytes(hash), field, item);

    for (size_t place = 0; place_index(place) < packed.count;) {
        if (take_if_named(packed, &place, field, item))
            return true;
    }
    return false;
}

name_mask hash_packed_find_group(const struct entry *hash, const struct slice *fields, size_t count,
                                 struct hash_item *items)
{
    struct name_index index = {fields};
    for (unsigned i = 0; i < count; i++)
        name_index_add(&index, i);

    struct packed_hash packed = hash_packed_open(hash);
    name_mask all = name_mask_first(count), found = 0;
    for (struct hash_item item = {}; place_index(item.next_place) < packed.count && found != all;) {
        hash_packed_read(packed, item.next_place, &item);
        name_mask equal = name_index_find(&index, item.field);
        found |= equal;
        while (equal)
            items[name_mask_take(&equal)] = item;
    }
    return found;
}

/* Where a field with this deadline goes. */
static size_t place_for(const struct entry *hash, int64_t deadline_ms)
{
    struct packed_hash packed = hash_packed_open(hash);
    if (deadline_ms == NO_DEADLINE)
        return place_after(0, packed.count, items_bytes(hash));

    size_t low = 0;
    for (size_t high_index = packed.count; place_index(low) < high_index;) {
        struct hash_item middle;
        hash_packed_read(packed, skip(packed, low, (high_index - place_index(low)) / 2), &middle);
        if (middle.deadline_ms < deadline_ms)
            low = middle.next_place;
        else
            high_index = place_index(middle.place);
    }
    return low;
}

/* Writing. */

/* What comes before the field in an item. */
struct prefix {
    char bytes[PREFIX_BYTES_MAX];
    size_t len;
    uint8_t size_byte;
};

static bool is_short(int64_t deadline_ms)
{
    return (uint64_t)(deadline_ms - PACKED_EPOCH_MS) >> (8 * SHORT_DEADLINE_BYTES - 1) == 0;
}

static char *deadline_write(char *to, int64_t deadline_ms)
{
    uint64_t stored = is_short(deadline_ms) ? (uint64_t)(deadline_ms - PACKED_EPOCH_MS) << 1 | 1
                                            : (uint64_t)deadline_ms << 1;
    to[0] = (char)stored;
    memcpy(to + 1, &(uint32_t){(uint32_t)(stored >> 8)}, sizeof(uint32_t));
    to[SHORT_DEADLINE_BYTES] = (char)(stored >> 40);
    return to + SHORT_DEADLINE_BYTES + !is_short(deadline_ms);
}

static inline void prefix_make(struct prefix *prefix, size_t field_len, size_t value_len, int64_t deadline_ms)
{
    bool timed = deadline_ms != NO_DEADLINE;
    size_t head = 2 * field_len + timed;
    size_t size = varint_size(head) + field_len + value_len;
    if (timed)
        size += SHORT_DEADLINE_BYTES + !is_short(deadline_ms);

    char *to = size < PACKED_LONG ? prefix->bytes : varint_write(prefix->bytes, size);
    to = varint_write(to, head);
    if (timed)
        to = deadline_write(to, deadline_ms);
    prefix->len = (size_t)(to - prefix->bytes);
    prefix->size_byte = size < PACKED_LONG ? (uint8_t)size : PACKED_LONG;
}

static char *prefix_write(char *to, const struct prefix *prefix)
{
    return slice_copy(to, (struct slice){prefix->bytes, prefix->len});
}

static size_t stored_bytes(const struct hash_item *item)
{
    return place_offset(item->next_place) - place_offset(item->place);
}

static size_t prefix_bytes(const struct hash_item *item)
{
    return stored_bytes(item) - item->field.len - item->value.len;
}

static void replace_prefix(struct entry *hash, size_t place, size_t old_bytes, const struct prefix *prefix)
{
    prefix_write(entry_splice(hash, payload_offset(hash, place), old_bytes, prefix->len), prefix);
    hash_packed_open(hash).sizes[place_index(place)] = prefix->size_byte;
}

void hash_packed_load(struct entry *hash, const struct slice *pairs, size_t count)
{
    const struct slice *end = pairs + 2 * count;
    struct prefix prefix;
    size_t bytes = BLOCK_HEADER_BYTES + count;
    for (const struct slice *pair = pairs; pair < end; pair += 2) {
        prefix_make(&prefix, pair[0].len, pair[1].len, NO_DEADLINE);
        bytes += prefix.len + pair[0].len + pair[1].len;
    }
    entry_resize(hash, bytes);
    block_set_header(hash, count);

    struct packed_hash next = hash_packed_open(hash);
    for (const struct slice *pair = pairs; pair < end; pair += 2) {
        prefix_make(&prefix, pair[0].len, pair[1].len, NO_DEADLINE);
        *next.sizes++ = prefix.size_byte;
        next.items = slice_copy(slice_copy(prefix_write(next.items, &prefix), pair[0]), pair[1]);
    }
}

void hash_packed_make_timed(struct entry *hash)
{
    size_t count = block_count(hash);
    if (count)
        entry_splice(hash, BLOCK_HEADER_BYTES + count, 0, count);
    entry_set_form(hash, HASH_TIMED);

    struct packed_hash packed = hash_packed_open(hash);
    struct hash_item item = {};
    for (size_t i = 0; i < count; i++) {
        hash_packed_read(packed, item.next_place, &item);
        tags_of(packed)[i] = tag_for(item.field);
    }
}

/* The pieces of the payload that belong to one field, in ascending order. */
struct pieces {
    struct {
        size_t offset;
        size_t bytes;
    } at[3];
    size_t count;
    size_t bytes;
};

static struct pieces pieces_at(const struct entry *hash, size_t place, size_t item_bytes)
{
    struct pieces pieces = {{{BLOCK_HEADER_BYTES + place_index(place), 1}}, 1};
    if (is_timed(hash)) {
        pieces.at[1].offset = pieces.at[0].offset + block_count(hash);
        pieces.at[pieces.count++].bytes = 1;
    }
    pieces.bytes = pieces.count + item_bytes;
    pieces.at[pieces.count].offset = payload_offset(hash, place);
    pieces.at[pieces.count++].bytes = item_bytes;
    return pieces;
}

/* Adds an item whose size, tag and bytes are unset. */
static void open_room(struct entry *hash, size_t place, size_t item_bytes)
{
    struct pieces pieces = pieces_at(hash, place, item_bytes);
    size_t header = block_header(hash), end = block_end(hash), shift = pieces.bytes;
    char *payload = entry_resize(hash, end + shift);
    block_set_header(hash, header + 1);
    for (size_t i = pieces.count; i-- > 0;) {
        size_t start = pieces.at[i].offset;
        memmove(payload + start + shift, payload + start, end - start);
        shift -= pieces.at[i].bytes;
        end = start;
    }
}

void hash_packed_remove(struct entry *hash, const struct hash_item *item)
{
    struct pieces pieces = pieces_at(hash, item->place, stored_bytes(item));
    size_t shift = 0;
    for (size_t i = 0; i < pieces.count; i++) {
        size_t start = pieces.at[i].offset + pieces.at[i].bytes;
        size_t end = i + 1 < pieces.count ? pieces.at[i + 1].offset : hash->size;
        shift += pieces.at[i].bytes;
        memmove(hash->payload + start - shift, hash->payload + start, end - start);
    }
    block_set_header(hash, block_header(hash) - 1);
    entry_resize(hash, hash->size - shift);
}

void hash_packed_add(struct entry *hash, struct slice field, struct slice value, int64_t deadline_ms)
{
    struct prefix prefix;
    prefix_make(&prefix, field.len, value.len, deadline_ms);
    size_t place = place_for(hash, deadline_ms);
    open_room(hash, place, prefix.len + field.len + value.len);

    struct packed_hash packed = hash_packed_open(hash);
    packed.sizes[place_index(place)] = prefix.size_byte;
    if (is_timed(hash))
        tags_of(packed)[place_index(place)] = tag_for(field);
    slice_copy(slice_copy(prefix_write(packed.items + place_offset(place), &prefix), field), value);
}

void hash_packed_set_value(struct entry *hash, const struct hash_item *item, struct slice value)
{
    size_t offset = (size_t)(item->value.data - hash->payload);
    if (value.len == item->value.len) {
        slice_copy(hash->payload + offset, value);
        return;
    }
    slice_copy(entry_splice(hash, offset, item->value.len, value.len), value);
    struct prefix prefix;
    prefix_make(&prefix, item->field.len, value.len, item->deadline_ms);
    replace_prefix(hash, item->place, prefix_bytes(item), &prefix);
}

/* Moves the `len` bytes at offset `from` to offset `to`, and those in between into their place. */
static void move_run(void *array, size_t from, size_t to, size_t len)
{
    char on_stack[STACK_COPY_BYTES], *bytes = array;
    char *run = len <= sizeof on_stack ? on_stack : mem_alloc(len);
    slice_copy(run, (struct slice){bytes + from, len});
    if (to < from)
        memmove(bytes + to + len, bytes + to, from - to);
    else
        memmove(bytes + from, bytes + from + len, to - from);
    slice_copy(bytes + to, (struct slice){run, len});
    if (run != on_stack)
        mem_free(run);
}

void hash_packed_set_deadline(struct entry *hash, const struct hash_item *item, int64_t deadline_ms)
{
    size_t place = place_for(hash, deadline_ms);
    if (place > item->place)
        place -= item->next_place - item->place; /* It no longer lies before its new place. */

    if (place != item->place) {
        struct packed_hash packed = hash_packed_open(hash);
        move_run(packed.sizes, place_index(item->place), place_index(place), 1);
        move_run(tags_of(packed), place_index(item->place), place_index(place), 1);
        move_run(packed.items, place_offset(item->place), place_offset(place), stored_bytes(item));
    }
    struct prefix prefix;
    prefix_make(&prefix, item->field.len, item->value.len, deadline_ms);
    replace_prefix(hash, place, prefix_bytes(item), &prefix);
}
