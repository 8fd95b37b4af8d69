#include "server/memory/client_eviction.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "server/admin/clients.h"
#include "server/config/setting.h"
#include "server/memory/ceiling.h"
#include "server/replication/replication.h"
#include "server/stats.h"
#include "storage/base/log.h"

/* A lower limit would close the very client that tries to raise it. */
enum { LIMIT_BYTES_MIN = 128 * 1024 };

/* Past the ceiling, clients are looked at again each time memory has grown by this fraction of it. */
enum { LOOK_DIVISOR = 64 };

/* Relaxed: these only prompt the chore, which counts again for itself. */
static atomic_size_t total_bytes;
static atomic_bool total_is_unknown;
static atomic_size_t lowest_since_look; /* Of the used memory. Zero while that is below the ceiling. */

struct candidate {
    struct client *client;
    size_t bytes;
};

struct candidates {
    struct candidate *items;
    size_t count;
    size_t capacity;
    size_t bytes;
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

static void add_candidate(struct candidates *candidates, struct client *client, size_t bytes)
{
    if (bytes == 0)
        return;
    ARRAY_RESERVE(candidates->items, candidates->capacity, candidates->count + 1);
    candidates->items[candidates->count++] = (struct candidate){client, bytes};
    candidates->bytes += bytes;
}

static int largest_first(const void *left, const void *right)
{
    size_t left_bytes = ((const struct candidate *)left)->bytes;
    size_t right_bytes = ((const struct candidate *)right)->bytes;
    return (left_bytes < right_bytes) - (left_bytes > right_bytes);
}

/* Until the rest have no more than `allowed_bytes`. Frees the list. */
static void close_largest(struct candidates *candidates, size_t allowed_bytes, const char *cause)
{
    if (candidates->count > 0)
        qsort(candidates->items, candidates->count, sizeof *candidates->items, largest_first);
    for (size_t i = 0; i < candidates->count && candidates->bytes > allowed_bytes; i++) {
        struct candidate candidate = candidates->items[i];
        log_write(LOG_NOTICE, "Evicting client id=%" PRIu64 " tot-mem=%zu: %s", candidate.client->id,
                  candidate.bytes, cause);
        counters.evicted_clients++;
        client_kill(candidate.client);
        candidates->bytes -= candidate.bytes;
    }
    mem_free(candidates->items);
}

static bool count_for_limit(void *candidates, struct client *client)
{
    client->evictable_bytes = 0;
    client_eviction_recount(client);
    add_candidate(candidates, client, client->evictable_bytes);
    return true;
}

static void keep_limit(struct call *)
{
    struct candidates candidates = {};
    atomic_store_explicit(&total_is_unknown, false, memory_order_relaxed);
    atomic_store_explicit(&total_bytes, 0, memory_order_relaxed);
    clients_visit(count_for_limit, &candidates);
    close_largest(&candidates, limit_bytes(), "clients passed maxmemory-clients");
}

static bool count_for_ceiling(void *candidates, struct client *client)
{
    if (client->killed || client->no_evict || client->applier)
        return true;
    size_t owed_bytes = client_class(client) == CLIENT_CLASS_REPLICA ? replica_owed_bytes(client) : 0;
    add_candidate(candidates, client, client_bytes(client) + owed_bytes);
    return true;
}

static void keep_ceiling(struct call *)
{
    struct candidates candidates = {};
    clients_visit(count_for_ceiling, &candidates);
    size_t ceiling = ceiling_bytes(), excess = MAX(mem_used(), ceiling) - ceiling;
    size_t fitting_bytes = MAX(candidates.bytes, excess) - excess;
    close_largest(&candidates, MAX(fitting_bytes, ceiling_spared_bytes()),
                  "the server passed memory-ceiling");
}

static bool ceiling_calls_for_look(void)
{
    size_t used = mem_used(), ceiling = ceiling_bytes();
    size_t lowest = atomic_load_explicit(&lowest_since_look, memory_order_relaxed);
    if (likely(used <= ceiling)) {
        if (unlikely(lowest))
            atomic_store_explicit(&lowest_since_look, 0, memory_order_relaxed);
        return false;
    }
    bool is_due = used > lowest + ceiling / LOOK_DIVISOR;
    return (is_due || used < lowest) && atomic_compare_exchange_strong(&lowest_since_look, &lowest, used) &&
           is_due;
}

bool client_eviction_add_chore(struct batch *batch)
{
    static const struct command for_limit = {"client-eviction", keep_limit};
    static const struct command for_ceiling = {"memory-ceiling", keep_ceiling};
    bool passes_limit = unlikely(config.maxmemory_clients) &&
                        (is_over_limit() || atomic_load_explicit(&total_is_unknown, memory_order_relaxed));
    if (!passes_limit && !ceiling_calls_for_look())
        return false;
    const struct command *chore = passes_limit ? &for_limit : &for_ceiling;
    batch_add_chore(batch, chore, nullptr, shard_set_all(shard_count))->flags |= TASK_FREEZES;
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
    return nullptr;
}

void client_eviction_format(struct buffer *text)
{
    int64_t setting = config.maxmemory_clients;
    buffer_printf(text, "%" PRId64 "%s", setting < 0 ? -setting : setting, setting < 0 ? "%" : "");
}

const char *client_eviction_apply(void)
{
    atomic_store_explicit(&total_is_unknown, true, memory_order_relaxed);
    return nullptr;
}
