#include "storage/entry.h"

#include "storage/base/alloc.h"
#include "storage/keyspace.h"
#include "storage/value.h"

static void set_flags(struct entry *entry, unsigned flags)
{
    entry->record.data[0] = (char)flags;
}

static size_t payload_offset(const struct entry *entry)
{
    return (size_t)(entry->payload - entry->record.data);
}

static size_t key_end_offset(const struct entry *entry)
{
    return payload_offset(entry) - (entry_flags(entry) & ENTRY_EXPIRES ? sizeof(int64_t) : 0);
}

/* The record keeps its first `kept` bytes as far as they fit, and the payload is then at `offset`. */
static void reshape(struct entry *entry, size_t offset, size_t payload_size, size_t kept)
{
    size_t size = offset + payload_size;
    if (size != entry->record.size) {
        if (entry->keyspace) {
            struct record old = entry->record;
            entry->record = table_resize(&entry->keyspace->table, entry->record, entry->hash, size, kept);
            keyspace_spoil_guesses(entry->keyspace, old);
        } else {
            CHECK(size <= UINT32_MAX);
            entry->record = (struct record){mem_realloc(entry->record.data, size), (uint32_t)size, 0};
        }
    }
    entry->payload = entry->record.data + offset;
    entry->size = payload_size;
}

/* The room for the deadline must be there already. */
static void write_deadline(struct entry *entry, int64_t old_ms, int64_t new_ms)
{
    if (new_ms == NO_DEADLINE) {
        set_flags(entry, entry_flags(entry) & ~ENTRY_EXPIRES);
    } else {
        set_flags(entry, entry_flags(entry) | ENTRY_EXPIRES);
        memcpy(entry->payload - sizeof new_ms, &new_ms, sizeof new_ms);
    }
    if (entry->keyspace)
        keyspace_count_deadline(entry->keyspace, old_ms, new_ms);
}

void entry_init_detached(struct entry *entry, enum value_type type)
{
    /* The header, then the length of an empty key. */
    struct record record = {.size = ENTRY_HEADER_BYTES + 1};
    record.data = mem_zalloc(record.size);
    record.data[0] = (char)type;
    *entry = (struct entry){};
    entry_open(entry, record);
}

void entry_release_box(struct entry *entry)
{
    if (!entry_is_boxed(entry))
        return;
    value_release(entry_type(entry), entry_box(entry), entry_form(entry));
    set_flags(entry, entry_flags(entry) & ~ENTRY_BOXED);
}

void entry_discard(struct entry *detached)
{
    entry_release_box(detached);
    mem_free(detached->record.data);
}

void entry_init_copy(struct entry *detached, const struct entry *from)
{
    entry_init_detached(detached, entry_type(from));
    memcpy(entry_reset(detached, entry_type(from), from->size, entry_deadline(from)), from->payload,
           from->size);
    entry_set_form(detached, entry_form(from));
    if (entry_is_boxed(from))
        entry_set_box(detached, value_ops[entry_type(from)]->copy(entry_box(from), entry_form(from)));
}

/* The payload may be half written, so a record that moves inherits the note of the page it left, rather than
 * asking the value's type. */
static void resize_payload(struct entry *entry, size_t offset, size_t size)
{
    struct keyspace *keyspace = entry->keyspace;
    uint32_t note = keyspace ? pool_page_of(&keyspace->table.pool, entry->record.id)->note : UINT32_MAX;
    bool may_expire_inside = value_ops[entry_type(entry)]->next_deadline;
    reshape(entry, offset, size, entry->record.size);
    if (note != UINT32_MAX && (entry_flags(entry) & ENTRY_EXPIRES || may_expire_inside))
        keyspace_lower_note(keyspace, entry->record.id, note);
}

char *entry_resize(struct entry *entry, size_t size)
{
    if (size != entry->size) {
        set_flags(entry, entry_flags(entry) & ~ENTRY_BOXED);
        resize_payload(entry, payload_offset(entry), size);
    }
    return entry->payload;
}

char *entry_splice(struct entry *entry, size_t offset, size_t removed, size_t added)
{
    size_t after = entry->size - offset - removed;
    if (added > removed)
        entry_resize(entry, offset + added + after);
    if (added != removed && after > 0)
        memmove(entry->payload + offset + added, entry->payload + offset + removed, after);
    if (added < removed)
        entry_resize(entry, offset + added + after);
    return entry->payload + offset;
}

void entry_set_box(struct entry *entry, void *box)
{
    address_write(entry_resize(entry, ENTRY_BOX_BYTES), box);
    set_flags(entry, entry_flags(entry) | ENTRY_BOXED);
}

void *entry_relocate_box(struct entry *entry, struct defrag *defrag)
{
    entry_set_box(entry, defrag_relocate(defrag, entry_box(entry)));
    return entry_box(entry);
}

char *entry_reset(struct entry *entry, enum value_type type, size_t size, int64_t deadline_ms)
{
    entry_release_box(entry);
    int64_t old_ms = entry_deadline(entry);
    size_t key_end = key_end_offset(entry);
    reshape(entry, key_end + (deadline_ms == NO_DEADLINE ? 0 : sizeof deadline_ms), size, key_end);
    set_flags(entry, (entry_flags(entry) & ENTRY_MARK) | type);
    if (old_ms != NO_DEADLINE || deadline_ms != NO_DEADLINE) {
        write_deadline(entry, old_ms, deadline_ms);
        if (entry->keyspace)
            keyspace_note_deadline(entry->keyspace, entry->record.id, deadline_ms);
    }
    return entry->payload;
}

void entry_set_deadline(struct entry *entry, int64_t deadline_ms)
{
    int64_t old_ms = entry_deadline(entry);
    size_t key_end = key_end_offset(entry);
    size_t size = entry->size;
    if (old_ms == NO_DEADLINE && deadline_ms != NO_DEADLINE) {
        reshape(entry, key_end + sizeof deadline_ms, size, key_end + size);
        memmove(entry->payload, entry->record.data + key_end, size);
    } else if (old_ms != NO_DEADLINE && deadline_ms == NO_DEADLINE) {
        memmove(entry->record.data + key_end, entry->payload, size);
        reshape(entry, key_end, size, key_end + size);
    }
    write_deadline(entry, old_ms, deadline_ms);
    entry_note_deadline(entry);
}

int64_t entry_next_deadline(const struct entry *entry)
{
    int64_t own_ms = entry_deadline(entry);
    const struct value_ops *ops = value_ops[entry_type(entry)];
    int64_t inner_ms = ops->next_deadline ? ops->next_deadline(entry) : NO_DEADLINE;
    return own_ms < inner_ms ? own_ms : inner_ms;
}

void entry_note_deadline(const struct entry *entry)
{
    if (entry->keyspace)
        keyspace_note_deadline(entry->keyspace, entry->record.id, entry_next_deadline(entry));
}

size_t entry_bytes(const struct entry *entry)
{
    /* A record's share of its table's buckets, at an average load. */
    const size_t index_bytes = 7;
    size_t bytes = index_bytes + entry->record.size;
    if (entry_is_boxed(entry))
        bytes += value_ops[entry_type(entry)]->bytes(entry_box(entry), entry_form(entry));
    return bytes;
}
