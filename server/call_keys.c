/* Finding, adding and removing keys for a call. */
#include "server/args.h"
#include "server/call_notify.h"
#include "server/expiry.h"
#include "server/memory/access.h"
#include "server/persistence/large_keys.h"
#include "server/persistence/live_values.h"
#include "server/persistence/snapshot_walk.h"
#include "server/pipeline/prefetch.h"
#include "server/share.h"
#include "server/stats.h"

static bool is_same_argument(const struct routed_key *routed, struct slice key)
{
    return routed->data == key.data && routed->len == key.len;
}

[[gnu::noinline]] static struct share *locate_anew(struct call *call, struct slice key, uint64_t *hash)
{
    struct routed_key routed = route_key(key);
    CHECK(call->held & shard_bit(routed.shard));
    *hash = routed.hash;
    return share_at(routed.shard, call->db);
}

[[gnu::always_inline]] inline struct share *call_locate(struct call *call, struct slice key, uint64_t *hash)
{
    if (call->next_key != call->keys_end && is_same_argument(call->next_key, key)) {
        if (unlikely(call->next_key == call->fetched_keys_end))
            call->fetched_keys_end +=
                prefetch_keys(call->next_key, (size_t)(call->keys_end - call->next_key), call->db);
        call->last_key = call->next_key++;
    } else if (!call->last_key || !is_same_argument(call->last_key, key)) {
        return locate_anew(call, key, hash);
    }
    *hash = call->last_key->hash;
    return share_at(call->last_key->shard, call->db);
}

/* The usual case: the command asks for its next key, whose record prefetching has found. */
[[gnu::always_inline]] static inline bool find_guessed(struct call *call, struct slice key,
                                                       struct entry *entry)
{
    struct routed_key *routed = call->next_key;
    if (routed == call->fetched_keys_end || !is_same_argument(routed, key) ||
        !keyspace_confirm(share_at(routed->shard, call->db)->keyspace, key, routed->hash, &routed->guess,
                          entry))
        return false;
    call->last_key = routed;
    call->next_key = routed + 1;
    return true;
}

[[gnu::flatten, gnu::noinline]] static bool find_by_hash(struct call *call, struct slice key,
                                                         struct entry *entry)
{
    uint64_t hash;
    struct share *share = call_locate(call, key, &hash);
    return keyspace_find(share->keyspace, key, hash, entry);
}

[[gnu::flatten]] bool call_peek(struct call *call, struct slice key, struct entry *entry)
{
    if (!likely(find_guessed(call, key, entry)) && !find_by_hash(call, key, entry))
        return false;
    if (likely(entry_deadline(entry) >= call->now_ms) || call->flags & CALL_REPLAYED)
        return true;
    expiry_remove(call, key, entry);
    return false;
}

bool call_inspect_quietly(struct call *call, struct slice key, struct entry *entry)
{
    if (call_peek(call, key, entry)) {
        counters.keyspace_hits++;
        return true;
    }
    counters.keyspace_misses++;
    return false;
}

bool call_inspect(struct call *call, struct slice key, struct entry *entry)
{
    if (call_inspect_quietly(call, key, entry))
        return true;
    call_notify(call, key, EVENT_KEY_MISS, "keymiss");
    return false;
}

[[gnu::flatten]] bool call_read(struct call *call, struct slice key, struct entry *entry)
{
    if (!call_inspect(call, key, entry))
        return false;
    if (likely(!(call->flags & CALL_NO_TOUCH)))
        access_count(entry, call->now_ms);
    return true;
}

[[gnu::flatten]] bool call_write(struct call *call, struct slice key, struct entry *entry)
{
    if (!call_peek(call, key, entry))
        return false;
    snapshot_before_change(entry);
    large_keys_sample(call, entry);
    if (likely(!(call->flags & CALL_NO_TOUCH)))
        access_count(entry, call->now_ms);
    return true;
}

static enum key_state check_type(struct call *call, const struct entry *entry, enum value_type type)
{
    if (likely(entry_type(entry) == type))
        return KEY_FOUND;
    reply_error(call->reply, ERR_WRONG_TYPE);
    return KEY_WRONG_TYPE;
}

enum key_state call_read_as(struct call *call, struct slice key, enum value_type type, struct entry *entry)
{
    return call_read(call, key, entry) ? check_type(call, entry, type) : KEY_MISSING;
}

enum key_state call_write_as(struct call *call, struct slice key, enum value_type type, struct entry *entry)
{
    return call_write(call, key, entry) ? check_type(call, entry, type) : KEY_MISSING;
}

/* The handle has the keyspace and hash that a failed lookup left in it. */
static void add_key(struct call *call, struct slice key, enum value_type type, size_t size,
                    int64_t deadline_ms, struct entry *entry)
{
    keyspace_add(entry->keyspace, key, entry->hash, type, size, deadline_ms, entry);
    access_start(entry, call->now_ms);
    call_notify(call, key, EVENT_NEW, "new");
}

bool call_write_or_create(struct call *call, struct slice key, enum value_type type, struct entry *entry)
{
    enum key_state state = call_write_as(call, key, type, entry);
    if (state == KEY_MISSING)
        add_key(call, key, type, 0, NO_DEADLINE, entry);
    return state != KEY_WRONG_TYPE;
}

void call_create(struct call *call, struct slice key, enum value_type type, struct entry *entry)
{
    entry->keyspace = call_locate(call, key, &entry->hash)->keyspace;
    add_key(call, key, type, 0, NO_DEADLINE, entry);
}

static void notify_overwrite(struct call *call, struct slice key, enum value_type old_type,
                             enum value_type type)
{
    call_notify(call, key, EVENT_OVERWRITTEN, "overwritten");
    if (old_type != type)
        call_notify(call, key, EVENT_TYPE_CHANGED, "type_changed");
}

void call_replace(struct call *call, struct slice key, bool found, enum value_type type, size_t size,
                  int64_t deadline_ms, struct entry *entry)
{
    if (!found) {
        add_key(call, key, type, size, deadline_ms, entry);
        return;
    }
    notify_overwrite(call, key, entry_type(entry), type);
    entry_reset(entry, type, size, deadline_ms);
}

void call_store(struct call *call, struct slice key, struct entry *detached)
{
    struct entry old;
    if (call_write(call, key, &old)) {
        notify_overwrite(call, key, entry_type(&old), entry_type(detached));
        entry_set_access(detached, entry_access(&old));
        keyspace_overwrite(&old, detached);
    } else {
        call_notify(call, key, EVENT_NEW, "new");
        keyspace_attach(old.keyspace, key, old.hash, detached);
    }
    live_values_follow(detached);
    access_inherit(detached, call->now_ms);
}

void call_delete(struct call *, struct entry *entry)
{
    snapshot_before_change(entry);
    keyspace_remove(entry);
}

void call_detach(struct call *, struct entry *entry)
{
    snapshot_before_change(entry);
    keyspace_detach(entry);
}

void call_delete_and_report(struct call *call, struct slice key, struct entry *entry)
{
    call_delete(call, entry);
    call_changed(call, key, EVENT_GENERIC, "del");
}

void call_delete_emptied(struct call *call, struct slice key, struct entry *entry)
{
    call_delete(call, entry);
    call_changed_many(call, key, EVENT_GENERIC, "del", 0);
}

void call_store_result(struct call *call, struct slice key, struct entry *result, bool empty,
                       enum event_class class, const char *event)
{
    if (!empty) {
        call_store(call, key, result);
        call_changed(call, key, class, event);
        return;
    }
    entry_discard(result);
    struct entry old;
    if (call_write(call, key, &old))
        call_delete_and_report(call, key, &old);
}
