#include "storage/keyspace.h"

#include <stdatomic.h>

#include "storage/base/alloc.h"
#include "storage/base/clock.h"
#include "storage/value.h"

/* A page's note counts eighths of a second from a year before the process started, which lasts 16 years. */
enum { NOTE_SHIFT = 7 };
static int64_t note_epoch_ms;

[[gnu::constructor]] static void choose_note_epoch(void)
{
    note_epoch_ms = clock_unix_ms() - (int64_t)365 * 24 * 3600 * 1000;
}

/* Versions need only differ among the keyspaces that one group of commands can meet. */
static constexpr uint64_t VERSION_SPACING = 0x9e3779b97f4a7c15;
static _Atomic uint64_t keyspaces_made;

/* Passing over a page costs about this fraction of reading a record. */
enum { PAGES_PER_UNIT = 8 };

static uint32_t note_of(int64_t deadline_ms)
{
    if (deadline_ms <= note_epoch_ms)
        return 0;
    int64_t note = (deadline_ms - note_epoch_ms) >> NOTE_SHIFT;
    /* The last note is kept for pages without any deadline. */
    return note < UINT32_MAX ? (uint32_t)note : UINT32_MAX - (deadline_ms != NO_DEADLINE);
}

static void lower(uint32_t *note, uint32_t to)
{
    if (to < *note)
        *note = to;
}

struct keyspace *keyspace_new(void)
{
    struct keyspace *keyspace = mem_zalloc_lines(sizeof *keyspace);
    table_init(&keyspace->table, (struct table_layout){.prefix = ENTRY_HEADER_BYTES, .sized = true});
    keyspace->version = (atomic_fetch_add(&keyspaces_made, 1) + 1) * VERSION_SPACING;
    keyspace->earliest_note = UINT32_MAX;
    keyspace->sweep_note = UINT32_MAX;
    return keyspace;
}

static bool release_keyspace(void *box, [[maybe_unused]] unsigned form, size_t *budget)
{
    /* Looking at a record costs about this fraction of freeing a block. */
    const unsigned records_per_unit = 16;
    struct keyspace *keyspace = box;

    for (unsigned seen = 1; keyspace->released_id != UINT32_MAX; seen++) {
        if (*budget == 0)
            return false;
        struct record record = table_next(&keyspace->table, keyspace->released_id);
        keyspace->released_id = record.id ? record.id : UINT32_MAX;
        if (!record.id)
            break;
        struct entry entry;
        entry_open(&entry, record);
        *budget -= entry_is_boxed(&entry) || seen % records_per_unit == 0;
        entry_release_box(&entry);
    }
    if (!table_release(&keyspace->table, budget))
        return false;
    mem_free(keyspace);
    return true;
}

void keyspace_free_later(struct keyspace *keyspace)
{
    reclaim(release_keyspace, keyspace, 0);
}

void keyspace_free(struct keyspace *keyspace)
{
    keyspace_free_later(keyspace);
    while (reclaim_step())
        continue;
}

bool keyspace_find(struct keyspace *keyspace, struct slice key, uint64_t hash, struct entry *entry)
{
    struct record record = table_find(&keyspace->table, key, hash);
    entry->keyspace = keyspace;
    entry->hash = hash;
    if (!record.id)
        return false;
    entry_open(entry, record);
    return true;
}

void keyspace_spoil_guesses(struct keyspace *keyspace, struct record old)
{
    /* An exact slot can be refilled only with a record of the same size, for which a guess is still right. */
    const struct pool_page *page = pool_page_of(&keyspace->table.pool, old.id);
    if (likely(page->kind == SLOT_EXACT))
        old.data[0] = RECORD_VACATED;
    else
        keyspace->version++;
}

void keyspace_entry_at(struct keyspace *keyspace, struct record record, struct entry *entry)
{
    entry_open(entry, record);
    entry->keyspace = keyspace;
    entry->hash = keyed_hash(entry_key(entry));
}

void keyspace_add(struct keyspace *keyspace, struct slice key, uint64_t hash, enum value_type type,
                  size_t size, int64_t deadline_ms, struct entry *entry)
{
    bool expires = deadline_ms != NO_DEADLINE;
    struct record record =
        table_insert(&keyspace->table, key, hash, size + (expires ? sizeof deadline_ms : 0));
    uint32_t header = type | keyspace->mark | (expires ? ENTRY_EXPIRES : 0);
    memcpy(record.data, &header, sizeof header);

    *entry = (struct entry){record.data + record.size - size, size, record, keyspace, hash};
    if (expires) {
        memcpy(entry->payload - sizeof deadline_ms, &deadline_ms, sizeof deadline_ms);
        keyspace_count_deadline(keyspace, NO_DEADLINE, deadline_ms);
        keyspace_note_deadline(keyspace, record.id, deadline_ms);
    }
}

static void remove_record(struct entry *entry)
{
    keyspace_count_deadline(entry->keyspace, entry_deadline(entry), NO_DEADLINE);
    table_remove(&entry->keyspace->table, entry->record.id, entry->hash);
    keyspace_spoil_guesses(entry->keyspace, entry->record);
}

void keyspace_remove(struct entry *entry)
{
    entry_release_box(entry);
    remove_record(entry);
}

/* `to` has been shaped for the payload and deadline of `from`, whose box it takes over. */
static void move_value(struct entry *to, const struct entry *from)
{
    memcpy(to->payload, from->payload, from->size);
    to->record.data[0] = (char)((entry_flags(from) & ~ENTRY_MARK) | (entry_flags(to) & ENTRY_MARK));
    entry_set_access(to, entry_access(from));
}

void keyspace_detach(struct entry *entry)
{
    struct entry detached;
    entry_init_detached(&detached, entry_type(entry));
    entry_reset(&detached, entry_type(entry), entry->size, entry_deadline(entry));
    move_value(&detached, entry);
    remove_record(entry);
    *entry = detached;
}

static void take_over(struct entry *stored, struct entry *detached)
{
    move_value(stored, detached);
    entry_note_deadline(stored);
    mem_free(detached->record.data);
    *detached = *stored;
}

void keyspace_attach(struct keyspace *keyspace, struct slice key, uint64_t hash, struct entry *detached)
{
    struct entry stored;
    keyspace_add(keyspace, key, hash, entry_type(detached), detached->size, entry_deadline(detached),
                 &stored);
    take_over(&stored, detached);
}

void keyspace_overwrite(struct entry *old, struct entry *detached)
{
    entry_reset(old, entry_type(detached), detached->size, entry_deadline(detached));
    take_over(old, detached);
}

void keyspace_count_deadline(struct keyspace *keyspace, int64_t old_ms, int64_t new_ms)
{
    if (old_ms != NO_DEADLINE) {
        keyspace->expiring--;
        keyspace->deadline_sum -= old_ms;
    }
    if (new_ms != NO_DEADLINE) {
        keyspace->expiring++;
        keyspace->deadline_sum += new_ms;
    }
}

void keyspace_lower_note(struct keyspace *keyspace, record_id id, uint32_t note)
{
    lower(&pool_page_of(&keyspace->table.pool, id)->note, note);
    lower(&keyspace->earliest_note, note);
    lower(&keyspace->sweep_note, note);
}

void keyspace_note_deadline(struct keyspace *keyspace, record_id id, int64_t deadline_ms)
{
    keyspace_lower_note(keyspace, id, note_of(deadline_ms));
}

/* Rebuilds the page's note from its records. Returns how many it read. */
static size_t sweep_page(struct keyspace *keyspace, uint32_t page, int64_t now_ms,
                         void (*due)(void *context, struct entry *entry), void *context)
{
    keyspace->table.pool.pages[page].note = UINT32_MAX;
    size_t count = 0;
    struct record record = {.id = (page << POOL_SLOT_BITS) - 1};
    while ((record = table_next(&keyspace->table, record.id)).id >> POOL_SLOT_BITS == page) {
        count++;
        struct entry entry;
        entry_open(&entry, record);
        int64_t deadline_ms = entry_next_deadline(&entry);
        if (deadline_ms < now_ms) {
            keyspace_entry_at(keyspace, record, &entry);
            due(context, &entry);
        } else {
            keyspace_note_deadline(keyspace, record.id, deadline_ms);
        }
    }
    return count;
}

bool keyspace_sweep(struct keyspace *keyspace, int64_t now_ms, size_t *budget,
                    void (*due)(void *context, struct entry *entry), void *context)
{
    const struct pool *pool = &keyspace->table.pool;
    uint32_t now_note = note_of(now_ms);
    if (keyspace->earliest_note > now_note)
        return true;

    for (; keyspace->sweep_page < pool->page_count; keyspace->sweep_page++) {
        if (*budget == 0)
            return false;
        const struct pool_page *page = &pool->pages[keyspace->sweep_page];
        size_t cost = keyspace->sweep_page % PAGES_PER_UNIT == 0;
        if (page->slots && page->note <= now_note)
            cost += sweep_page(keyspace, keyspace->sweep_page, now_ms, due, context);
        else if (page->slots)
            lower(&keyspace->sweep_note, page->note);
        *budget -= cost < *budget ? cost : *budget;
    }
    keyspace->earliest_note = keyspace->sweep_note;
    keyspace->sweep_note = UINT32_MAX;
    keyspace->sweep_page = 0;
    return true;
}

void keyspace_visit_expiring(struct keyspace *keyspace, size_t wanted, size_t budget,
                             void (*visit)(void *context, struct record), void *context)
{
    struct pool *pool = &keyspace->table.pool;
    size_t met = 0, cost = 0;
    for (uint32_t left = pool->page_count; left > 0 && met < wanted && cost < budget; left--) {
        uint32_t page = keyspace->expiring_page + 1 < pool->page_count ? keyspace->expiring_page + 1 : 1;
        keyspace->expiring_page = page;
        cost += left % PAGES_PER_UNIT == 0;
        if (!pool->pages[page].slots || pool->pages[page].note == UINT32_MAX)
            continue;

        /* Rebuilding the note spares later searches a page whose expiring keys have gone. */
        uint32_t note = UINT32_MAX;
        struct record record = {.id = (page << POOL_SLOT_BITS) - 1};
        for (; (record = pool_next(pool, record.id)).id >> POOL_SLOT_BITS == page; cost++) {
            struct entry entry;
            entry_open(&entry, record);
            lower(&note, note_of(entry_next_deadline(&entry)));
            if (entry_deadline(&entry) != NO_DEADLINE) {
                visit(context, record);
                met++;
            }
        }
        pool->pages[page].note = note;
    }
}

static void carry_note(void *context, struct record, struct record to)
{
    struct entry entry = {.keyspace = context};
    entry_open(&entry, to);
    entry_note_deadline(&entry);
}

bool keyspace_defragment(struct keyspace *keyspace, struct defrag *defrag,
                         struct keyspace_defrag_cursor *cursor)
{
    keyspace->version++;
    if (!table_defragment(&keyspace->table, defrag, &cursor->table, carry_note, keyspace))
        return false;
    for (struct record record; (record = table_next(&keyspace->table, cursor->done_id)).id;) {
        if (defrag->budget == 0)
            return false;
        struct entry entry = {.keyspace = keyspace};
        entry_open(&entry, record);
        const struct value_ops *ops = value_ops[entry_type(&entry)];
        if (entry_is_boxed(&entry) && ops->defragment && !ops->defragment(&entry, defrag, &cursor->value))
            return false;
        defrag_spend(defrag, 1);
        cursor->done_id = record.id;
        cursor->value = (struct defrag_cursor){};
    }
    *cursor = (struct keyspace_defrag_cursor){};
    return true;
}
