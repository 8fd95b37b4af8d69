#include "server/watch.h"

/* One watcher on one key. */
struct watch {
    struct watcher *watcher;
    struct watch *next_of_watcher;
    struct watch *previous_on_key;
    struct watch *next_on_key;
    struct share *share;
    struct slice key; /* The map's own copy. */
    int db;
};

/* Such a watch would be in both the watcher's list and the key's, so the shorter of them decides. */
static bool is_watching(const struct watcher *watcher, const struct watch *first_on_key)
{
    const struct watch *own = watcher->first;
    for (const struct watch *other = first_on_key; other && own; other = other->next_on_key) {
        if (other->watcher == watcher || own->key.data == first_on_key->key.data)
            return true;
        own = own->next_of_watcher;
    }
    return false;
}

void watch_add(struct call *call, struct watcher **watcher, struct slice key)
{
    /* A key that has expired already goes now, so that its removal does not count as a change. */
    struct entry entry;
    call_peek(call, key, &entry);

    if (!*watcher)
        *watcher = mem_zalloc(sizeof **watcher);
    unsigned shard = route_key(key).shard;
    struct share *share = share_at(shard, call->db);
    struct watch *first = map_get(&share->watched, key);
    if (is_watching(*watcher, first))
        return;

    struct watch *watch = mem_alloc(sizeof *watch);
    *watch = (struct watch){*watcher, (*watcher)->first, nullptr, first, share, .db = call->db};
    watch->key = map_put(&share->watched, key, watch);
    if (first)
        first->previous_on_key = watch;
    (*watcher)->first = watch;
    (*watcher)->key_count++;
    (*watcher)->shards |= shard_bit(shard);
}

static bool is_broken(const struct watcher *watcher)
{
    return atomic_load_explicit(&watcher->broken, memory_order_relaxed);
}

bool watch_is_intact(struct call *call, const struct watcher *watcher)
{
    /* Looking at a key that has expired since removes it, which is a change. */
    int db = call->db;
    for (const struct watch *watch = watcher->first; watch && !is_broken(watcher);
         watch = watch->next_of_watcher) {
        struct entry entry;
        call->db = watch->db;
        call_peek(call, watch->key, &entry);
    }
    call->db = db;
    return !is_broken(watcher);
}

static void unlink_watch(struct watch *watch)
{
    if (watch->next_on_key)
        watch->next_on_key->previous_on_key = watch->previous_on_key;
    if (watch->previous_on_key)
        watch->previous_on_key->next_on_key = watch->next_on_key;
    else if (watch->next_on_key)
        map_put(&watch->share->watched, watch->key, watch->next_on_key);
    else
        map_remove(&watch->share->watched, watch->key);
}

void watch_free(struct watcher *watcher)
{
    while (watcher->first) {
        struct watch *watch = watcher->first;
        watcher->first = watch->next_of_watcher;
        unlink_watch(watch);
        mem_free(watch);
    }
    mem_free(watcher);
}

static void break_watches(struct watch *first)
{
    for (struct watch *watch = first; watch; watch = watch->next_on_key)
        atomic_store_explicit(&watch->watcher->broken, true, memory_order_relaxed);
}

void watch_key_changed(struct share *share, struct slice key)
{
    break_watches(map_get(&share->watched, key));
}

void watch_keyspace_replaced(struct share *share, struct keyspace *incoming, int64_t now_ms)
{
    for (struct map_item item = {}; map_next(&share->watched, &item);) {
        uint64_t hash = keyed_hash(item.name);
        struct entry entry;
        /* A key that leaves was alive when it was watched, so it has changed even if it has expired. */
        if (keyspace_find(share->keyspace, item.name, hash, &entry) ||
            (keyspace_find(incoming, item.name, hash, &entry) && entry_deadline(&entry) >= now_ms))
            break_watches(item.value);
    }
}
