#include "storage/types/set.h"

#include "storage/base/alloc.h"
#include "storage/types/block.h"
#include "storage/types/intset.h"
#include "storage/types/item_queue.h"
#include "storage/types/limits.h"
#include "storage/types/table_prefetch.h"

static struct slice member_of(struct record record)
{
    return (struct slice){record.data, record.size};
}

static struct table *new_table(size_t count)
{
    struct table *table = mem_alloc(sizeof *table);
    table_init(table, (struct table_layout){0});
    table_reserve(table, count);
    return table;
}

size_t set_count(const struct entry *set)
{
    if (entry_form(set) == SET_TABLE)
        return table_count(entry_box(set));
    return entry_form(set) == SET_PACKED ? block_count(set) : intset_count(set);
}

/* Walking and picking. A place is an index, an offset in the payload or a record id. */

struct slice set_member_at(const struct entry *set, size_t place, char text[INT_TEXT_MAX])
{
    if (entry_form(set) == SET_TABLE)
        return member_of(table_get(entry_box(set), (record_id)place));
    if (entry_form(set) == SET_INTEGERS)
        return (struct slice){text, int_format(text, intset_at(set, place))};
    struct slice member;
    packed_read(set->payload + place, &member);
    return member;
}

static size_t next_packed(const struct entry *set, size_t offset)
{
    struct slice member;
    return (size_t)(packed_read(set->payload + offset, &member) - set->payload);
}

struct sample_source set_sample_source(const struct entry *set)
{
    struct sample_source source = {set, set_count(set), set_table(set)};
    if (entry_form(set) == SET_PACKED) {
        source.first = BLOCK_HEADER_BYTES;
        source.next = next_packed;
    }
    return source;
}

/* *place starts at zero. */
static inline bool step(const struct entry *set, size_t *place, struct slice *member, char text[INT_TEXT_MAX])
{
    if (entry_form(set) == SET_TABLE) {
        struct record record = table_next(entry_box(set), (record_id)*place);
        if (!record.id)
            return false;
        *place = record.id;
        *member = member_of(record);
    } else if (entry_form(set) == SET_PACKED) {
        size_t offset = *place ? *place : BLOCK_HEADER_BYTES;
        if (offset >= set->size)
            return false;
        *place = (size_t)(packed_read(set->payload + offset, member) - set->payload);
    } else {
        if (*place >= intset_count(set))
            return false;
        *member = (struct slice){text, int_format(text, intset_at(set, (*place)++))};
    }
    return true;
}

bool set_next(const struct entry *set, struct set_walk *walk)
{
    return step(set, &walk->place, &walk->member, walk->text);
}

bool set_next_group(const struct entry *set, struct set_group *group)
{
    size_t place = group->place;
    unsigned count = 0;
    const struct table *table = set_table(set);
    if (table) {
        struct record records[SET_GROUP_MAX];
        count = (unsigned)pool_next_many(&table->pool, (record_id)place, records, SET_GROUP_MAX);
        for (unsigned i = 0; i < count; i++) {
            group->members[i] = member_of(records[i]);
            place = records[i].id;
        }
    } else {
        while (count < SET_GROUP_MAX && step(set, &place, &group->members[count], group->texts[count]))
            count++;
    }
    group->place = place;
    group->count = count;
    group->hashed = false;
    return count > 0;
}

/* Changing form. */

void set_make_table(struct entry *set, size_t count)
{
    if (entry_form(set) == SET_TABLE)
        return;
    struct table *table = new_table(count > set_count(set) ? count : set_count(set));
    for (struct set_walk walk = {0}; set_next(set, &walk);)
        table_insert(table, walk.member, keyed_hash(walk.member), 0);
    entry_set_form(set, SET_TABLE);
    entry_set_box(set, table);
}

static bool is_long(size_t len)
{
    return (int64_t)len > type_limits.set_max_listpack_value;
}

static void spell_out_integers(struct entry *set)
{
    size_t header = intset_count(set);
    struct item_queue members = {0};
    for (struct set_walk walk = {0}; set_next(set, &walk);) {
        item_queue_add(&members, walk.member);
        if (is_long(walk.member.len))
            header |= BLOCK_OVERSIZED;
    }
    if (set->size) {
        struct slice items = buffer_slice(&members.items);
        slice_copy(entry_resize(set, BLOCK_HEADER_BYTES + items.len) + BLOCK_HEADER_BYTES, items);
        block_set_header(set, header);
    }
    entry_set_form(set, SET_PACKED);
    item_queue_free(&members);
}

void set_expect(struct entry *set, struct slice first, size_t count)
{
    if (entry_form(set) == SET_TABLE)
        return;

    int64_t value;
    if (entry_form(set) == SET_INTEGERS && set->size == 0 &&
        ((int64_t)count > type_limits.set_max_intset_entries || !int_parse(first, &value)))
        entry_set_form(set, SET_PACKED);

    int64_t limit = entry_form(set) == SET_PACKED ? type_limits.set_max_listpack_entries
                                                  : type_limits.set_max_intset_entries;
    if ((int64_t)count > limit)
        set_make_table(set, count);
}

/* Single members. */

/* Returns the member's offset in the payload, or zero. */
static size_t find_packed(const struct entry *set, struct slice member)
{
    for (size_t offset = BLOCK_HEADER_BYTES; offset < set->size;) {
        struct slice item;
        const char *next = packed_read(set->payload + offset, &item);
        if (slice_equal(item, member))
            return offset;
        offset = (size_t)(next - set->payload);
    }
    return 0;
}

bool set_contains(const struct entry *set, struct slice member)
{
    if (entry_form(set) == SET_TABLE)
        return table_find(entry_box(set), member, keyed_hash(member)).id;
    if (entry_form(set) == SET_PACKED)
        return find_packed(set, member);
    int64_t value;
    return int_parse(member, &value) && intset_contains(set, value);
}

static bool add_to_table(struct table *table, struct slice member, uint64_t hash)
{
    if (table_find(table, member, hash).id)
        return false;
    table_insert(table, member, hash, 0);
    return true;
}

static bool remove_from_table(struct table *table, struct slice member, uint64_t hash)
{
    record_id id = table_find(table, member, hash).id;
    if (id)
        table_remove(table, id, hash);
    return id;
}

bool set_add(struct entry *set, struct slice member)
{
    if (entry_form(set) == SET_INTEGERS) {
        int64_t value;
        if (int_parse(member, &value)) {
            bool added = intset_add(set, value);
            if (added && ((int64_t)intset_count(set) > type_limits.set_max_intset_entries ||
                          set->size > BLOCK_BYTES_MAX))
                set_make_table(set, 0);
            return added;
        }
        if (intset_count(set) < BLOCK_COUNT_MAX)
            spell_out_integers(set);
    }

    if (entry_form(set) == SET_PACKED) {
        if (find_packed(set, member))
            return false;
        size_t bytes = packed_size(member);
        if (block_admit(set, block_count(set) + 1, type_limits.set_max_listpack_entries, bytes,
                        is_long(member.len))) {
            packed_write(block_insert(set, block_end(set), bytes), member);
            return true;
        }
    }

    set_make_table(set, 0);
    return add_to_table(entry_box(set), member, keyed_hash(member));
}

bool set_remove(struct entry *set, struct slice member)
{
    if (entry_form(set) == SET_TABLE)
        return remove_from_table(entry_box(set), member, keyed_hash(member));

    if (entry_form(set) == SET_PACKED) {
        size_t offset = find_packed(set, member);
        if (offset)
            block_remove(set, offset, packed_size(member));
        return offset;
    }
    int64_t value;
    return int_parse(member, &value) && intset_remove(set, value);
}

/* Groups of members. */

void set_group_fill(struct set_group *group, const struct slice *members, size_t count)
{
    group->count = count < SET_GROUP_MAX ? (unsigned)count : SET_GROUP_MAX;
    group->hashed = false;
    for (unsigned i = 0; i < group->count; i++)
        group->members[i] = members[i];
}

void set_group_hash(struct set_group *group)
{
    if (group->hashed)
        return;
    for (unsigned i = 0; i < group->count; i++)
        group->hashes[i] = keyed_hash(group->members[i]);
    group->hashed = true;
}

/* Readies the group for a table, and returns the members of `mask` that may be in it. */
static set_mask sift_group(const struct table *table, struct set_group *group, set_mask mask)
{
    set_group_hash(group);
    for (set_mask left = mask; left;)
        table_prefetch_bucket(table, group->hashes[set_mask_take(&left)]);

    set_mask candidates = 0;
    while (mask) {
        unsigned i = set_mask_take(&mask);
        candidates |= (set_mask)table_may_contain(table, group->hashes[i]) << i;
    }
    for (set_mask left = table_count(table) >= TABLE_PREFETCH_COUNT_MIN ? candidates : 0; left;)
        table_prefetch_record(table, group->hashes[set_mask_take(&left)]);
    return candidates;
}

set_mask set_contains_group(const struct entry *set, struct set_group *group, set_mask mask)
{
    const struct table *table = set_table(set);
    if (table)
        mask = sift_group(table, group, mask);
    set_mask found = 0;
    while (mask) {
        unsigned i = set_mask_take(&mask);
        bool present = table ? table_find(table, group->members[i], group->hashes[i]).id != 0
                             : set_contains(set, group->members[i]);
        found |= (set_mask)present << i;
    }
    return found;
}

set_mask set_add_group(struct entry *set, struct set_group *group, set_mask mask)
{
    struct table *table = set_table(set);
    if (table)
        sift_group(table, group, mask);
    set_mask added = 0;
    while (mask) {
        unsigned i = set_mask_take(&mask);
        bool is_new = table ? add_to_table(table, group->members[i], group->hashes[i])
                            : set_add(set, group->members[i]);
        added |= (set_mask)is_new << i;
    }
    return added;
}

set_mask set_remove_group(struct entry *set, struct set_group *group, set_mask mask)
{
    struct table *table = set_table(set);
    if (table)
        mask = sift_group(table, group, mask);
    set_mask removed = 0;
    while (mask) {
        unsigned i = set_mask_take(&mask);
        bool was_present = table ? remove_from_table(table, group->members[i], group->hashes[i])
                                 : set_remove(set, group->members[i]);
        removed |= (set_mask)was_present << i;
    }
    return removed;
}

/* The keyspace's view. */

static const char *set_encoding(const struct entry *set)
{
    if (entry_form(set) == SET_INTEGERS)
        return "intset";
    return entry_form(set) == SET_PACKED && !block_is_oversized(set) ? "listpack" : "hashtable";
}

static void *set_copy(const void *box, unsigned form)
{
    (void)form;
    struct table *copy = new_table(table_count(box));
    for (struct record record = table_next(box, 0); record.id; record = table_next(box, record.id))
        table_insert(copy, member_of(record), keyed_hash(member_of(record)), 0);
    return copy;
}

static bool set_release(void *box, unsigned form, size_t *budget)
{
    (void)form;
    if (!table_release(box, budget))
        return false;
    mem_free(box);
    return true;
}

static size_t set_bytes(const void *box, unsigned form)
{
    (void)form;
    return mem_size(box) + table_bytes(box);
}

static bool set_defragment(struct entry *set, struct defrag *defrag, struct defrag_cursor *cursor)
{
    return table_defragment(entry_box(set), defrag, cursor, NULL, NULL);
}

static const struct value_ops set_ops = {
    .name = "set",
    .encoding = set_encoding,
    .copy = set_copy,
    .release = set_release,
    .bytes = set_bytes,
    .defragment = set_defragment,
    .prefetch = table_prefetch_member,
};

VALUE_TYPE(TYPE_SET, set_ops)
