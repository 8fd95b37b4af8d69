/* One shard's share of one database. It stores deadlines but does not enforce them: the caller decides what
 * has expired. One thread at a time may use a keyspace. `hash` is always keyed_hash(key). */
#pragma once

#include "storage/entry.h"
#include "storage/table.h"

struct keyspace {
    struct table table;
    /* Guesses hold while this stays the same. It is never the same for two keyspaces. */
    uint64_t version;
    /* For snapshots: the ENTRY_MARK of new entries, and, while some have the other, the snapshot's note. */
    uint8_t mark;
    void *saving;
    size_t expiring;        /* Keys with a deadline. */
    __int128 deadline_sum;  /* Of those, for INFO's average. */
    uint32_t earliest_note; /* No page's note is earlier. */
    uint32_t sweep_note;    /* The same for the pages that the current sweep has passed. */
    uint32_t sweep_page;
    uint32_t expiring_page; /* Where keyspace_visit_expiring() goes on. */
    record_id released_id;  /* How far freeing its values has come. */
};

struct keyspace *keyspace_new(void);

/* Frees the keyspace and its values: in slices, through reclaim(), or at once. */
void keyspace_free_later(struct keyspace *keyspace);
void keyspace_free(struct keyspace *keyspace);

bool keyspace_find(struct keyspace *keyspace, struct slice key, uint64_t hash, struct entry *entry);

/* A record that prefetching found for a key's hash. It saves the lookup if nothing has moved since. */
struct keyspace_guess {
    struct record record;
    uint64_t version; /* Zero for no guess. */
};

/* Stands where the flags of a record were. No value has its type. */
constexpr char RECORD_VACATED = ENTRY_TYPE_MASK;
static_assert((int)TYPE_COUNT <= (int)ENTRY_TYPE_MASK, "one type number must stay free");

/* Opens the guessed record if it is the key's. False says nothing about whether the key exists. */
[[gnu::always_inline]] static inline bool keyspace_confirm(struct keyspace *keyspace, struct slice key,
                                                           uint64_t hash, const struct keyspace_guess *guess,
                                                           struct entry *entry)
{
    if (guess->version != keyspace->version || guess->record.data[0] == RECORD_VACATED)
        return false;
    struct entry found = {.keyspace = keyspace, .hash = hash};
    entry_open(&found, guess->record);
    if (!slice_equal(entry_key(&found), key))
        return false;
    *entry = found;
    return true;
}

/* Call right after a record has been removed or resized, with what it was before. */
void keyspace_spoil_guesses(struct keyspace *keyspace, struct record old);

/* Adds an absent key, in form 0, with `size` unset bytes of payload. */
void keyspace_add(struct keyspace *keyspace, struct slice key, uint64_t hash, enum value_type type,
                  size_t size, int64_t deadline_ms, struct entry *entry);

/* Frees the value too. */
void keyspace_remove(struct entry *entry);

/* Removes the key, and turns the handle into a detached entry with its value, deadline and access bits. */
void keyspace_detach(struct entry *entry);

/* The reverse, under an absent key: the handle then refers to the stored entry. */
void keyspace_attach(struct keyspace *keyspace, struct slice key, uint64_t hash, struct entry *detached);

/* The same in place of an entry, whose value is freed. */
void keyspace_overwrite(struct entry *old, struct entry *detached);

/* Makes a handle on a record that came from table_next(), table_scan() or table_random(). */
void keyspace_entry_at(struct keyspace *keyspace, struct record record, struct entry *entry);

/* Background expiry needs no index, because each page of records notes its earliest deadline. This visits
 * the entries that have a deadline before `now_ms`, their own or one inside the value, and `due` may change
 * or remove them, calling entry_note_deadline() for one that stays. Each record read costs a unit of *budget.
 * Returns false if the budget ran out first. */
bool keyspace_sweep(struct keyspace *keyspace, int64_t now_ms, size_t *budget,
                    void (*due)(void *context, struct entry *entry), void *context);

/* Visits keys that have a deadline, page by page from where the last call stopped, until it has met `wanted`,
 * spent `budget` as a sweep would, or come full circle. `visit` must not change the keyspace. */
void keyspace_visit_expiring(struct keyspace *keyspace, size_t wanted, size_t budget,
                             void (*visit)(void *context, struct record), void *context);

struct keyspace_defrag_cursor {
    struct defrag_cursor table;
    record_id done_id; /* The values are done up to this one. */
    struct defrag_cursor value;
};

/* Defragments the table and then the boxed values. Returns true, with the cursor zeroed, at the end. */
bool keyspace_defragment(struct keyspace *keyspace, struct defrag *defrag,
                         struct keyspace_defrag_cursor *cursor);

/* For entry.c: keep the totals, and the page's note, up with an entry's deadlines. */
void keyspace_count_deadline(struct keyspace *keyspace, int64_t old_ms, int64_t new_ms);
void keyspace_note_deadline(struct keyspace *keyspace, record_id id, int64_t deadline_ms);
void keyspace_lower_note(struct keyspace *keyspace, record_id id, uint32_t note);

static inline size_t keyspace_count(const struct keyspace *keyspace)
{
    return table_count(&keyspace->table);
}
