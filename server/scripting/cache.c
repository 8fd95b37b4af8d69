#include "server/scripting/cache.h"

#include <pthread.h>

#include "server/scripting/flags.h"
#include "server/stats.h"
#include "storage/base/alloc.h"
#include "storage/map.h"

enum { UNPINNED_MAX = 500, ANSWERS_REMEMBERED = 64 };

static struct {
    pthread_mutex_t lock; /* Held to change the two maps, and by parsers to read them. */
    struct map by_sha;
    struct map by_body_hash; /* Spares EVAL the SHA-1. */

    struct script *unpinned[UNPINNED_MAX];
    size_t unpinned_count;
    uint64_t clock; /* Advances with each addition, so uses between two additions count as simultaneous. */
    size_t bytes;

    /* Advances with each removal. Relaxed: a parser that sees it late is as good as one that ran earlier. */
    atomic_uint_fast64_t generation;
} cache = {.lock = PTHREAD_MUTEX_INITIALIZER, .generation = 1};

static struct slice as_name(const uint64_t *hash)
{
    return (struct slice){(const char *)hash, sizeof *hash};
}

static struct script *find_by_body(struct slice body)
{
    uint64_t hash = keyed_hash(body);
    struct script *script = map_get(&cache.by_body_hash, as_name(&hash));
    if (likely(!script || slice_equal(script->body, body)))
        return script;
    struct sha1 sha = sha1_of(body);
    return map_get(&cache.by_sha, sha1_slice(&sha));
}

struct script *cache_find(enum script_naming naming, struct slice name)
{
    if (naming == BY_BODY)
        return find_by_body(name);
    struct script *script = map_get(&cache.by_sha, name);
    struct sha1 lower_case;
    if (likely(script) || !sha1_from_name(name, &lower_case))
        return script;
    return map_get(&cache.by_sha, sha1_slice(&lower_case));
}

void cache_note_use(struct script *script)
{
    /* Writing only a change keeps the cache line shared between threads. */
    if (atomic_load_explicit(&script->last_used, memory_order_relaxed) != cache.clock)
        atomic_store_explicit(&script->last_used, cache.clock, memory_order_relaxed);
}

static void remove_script(struct script *script)
{
    pthread_mutex_lock(&cache.lock);
    map_remove(&cache.by_sha, sha1_slice(&script->sha));
    if (map_get(&cache.by_body_hash, as_name(&script->body_hash)) == script)
        map_remove(&cache.by_body_hash, as_name(&script->body_hash));
    atomic_fetch_add_explicit(&cache.generation, 1, memory_order_relaxed);
    pthread_mutex_unlock(&cache.lock);

    cache.bytes -= mem_size(script);
    script_free(script);
}

static struct script *take_unpinned(size_t index)
{
    struct script *script = cache.unpinned[index];
    cache.unpinned[index] = cache.unpinned[--cache.unpinned_count];
    return script;
}

static void evict_least_recently_used(void)
{
    size_t oldest = 0;
    for (size_t i = 1; i < cache.unpinned_count; i++) {
        if (cache.unpinned[i]->last_used < cache.unpinned[oldest]->last_used)
            oldest = i;
    }
    remove_script(take_unpinned(oldest));
    counters.evicted_scripts++;
}

void cache_add(struct script *script, bool pinned)
{
    if (!pinned) {
        if (cache.unpinned_count == UNPINNED_MAX)
            evict_least_recently_used();
        cache.unpinned[cache.unpinned_count++] = script;
    }
    script->is_pinned = pinned;
    script->last_used = cache.clock + 1;
    cache.clock += 2;
    script->body_hash = keyed_hash(script->body);
    cache.bytes += mem_size(script);

    pthread_mutex_lock(&cache.lock);
    map_put(&cache.by_sha, sha1_slice(&script->sha), script);
    map_put(&cache.by_body_hash, as_name(&script->body_hash), script);
    pthread_mutex_unlock(&cache.lock);
}

void cache_pin(struct script *script)
{
    for (size_t i = 0; !script->is_pinned; i++) {
        if (cache.unpinned[i] == script)
            take_unpinned(i)->is_pinned = true;
    }
}

void cache_flush(void)
{
    for (struct map_item item = {}; map_next(&cache.by_sha, &item);)
        remove_script(item.value);
    cache.unpinned_count = 0;
    script_states_close();
}

size_t cache_count(void)
{
    return map_count(&cache.by_sha);
}

size_t cache_bytes(void)
{
    return cache.bytes;
}

/* Each parser remembers its latest answers, so that it rarely takes the lock. They are told apart by a keyed
 * hash alone: a collision would cost one command an error from call_covers(), and cannot be arranged. */
struct script_summary cache_summary(enum script_naming naming, struct slice name)
{
    static thread_local struct answer {
        uint64_t hash;
        uint64_t generation;
        struct script_summary summary;
    } answers[ANSWERS_REMEMBERED];

    uint64_t hash = keyed_hash(name) + naming;
    uint64_t generation = atomic_load_explicit(&cache.generation, memory_order_relaxed);
    struct answer *answer = &answers[hash % ANSWERS_REMEMBERED];
    if (likely(answer->hash == hash && answer->generation == generation))
        return answer->summary;

    pthread_mutex_lock(&cache.lock);
    const struct script *script = cache_find(naming, name);
    if (script)
        *answer = (struct answer){hash, generation, {script->flags, script->proof.uses_only_declared_keys}};
    pthread_mutex_unlock(&cache.lock);
    if (script)
        return answer->summary;
    return (struct script_summary){naming == BY_BODY ? script_flags_of(name) : SCRIPT_UNDECLARED};
}
