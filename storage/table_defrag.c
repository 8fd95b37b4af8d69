/* Defragmenting a table: first its pool, then its segments. */
#include "storage/table_bucket.h"

enum { STAGE_POOL, STAGE_SEGMENTS };

struct owner {
    struct table *table;
    record_moved *moved;
    void *context;
};

static void follow_record(void *context, struct record from, struct record to)
{
    const struct owner *owner = context;
    table_replace_id(owner->table, keyed_hash(table_key(owner->table, to)), from.id, to.id);
    if (owner->moved)
        owner->moved(owner->context, from, to);
}

static bool relocate_segments(struct table *table, struct defrag *defrag, size_t *place)
{
    while (table->directory && *place < (size_t)1 << table->depth) {
        if (defrag->budget == 0)
            return false;
        size_t span = places_spanned(table, &table->directory[*place]);
        *place &= ~(span - 1);
        struct bucket *buckets = defrag_relocate(defrag, table->directory[*place].buckets);
        for (; span > 0; span--)
            table->directory[(*place)++].buckets = buckets;
    }
    return true;
}

bool table_defragment(struct table *table, struct defrag *defrag, struct defrag_cursor *cursor,
                      record_moved *moved, void *context)
{
    if (cursor->stage == STAGE_POOL) {
        struct owner owner = {table, moved, context};
        if (!pool_defragment(&table->pool, defrag, &cursor->place, follow_record, &owner))
            return false;
        *cursor = (struct defrag_cursor){STAGE_SEGMENTS};
    }
    if (cursor->stage == STAGE_SEGMENTS) {
        if (!defrag->packs && !relocate_segments(table, defrag, &cursor->place))
            return false;
        if (table->directory)
            table->directory = defrag_relocate(defrag, table->directory);
        *cursor = (struct defrag_cursor){DEFRAG_TABLE_DONE};
    }
    return true;
}
