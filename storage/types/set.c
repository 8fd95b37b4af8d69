#include "storage/types/set.h"

#include "storage/base/alloc.h"
#include "storage/types/item_queue.h"
#include "storage/types/set_forms.h"
#include "storage/types/table_prefetch.h"

static struct slice member_of(struct record record)
{
    return (struct slice){record.data, record.size};
}

static struct table *new_table(size_t count)
{
    struct table *table = mem_alloc_movable(sizeof *table);
    table_init(table, (struct table_layout){.mixes_sizes = true});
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
    block_read(set, place, &member);
    return member;
}

static size_t skip_packed(const struct entry *set, size_t offset, size_t count)
{
    for (struct slice member; count > 0; count--)
        offset = block_read(set, offset, &member);
    return offset;
}

struct sample_source set_sample_source(const struct entry *set)
{
    struct sample_source source = {set, set_count(set), set_table(set)};
    if (entry_form(set) == SET_PACKED) {
        source.first = BLOCK_HEADER_BYTES;
        source.skip = skip_packed;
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
        *place = block_read(set, offset, member);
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
        count = (unsigned)table_next_fetched(table, (record_id)place, records, SET_GROUP_MAX);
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
    for (struct set_walk walk = {}; set_next(set, &walk);)
        table_insert(table, walk.member, keyed_hash(walk.member), 0);
    entry_set_form(set, SET_TABLE);
    entry_set_box(set, table);
}

static void spell_out_integers(struct entry *set)
{
    size_t header = intset_count(set);
    struct item_queue members = {};
    for (struct set_walk walk = {}; set_next(set, &walk);) {
        item_queue_add(&members, walk.member);
        if (set_member_is_long(walk.member))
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

void set_fill_integers(struct entry *set, const int64_t *values, size_t count)
{
    if (count) {
        intset_insert(set, values, count);
        set_limit_integers(set);
    }
}

void set_repack(struct entry *set)
{
    bool is_hashtable = set_table(set) || (entry_form(set) == SET_PACKED && block_is_oversized(set));
    if (!is_hashtable || (int64_t)set_count(set) > type_limits.set_max_listpack_entries)
        return;

    struct item_queue members = {};
    for (struct set_walk walk = {}; set_next(set, &walk);)
        item_queue_add(&members, walk.member);
    entry_reset(set, TYPE_SET, 0, entry_deadline(set));
    entry_set_form(set, SET_PACKED);
    for (struct slice member; item_queue_take(&members, &member);)
        set_add(set, member);
    item_queue_free(&members);
}

/* Single members. */

/* Returns the member's offset in the payload, or zero. */
static size_t find_packed(const struct entry *set, struct slice member)
{
    for (size_t offset = BLOCK_HEADER_BYTES, next; offset < set->size; offset = next) {
        struct slice item;
        next = block_read(set, offset, &item);
        if (slice_equal(item, member))
            return offset;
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

bool set_add(struct entry *set, struct slice member)
{
    if (entry_form(set) == SET_INTEGERS) {
        int64_t value;
        if (int_parse(member, &value)) {
            bool added = intset_add(set, value);
            if (added)
                set_limit_integers(set);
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
                        set_member_is_long(member))) {
            packed_write(block_insert(set, block_end(set), bytes, 1), member);
            return true;
        }
    }

    set_make_table(set, 0);
    return set_table_add(entry_box(set), member, keyed_hash(member));
}

bool set_remove(struct entry *set, struct slice member)
{
    if (entry_form(set) == SET_TABLE)
        return set_table_remove(entry_box(set), member, keyed_hash(member));

    if (entry_form(set) == SET_PACKED) {
        size_t offset = find_packed(set, member);
        if (offset)
            block_remove(set, offset, packed_size(member), 1);
        return offset;
    }
    int64_t value;
    return int_parse(member, &value) && intset_remove(set, value);
}

void set_remove_at(struct entry *set, size_t place)
{
    struct table *table = set_table(set);
    if (table)
        table_remove(table, (record_id)place, keyed_hash(member_of(table_get(table, (record_id)place))));
    else if (entry_form(set) == SET_PACKED)
        block_remove(set, place, skip_packed(set, place, 1) - place, 1);
    else
        intset_remove(set, intset_at(set, place));
}

/* The keyspace's view. */

static const char *set_encoding(const struct entry *set)
{
    if (entry_form(set) == SET_INTEGERS)
        return "intset";
    return entry_form(set) == SET_PACKED && !block_is_oversized(set) ? "listpack" : "hashtable";
}

static void *set_copy(const void *box, [[maybe_unused]] unsigned form)
{
    struct table *copy = new_table(table_count(box));
    for (struct record record = table_next(box, 0); record.id; record = table_next(box, record.id))
        table_insert(copy, member_of(record), keyed_hash(member_of(record)), 0);
    return copy;
}

static bool set_release(void *box, [[maybe_unused]] unsigned form, size_t *budget)
{
    if (!table_release(box, budget))
        return false;
    mem_free(box);
    return true;
}

static size_t set_bytes(const void *box, [[maybe_unused]] unsigned form)
{
    return mem_size(box) + table_bytes(box);
}

static bool set_defragment(struct entry *set, struct defrag *defrag, struct defrag_cursor *cursor)
{
    return table_defragment(entry_relocate_box(set, defrag), defrag, cursor, nullptr, nullptr);
}

static const struct value_ops set_ops = {
    .name = "set",
    .encoding = set_encoding,
    .copy = set_copy,
    .release = set_release,
    .bytes = set_bytes,
    .defragment = set_defragment,
    .prefetch = table_prefetch_member,
    .guard_offset = offsetof(struct table, guard),
};

VALUE_TYPE(TYPE_SET, set_ops)
