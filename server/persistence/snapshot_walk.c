#include "server/persistence/snapshot_walk.h"

#include "server/config.h"
#include "server/persistence/chunks.h"
#include "server/persistence/large_keys.h"
#include "server/persistence/live_values.h"
#include "server/pipeline/home.h"
#include "storage/base/clock.h"
#include "storage/rdb/write.h"

/* A step ends after this many records, if it has not written SNAPSHOT_STEP_BYTES by then. */
enum { GROUP_RECORDS = 64, STEP_RECORDS = 2048 };

/* How long large keys stay held for a snapshot that does not come back to begin. */
enum { PREPARED_US = 500000 };

/* A keyspace that has unsaved entries. A walk by record id goes round until it has found them all. */
struct saving {
    struct keyspace *keyspace; /* nullptr once it is done. */
    struct walk *walk;
    size_t unsaved;
    int db; /* When the snapshot began. */
    record_id after;
    bool is_adopted;
};

/* A large value that must not change while it is saved in slices, or waits for that. It stays unsaved until
 * its end. */
struct slow_value {
    struct entry entry; /* Without a keyspace if the place is free. */
    struct rdb_slicer slicer;
    struct spool spool;
    bool has_started;
};

struct walk {
    /* Set while frozen, and cleared by the last step. Other threads read it to ask for steps. */
    alignas(CACHE_LINE) atomic_bool is_active;
    atomic_uint slow_count;
    atomic_uint adopted_count;

    alignas(CACHE_LINE) unsigned shard;
    bool compress;
    struct saving *savings;
    size_t saving_count;
    size_t done_count; /* The savings before this one are done. */
    struct buffer chunk;
    int chunk_db;
    struct slow_value slow[LARGE_KEYS_MAX]; /* In the places where their keys are held. */
    int64_t prepared_until_us;              /* If not zero, keys are held although the walk is not active. */
};

static struct walk walks[SHARDS_MAX];

static void mark_saved(const struct entry *entry)
{
    entry->record.data[0] = (char)(entry_flags(entry) ^ ENTRY_MARK);
    ((struct saving *)entry->keyspace->saving)->unsaved--;
}

static inline struct buffer *chunk_for(struct walk *walk, int db)
{
    if (unlikely(walk->chunk.len >= CHUNK_BYTES))
        chunks_add(&walk->chunk);
    if (unlikely(walk->chunk.len == 0 || walk->chunk_db != db)) {
        if (walk->chunk.capacity == 0)
            buffer_reserve(&walk->chunk, CHUNK_BYTES + CHUNK_BYTES / 16);
        rdb_write_select(&walk->chunk, db);
        walk->chunk_db = db;
    }
    return &walk->chunk;
}

/* Returns true, having marked it as saved, if that was the value's last slice. */
static bool save_slice(struct walk *walk, struct slow_value *value)
{
    value->spool.buffer_limit = SPOOL_BUFFER_BYTES;
    struct buffer *to = spool_at(&value->spool, 0);
    if (!value->has_started) {
        rdb_write_select(to, ((struct saving *)value->entry.keyspace->saving)->db);
        rdb_slicer_start(&value->slicer, to, &value->entry, walk->compress);
        value->has_started = true;
    }
    if (chunks_can_take(&value->spool) &&
        !rdb_slicer_step(&value->slicer, to, &value->entry, SNAPSHOT_STEP_BYTES))
        return false;
    chunks_add_spool(&value->spool);
    mark_saved(&value->entry);
    return true;
}

static void keep_slow(struct walk *walk, unsigned place, const struct slow_value *value)
{
    walk->slow[place] = *value;
    walk->slow_count++;
    large_keys_hold(walk->shard, place, value->entry.hash);
}

static void release_slow(struct walk *walk, unsigned place)
{
    walk->slow[place].entry.keyspace = nullptr;
    walk->slow_count--;
    large_keys_hold(walk->shard, place, 0);
}

/* Returns false, having done nothing, if the value is large. */
static inline bool save_if_small(struct saving *saving, const struct entry *entry)
{
    if (likely(!chunks_have_failed())) {
        if (entry_is_boxed(entry) && entry_bytes(entry) > CHUNK_BYTES)
            return false;
        rdb_write_entry(chunk_for(saving->walk, saving->db), entry, saving->walk->compress);
    }
    mark_saved(entry);
    return true;
}

/* Returns false, having done nothing, if the value cannot change while it is saved. */
static bool save_live(struct saving *saving, const struct entry *entry)
{
    if (!rdb_live_suits(entry))
        return false;
    live_values_add(saving->walk->shard, saving->db, entry, saving->walk->compress);
    mark_saved(entry);
    return true;
}

static void finish_slow(struct walk *walk, struct slow_value *value)
{
    while (!save_slice(walk, value))
        continue;
}

void snapshot_save_entry(const struct entry *entry)
{
    struct saving *saving = entry->keyspace->saving;
    struct walk *walk = saving->walk;
    for (unsigned place = 0; entry_is_boxed(entry) && place < LARGE_KEYS_MAX; place++) {
        struct slow_value *value = &walk->slow[place];
        if (value->entry.keyspace == entry->keyspace && value->entry.record.id == entry->record.id) {
            finish_slow(walk, value);
            release_slow(walk, place);
            return;
        }
    }
    if (!save_if_small(saving, entry) && !save_live(saving, entry))
        finish_slow(walk, &(struct slow_value){*entry});
}

bool snapshot_adopt(struct keyspace *keyspace)
{
    struct saving *saving = keyspace->saving;
    if (!saving)
        return live_values_adopt(keyspace);
    saving->is_adopted = true;
    saving->walk->adopted_count++;
    return true;
}

static void begin_large(struct walk *walk, struct saving *saving, struct record record)
{
    struct slow_value value = {};
    keyspace_entry_at(saving->keyspace, record, &value.entry);
    if (!save_live(saving, &value.entry) && !save_slice(walk, &value))
        keep_slow(walk, 0, &value);
}

/* Returns false when the step has done enough. */
static bool walk_group(struct walk *walk, struct saving *saving, size_t *bytes)
{
    struct record records[GROUP_RECORDS];
    size_t count = pool_next_many(&saving->keyspace->table.pool, saving->after, records, GROUP_RECORDS);
    if (count == 0) {
        /* Defragmentation has moved unsaved records behind the walk. */
        CHECK(saving->after != 0);
        saving->after = 0;
    }
    struct entry entry = {.keyspace = saving->keyspace};
    for (size_t i = 0; i < count; i++) {
        saving->after = records[i].id;
        entry_open(&entry, records[i]);
        if ((entry_flags(&entry) & ENTRY_MARK) == saving->keyspace->mark)
            continue;
        size_t before = walk->chunk.len;
        if (!save_if_small(saving, &entry)) {
            begin_large(walk, saving, records[i]);
            return false;
        }
        *bytes += walk->chunk.len >= before ? walk->chunk.len - before : walk->chunk.len;
        if (*bytes >= SNAPSHOT_STEP_BYTES)
            return false;
    }
    return true;
}

static void end_walk(struct walk *walk)
{
    if (walk->chunk.len > 0)
        chunks_add(&walk->chunk);
    mem_free(walk->savings);
    walk->savings = nullptr;
    walk->is_active = false;
    chunks_end_producer();
}

/* Those that have been flushed come first, so that their memory comes back. nullptr if all are done. */
static struct saving *next_saving(struct walk *walk)
{
    while (walk->done_count < walk->saving_count && !walk->savings[walk->done_count].keyspace)
        walk->done_count++;
    for (size_t i = walk->done_count; i < walk->saving_count; i++) {
        if (walk->savings[i].keyspace && (walk->savings[i].is_adopted || walk->adopted_count == 0))
            return &walk->savings[i];
    }
    return nullptr;
}

static void end_saving(struct saving *saving)
{
    saving->keyspace->saving = nullptr;
    if (saving->is_adopted) {
        keyspace_free_later(saving->keyspace);
        saving->walk->adopted_count--;
    }
    saving->keyspace = nullptr;
}

static void walk_on(struct walk *walk)
{
    size_t bytes = 0;
    for (size_t records = 0; records < STEP_RECORDS; records += GROUP_RECORDS) {
        struct saving *saving = next_saving(walk);
        if (!saving) {
            end_walk(walk);
            return;
        }
        if (saving->unsaved == 0)
            end_saving(saving);
        else if (!walk_group(walk, saving, &bytes))
            return;
    }
}

static void unprepare(unsigned shard)
{
    walks[shard].prepared_until_us = 0;
    for (unsigned place = 0; place < LARGE_KEYS_MAX; place++)
        large_keys_hold(shard, place, 0);
}

static void take_step(struct walk *walk)
{
    for (unsigned place = 0; place < LARGE_KEYS_MAX; place++) {
        if (!walk->slow[place].entry.keyspace)
            continue;
        if (save_slice(walk, &walk->slow[place]))
            release_slow(walk, place);
        return;
    }
    /* The walk frees keyspaces that were flushed, so it waits for the live values in them. */
    if (live_values_remain(walk->shard))
        live_values_step(walk->shard);
    else
        walk_on(walk);
}

void snapshot_step(unsigned shard)
{
    struct walk *walk = &walks[shard];
    if (unlikely(walk->prepared_until_us) && clock_steady_us() > walk->prepared_until_us)
        unprepare(shard);
    if (snapshot_wants_step(shard))
        take_step(walk);
}

bool snapshot_holds_deleted(unsigned shard)
{
    return live_values_have_orphans(shard) || live_values_hold_keyspaces(shard) ||
           walks[shard].adopted_count > 0;
}

void snapshot_step_deleted(unsigned shard)
{
    if (live_values_have_orphans(shard))
        live_values_step(shard);
    else
        take_step(&walks[shard]);
}

bool snapshot_pins_records(unsigned shard)
{
    return walks[shard].slow_count > 0 || live_values_remain(shard);
}

bool snapshot_wants_step(unsigned shard)
{
    /* Clients and defragmentation wait for large values, so those do not wait for the sink. */
    return snapshot_pins_records(shard) || (unlikely(walks[shard].is_active) && chunks_have_room());
}

/* Writes to large keys that are in the order already would come right after this call. Holds those keys, and
 * returns false, if there are any; the next attempt then comes after such writes. */
static bool prepare(void)
{
    bool was_prepared = false, holds_any = false;
    for (unsigned shard = 0; shard < shard_count; shard++)
        was_prepared |= walks[shard].prepared_until_us != 0;
    for (unsigned shard = 0; !was_prepared && shard < shard_count; shard++) {
        for (unsigned place = 0; place < LARGE_KEYS_MAX; place++) {
            struct entry entry;
            if (!large_keys_find(shard, place, &entry))
                continue;
            large_keys_hold(shard, place, entry.hash);
            walks[shard].prepared_until_us = clock_steady_us() + PREPARED_US;
            holds_any = true;
        }
    }
    return !holds_any;
}

static void begin_walk(unsigned shard)
{
    struct walk *walk = &walks[shard];
    walk->shard = shard;
    walk->compress = config.rdbcompression;
    walk->savings = mem_alloc((size_t)database_count * sizeof *walk->savings);
    walk->saving_count = walk->done_count = 0;
    for (int db = 0; db < database_count; db++) {
        struct keyspace *keyspace = database_share(shard, db);
        if (keyspace_count(keyspace) == 0)
            continue;
        walk->savings[walk->saving_count] = (struct saving){keyspace, walk, keyspace_count(keyspace), db};
        keyspace->saving = &walk->savings[walk->saving_count++];
        keyspace->mark ^= ENTRY_MARK;
    }
    unprepare(shard);
    for (unsigned place = 0; place < LARGE_KEYS_MAX; place++) {
        struct slow_value value = {};
        if (large_keys_find(shard, place, &value.entry))
            keep_slow(walk, place, &value);
    }
    walk->is_active = true;
}

bool snapshot_begin(struct call *call, const struct snapshot_options *options)
{
    CHECK(call->flags & CALL_FROZEN);
    if (snapshot_is_running() || !prepare())
        return false;
    struct buffer head = {};
    snapshot_write_head(&head, options);
    chunks_open(&head, options->queue_limit_bytes, config.rdbchecksum);
    for (unsigned shard = 0; shard < shard_count; shard++)
        begin_walk(shard);
    homes_ring_all();
    return true;
}
