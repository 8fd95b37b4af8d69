/* Finding, adding and removing a group of members at once. A table overlaps their cache misses; a small set
 * is passed through once and resized once. */
#include "storage/types/set_forms.h"
#include "storage/types/table_prefetch.h"

void set_group_fill(struct set_group *group, const struct slice *members, size_t count)
{
    group->count = count < SET_GROUP_MAX ? (unsigned)count : SET_GROUP_MAX;
    group->hashed = false;
    for (unsigned i = 0; i < group->count; i++)
        group->members[i] = members[i];
}

/* Tables. */

/* Readies the group for a table, and returns the members of `mask` that may be in it. */
static name_mask sift(const struct table *table, struct set_group *group, name_mask mask)
{
    for (unsigned i = 0; !group->hashed && i < group->count; i++)
        group->hashes[i] = keyed_hash(group->members[i]);
    group->hashed = true;
    for (name_mask left = mask; left;)
        table_prefetch_bucket(table, group->hashes[name_mask_take(&left)]);

    name_mask candidates = 0;
    while (mask) {
        unsigned i = name_mask_take(&mask);
        candidates |= (name_mask)table_may_contain(table, group->hashes[i]) << i;
    }
    for (name_mask left = table_count(table) >= TABLE_PREFETCH_COUNT_MIN ? candidates : 0; left;)
        table_prefetch_contents(table, group->hashes[name_mask_take(&left)]);
    return candidates;
}

static name_mask find_in_table(const struct table *table, struct set_group *group, name_mask mask)
{
    name_mask found = 0;
    for (mask = sift(table, group, mask); mask;) {
        unsigned i = name_mask_take(&mask);
        found |= (name_mask)(table_find(table, group->members[i], group->hashes[i]).id != 0) << i;
    }
    return found;
}

static name_mask add_to_table(struct table *table, struct set_group *group, name_mask mask)
{
    name_mask added = 0;
    sift(table, group, mask);
    while (mask) {
        unsigned i = name_mask_take(&mask);
        added |= (name_mask)set_table_add(table, group->members[i], group->hashes[i]) << i;
    }
    return added;
}

static name_mask remove_from_table(struct table *table, struct set_group *group, name_mask mask)
{
    name_mask removed = 0;
    for (mask = sift(table, group, mask); mask;) {
        unsigned i = name_mask_take(&mask);
        removed |= (name_mask)set_table_remove(table, group->members[i], group->hashes[i]) << i;
    }
    return removed;
}

/* Packed sets. */

/* Indexes the members in `mask` that repeat no earlier one, and returns those. */
static name_mask index_distinct(struct name_index *index, name_mask mask)
{
    name_mask distinct = 0;
    while (mask) {
        unsigned i = name_mask_take(&mask);
        if (!name_index_find(index, index->names[i])) {
            name_index_add(index, i);
            distinct |= (name_mask)1 << i;
        }
    }
    return distinct;
}

/* `indexed` are the members in the index. */
static name_mask find_indexed(const struct entry *set, const struct name_index *index, name_mask indexed)
{
    name_mask found = 0;
    for (size_t offset = BLOCK_HEADER_BYTES; offset < set->size && found != indexed;) {
        struct slice member;
        offset = block_read(set, offset, &member);
        found |= name_index_find(index, member);
    }
    return found;
}

static name_mask find_in_packed(const struct entry *set, const struct set_group *group, name_mask mask)
{
    struct name_index index = {group->members};
    for (name_mask left = mask; left;)
        name_index_add(&index, name_mask_take(&left));
    return find_indexed(set, &index, mask);
}

static name_mask add_to_packed(struct entry *set, struct set_group *group, name_mask mask)
{
    struct name_index index = {group->members};
    name_mask added = index_distinct(&index, mask);
    added &= ~find_indexed(set, &index, added);
    if (!added)
        return 0;

    size_t count = 0, bytes = 0;
    bool any_long = false;
    for (name_mask left = added; left; count++) {
        struct slice member = group->members[name_mask_take(&left)];
        bytes += packed_size(member);
        any_long |= set_member_is_long(member);
    }
    if (!block_admit(set, block_count(set) + count, type_limits.set_max_listpack_entries, bytes, any_long)) {
        set_make_table(set, block_count(set) + count);
        return add_to_table(set_table(set), group, added);
    }
    char *to = block_insert(set, block_end(set), bytes, count);
    for (name_mask left = added; left;)
        to = packed_write(to, group->members[name_mask_take(&left)]);
    return added;
}

static name_mask remove_from_packed(struct entry *set, const struct set_group *group, name_mask mask)
{
    struct name_index index = {group->members};
    name_mask wanted = index_distinct(&index, mask), removed = 0;

    /* The holes gather into one gap, which moves up to each next member that goes. */
    size_t gap_end = BLOCK_HEADER_BYTES, gap_bytes = 0;
    for (size_t offset = BLOCK_HEADER_BYTES, next; offset < set->size && removed != wanted; offset = next) {
        struct slice member;
        next = block_read(set, offset, &member);
        name_mask match = name_index_find(&index, member);
        if (!match)
            continue;
        if (gap_bytes)
            memmove(set->payload + gap_end - gap_bytes, set->payload + gap_end, offset - gap_end);
        gap_bytes += next - offset;
        gap_end = next;
        removed |= match;
    }
    if (removed)
        block_remove(set, gap_end - gap_bytes, gap_bytes, (size_t)__builtin_popcount(removed));
    return removed;
}

/* Sets of integers. */

/* Distinct integers among a group's members. */
struct integers {
    int64_t values[SET_GROUP_MAX]; /* Ascending. */
    size_t count;
    name_mask members;
    bool met_text;
};

static void note_integer(struct integers *integers, int64_t value, unsigned member)
{
    size_t index = integers->count;
    while (index > 0 && integers->values[index - 1] > value)
        index--;
    if (index > 0 && integers->values[index - 1] == value)
        return;
    for (size_t i = integers->count++; i > index; i--)
        integers->values[i] = integers->values[i - 1];
    integers->values[index] = value;
    integers->members |= (name_mask)1 << member;
}

/* Takes the integers in `mask` that are `present` in the set, or else those that are not. */
static void pick_integers(struct integers *integers, const struct entry *set, const struct set_group *group,
                          name_mask mask, bool present)
{
    integers->count = 0;
    integers->members = 0;
    integers->met_text = false;
    while (mask) {
        unsigned i = name_mask_take(&mask);
        int64_t value;
        if (!int_parse(group->members[i], &value))
            integers->met_text = true;
        else if (intset_contains(set, value) == present)
            note_integer(integers, value, i);
    }
}

static name_mask find_in_integers(const struct entry *set, const struct set_group *group, name_mask mask)
{
    name_mask found = 0;
    while (mask) {
        unsigned i = name_mask_take(&mask);
        found |= (name_mask)set_contains(set, group->members[i]) << i;
    }
    return found;
}

static name_mask add_to_integers(struct entry *set, const struct set_group *group, name_mask mask)
{
    struct integers absent;
    pick_integers(&absent, set, group, mask, false);
    if (!absent.met_text) {
        if (absent.count) {
            intset_insert(set, absent.values, absent.count);
            set_limit_integers(set);
        }
        return absent.members;
    }

    /* The form changes on the way, and the order of the members shows where. */
    name_mask added = 0;
    while (mask) {
        unsigned i = name_mask_take(&mask);
        added |= (name_mask)set_add(set, group->members[i]) << i;
    }
    return added;
}

static name_mask remove_from_integers(struct entry *set, const struct set_group *group, name_mask mask)
{
    struct integers present;
    pick_integers(&present, set, group, mask, true);
    if (present.count)
        intset_erase(set, present.values, present.count);
    return present.members;
}

/* Any form. */

name_mask set_contains_group(const struct entry *set, struct set_group *group, name_mask mask)
{
    if (entry_form(set) == SET_TABLE)
        return find_in_table(set_table(set), group, mask);
    if (entry_form(set) == SET_PACKED)
        return find_in_packed(set, group, mask);
    return find_in_integers(set, group, mask);
}

name_mask set_add_group(struct entry *set, struct set_group *group, name_mask mask)
{
    if (entry_form(set) == SET_TABLE)
        return add_to_table(set_table(set), group, mask);
    if (entry_form(set) == SET_PACKED)
        return add_to_packed(set, group, mask);
    return add_to_integers(set, group, mask);
}

name_mask set_remove_group(struct entry *set, struct set_group *group, name_mask mask)
{
    if (entry_form(set) == SET_TABLE)
        return remove_from_table(set_table(set), group, mask);
    if (entry_form(set) == SET_PACKED)
        return remove_from_packed(set, group, mask);
    return remove_from_integers(set, group, mask);
}

typedef name_mask group_change(struct entry *set, struct set_group *group, name_mask mask);

static size_t change_in_groups(struct entry *set, const struct slice *members, size_t count,
                               group_change *change)
{
    size_t changed = 0;
    struct set_group group;
    for (size_t done = 0; done < count; done += group.count) {
        set_group_fill(&group, members + done, count - done);
        changed += (size_t)__builtin_popcount(change(set, &group, set_group_all(&group)));
    }
    return changed;
}

size_t set_add_many(struct entry *set, const struct slice *members, size_t count)
{
    return count == 1 ? set_add(set, members[0]) : change_in_groups(set, members, count, set_add_group);
}

size_t set_remove_many(struct entry *set, const struct slice *members, size_t count)
{
    return count == 1 ? set_remove(set, members[0]) : change_in_groups(set, members, count, set_remove_group);
}
