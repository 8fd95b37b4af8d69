/* Hashes, sets and sorted sets. Their members may come in any order, and a record keeps its id until it
 * changes. So a bit for each id that was in use at the instant is all that has to be remembered. */
#include "storage/base/alloc.h"
#include "storage/rdb/live_kind.h"
#include "storage/rdb/write_parts.h"
#include "storage/types/hash_table.h"
#include "storage/types/set.h"
#include "storage/types/zset/tree.h"

enum { WORD_BITS = 64 };

struct live_table {
    struct rdb_live live;
    const struct table *table;
    uint64_t *unsaved; /* By record id. */
    size_t word_count;
    size_t next_word;
    int64_t base_ms;   /* Of a hash. */
    size_t ranks_left; /* Of a sorted set. */
};

static void start(struct rdb_live *live, const struct entry *entry, struct buffer *head)
{
    struct live_table *self = (struct live_table *)live;
    if (live->type == TYPE_HASH) {
        self->table = hash_table_of(entry);
        self->base_ms = rdb_write_hash_start(head, entry);
    } else {
        self->table = live->type == TYPE_SET ? set_table(entry) : zset_table(entry);
        rdb_write_length(head, table_count(self->table));
    }
    live->unsaved_parts = table_count(self->table);
    self->ranks_left = live->type == TYPE_ZSET ? live->unsaved_parts : 0;
    self->word_count = (size_t)self->table->pool.page_count * POOL_PAGE_SLOTS / WORD_BITS;
    self->unsaved = mem_alloc(self->word_count * sizeof *self->unsaved);
    pool_copy_live_bits(&self->table->pool, self->unsaved);
}

static void write_record(const struct live_table *self, struct buffer *to, struct record record)
{
    const struct rdb_live *live = &self->live;
    if (live->type == TYPE_HASH) {
        struct hash_item item;
        hash_table_read(live->box, record, &item);
        rdb_write_field(to, &item, self->base_ms, live->compress);
    } else if (live->type == TYPE_ZSET) {
        struct zset_item item = zset_record_item(record);
        rdb_write_scored(to, &item, live->compress);
    } else {
        rdb_write_data(to, table_key(self->table, record), live->compress);
    }
}

static size_t save_record(struct live_table *self, record_id id)
{
    uint64_t bit = UINT64_C(1) << id % WORD_BITS;
    if (id / WORD_BITS >= self->word_count || !(self->unsaved[id / WORD_BITS] & bit))
        return LIVE_PASSING_BYTES;
    self->unsaved[id / WORD_BITS] ^= bit;
    self->live.unsaved_parts--;

    struct buffer *to = self->live.receiver(self->live.context, 0);
    size_t before = to->len;
    write_record(self, to, table_get(self->table, id));
    return to->len - before;
}

static void save_part(struct guard *guard, void *id)
{
    save_record((struct live_table *)guard, *(record_id *)id);
}

/* A sorted set loads fastest from the highest score down. Changes shift the ranks, so this may meet a member
 * twice or miss one; those that it misses are left to the walk by id. */
static size_t save_highest(struct live_table *self)
{
    const struct ztree *tree = self->live.box;
    size_t end = self->ranks_left < tree->count ? self->ranks_left : tree->count;
    self->ranks_left = end > ZTREE_LEAF_ITEMS ? end - ZTREE_LEAF_ITEMS : 0;

    record_id ids[ZTREE_LEAF_ITEMS];
    size_t count = 0, bytes = 0;
    while (self->ranks_left + count < end) {
        struct ztree_run run = ztree_run_at(tree, self->ranks_left + count);
        for (unsigned i = 0; i < run.count && self->ranks_left + count < end; i++) {
            pool_prefetch(&self->table->pool, run.ids[i]);
            ids[count++] = run.ids[i];
        }
    }
    while (count > 0)
        bytes += save_record(self, ids[--count]);
    return bytes;
}

static size_t save_next(struct rdb_live *live)
{
    struct live_table *self = (struct live_table *)live;
    if (self->ranks_left > 0)
        return save_highest(self);
    CHECK(self->next_word < self->word_count);
    uint64_t word = self->unsaved[self->next_word];
    if (word)
        return save_record(self, (record_id)(self->next_word * WORD_BITS) + (unsigned)__builtin_ctzll(word));
    self->next_word++;
    return 1;
}

static void end(struct rdb_live *live)
{
    mem_free(((struct live_table *)live)->unsaved);
}

const struct live_kind live_table_kind = {sizeof(struct live_table), start, save_part, save_next, end};
