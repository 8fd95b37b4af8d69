#include "server/memory/client_eviction.h"

#include <inttypes.h>
#include <stdlib.h>

#include "server/admin/clients.h"
#include "server/config/setting.h"
#include "server/stats.h"
#include "storage/base/log.h"

/* A lower limit would close the very client that tries to raise it. */
enum { LIMIT_BYTES_MIN = 128 * 1024 };

/* Relaxed: these only prompt the chore, which counts again for itself. */
static atomic_size_t total_bytes;
static atomic_bool total_is_unknown;

struct candidates {
    struct client **items;
    size_t count;
    size_t capacity;
};

/* A negative setting is a percentage of maxmemory. */
static size_t limit_bytes(void)
{
    int64_t setting = config.maxmemory_clients;
    int64_t bytes = setting < 0 ? config.maxmemory / 100 * -setting : setting;
    if (setting == 0 || (setting < 0 && config.maxmemory == 0))
        return SIZE_MAX;
    return bytes > LIMIT_BYTES_MIN ? (size_t)bytes : LIMIT_BYTES_MIN;
}

static bool is_over_limit(void)
{
    return atomic_load_explicit(&total_bytes, memory_order_relaxed) > limit_bytes();
}

void client_eviction_recount(struct client *client)
{
    bool is_exempt = client->killed || client->no_evict || client_class(client) == CLIENT_CLASS_REPLICA;
    size_t bytes = is_exempt ? 0 : client_bytes(client);
    if (bytes != client->evictable_bytes)
        atomic_fetch_add_explicit(&total_bytes, bytes - client->evictable_bytes, memory_order_relaxed);
    client->evictable_bytes = bytes;
}

static bool add_candidate(void *context, struct client *client)
{
    struct candidates *candidates = context;
    client->evictable_bytes = 0;
    client_eviction_recount(client);
    if (client->evictable_bytes) {
        ARRAY_RESERVE(candidates->items, candidates->capacity, candidates->count + 1);
        candidates->items[candidates->count++] = client;
    }
    return true;
}

static int largest_first(const void *left, const void *right)
{
    size_t left_bytes = (*(struct client *const *)left)->evictable_bytes;
    size_t right_bytes = (*(struct client *const *)right)->evictable_bytes;
    return (left_bytes < right_bytes) - (left_bytes > right_bytes);
}

static void run_client_eviction(struct call *call)
{
    (void)call;
    struct candidates candidates = {0};
    atomic_store_explicit(&total_is_unknown, false, memory_order_relaxed);
    atomic_store_explicit(&total_bytes, 0, memory_order_relaxed);
    clients_visit(add_candidate, &candidates);
    if (candidates.count > 0)
        qsort(candidates.items, candidates.count, sizeof(struct client *), largest_first);

    for (size_t i = 0; i < candidates.count && is_over_limit(); i++) {
        struct client *client = candidates.items[i];
        log_write(LOG_NOTICE, "Evicting client id=%" PRIu64 " tot-mem=%zu: clients passed maxmemory-clients",
                  client->id, client->evictable_bytes);
        counters.evicted_clients++;
        client_kill(client);
    }
    mem_free(candidates.items);
}

bool client_eviction_add_chore(struct batch *batch)
{
    static const struct command chore = {"client-eviction", run_client_eviction};
    if (likely(!config.maxmemory_clients) ||
        !(is_over_limit() || atomic_load_explicit(&total_is_unknown, memory_order_relaxed)))
        return false;
    batch_add_chore(batch, &chore, NULL, shard_set_all(shard_count))->flags |= TASK_FREEZES;
    return true;
}

const char *client_eviction_parse(struct slice text)
{
    int64_t value;
    bool is_percentage = text.len > 1 && text.data[text.len - 1] == '%';
    bool is_number = is_percentage ? int_parse((struct slice){text.data, text.len - 1}, &value)
                                   : bytes_parse(text, &value);
    if (!is_number || value < 0)
        return "argument must be a memory or percent value";
    if (is_percentage && value > 100)
        return "percentage argument must be less or equal to 100";
    config.maxmemory_clients = is_percentage ? -value : value;
    return NULL;
}

void client_eviction_format(struct buffer *text)
{
    int64_t setting = config.maxmemory_clients;
    buffer_printf(text, "%" PRId64 "%s", setting < 0 ? -setting : setting, setting < 0 ? "%" : "");
}

const char *client_eviction_apply(void)
{
    atomic_store_explicit(&total_is_unknown, true, memory_order_relaxed);
    return NULL;
}
