#include "storage/types/stream/idempotency.h"

#include <xxhash.h>

#include "storage/base/alloc.h"
#include "storage/entry.h"
#include "storage/types/limits.h"
#include "storage/types/stream/names.h"

enum {
    /* A sweep visits every producer, so sweeps are this far apart, as they are in Redis. */
    SWEEP_INTERVAL_MS = 1000,
    NEWER_OFFSET = sizeof(struct stream_id),
    TOKEN_PREFIX_BYTES = NEWER_OFFSET + sizeof(record_id),
};

void idempotency_init(struct idempotency *memory)
{
    *memory = (struct idempotency){
        .duration_s = type_limits.stream_idmp_duration,
        .max_size = type_limits.stream_idmp_maxsize,
        .sweep_ms = NO_DEADLINE,
    };
}

const struct map *idempotency_producers(const struct idempotency *memory)
{
    static const struct map none;
    return memory->producers ? memory->producers : &none;
}

struct idempotent_token idempotency_token(const struct idempotent_producer *producer, record_id place)
{
    struct record record = table_get(&producer->tokens, place);
    struct idempotent_token token = {table_key(&producer->tokens, record)};
    memcpy(&token.id, record.data, sizeof token.id);
    token.newer = load_u32(record.data + NEWER_OFFSET);
    return token;
}

static void set_newer(struct record record, record_id newer)
{
    memcpy(record.data + NEWER_OFFSET, &newer, sizeof newer);
}

bool idempotency_find(const struct idempotency *memory, struct slice producer, struct slice token,
                      struct stream_id *id)
{
    const struct idempotent_producer *found = map_get(idempotency_producers(memory), producer);
    record_id place = found ? table_find(&found->tokens, token, keyed_hash(token)).id : 0;
    if (place)
        *id = idempotency_token(found, place).id;
    return place != 0;
}

static void forget_oldest(struct idempotency *memory, struct idempotent_producer *producer)
{
    struct idempotent_token token = idempotency_token(producer, producer->oldest);
    table_remove(&producer->tokens, producer->oldest, keyed_hash(token.text));
    producer->oldest = token.newer;
    memory->token_count--;
}

static struct record add_newest(struct idempotent_producer *producer, struct slice text, uint64_t hash)
{
    struct record record = table_insert(&producer->tokens, text, hash, 0);
    set_newer(record, 0);
    if (producer->oldest)
        set_newer(table_get(&producer->tokens, producer->newest), record.id);
    else
        producer->oldest = record.id;
    producer->newest = record.id;
    return record;
}

static void recount(struct idempotency *memory, struct idempotent_producer *producer)
{
    tally_update(&memory->of_producers, &producer->counted_bytes,
                 sizeof *producer + table_bytes(&producer->tokens));
}

static void remember(struct idempotency *memory, struct slice name, struct slice text, struct stream_id id)
{
    if (!memory->producers)
        memory->producers = mem_zalloc(sizeof *memory->producers);
    struct idempotent_producer *producer = map_get(memory->producers, name);
    if (!producer) {
        producer = mem_zalloc(sizeof *producer);
        table_init(&producer->tokens, (struct table_layout){.prefix = TOKEN_PREFIX_BYTES});
        map_put(memory->producers, name, producer);
    }
    uint64_t hash = keyed_hash(text);
    struct record record = table_find(&producer->tokens, text, hash);
    if (!record.id) {
        record = add_newest(producer, text, hash);
        memory->token_count++;
    }
    memcpy(record.data, &id, sizeof id);
    if (table_count(&producer->tokens) > (size_t)memory->max_size)
        forget_oldest(memory, producer);
    recount(memory, producer);
}

static int64_t expiry_ms(const struct idempotency *memory, struct stream_id id)
{
    int64_t duration_ms = memory->duration_s * 1000;
    return id.ms < (uint64_t)(NO_DEADLINE - duration_ms) ? (int64_t)id.ms + duration_ms : NO_DEADLINE;
}

/* Returns true if the sweep had to be brought forward. */
static bool plan_sweep(struct idempotency *memory, struct stream_id id, int64_t now_ms)
{
    int64_t due_ms = expiry_ms(memory, id);
    if (due_ms < now_ms + SWEEP_INTERVAL_MS)
        due_ms = now_ms + SWEEP_INTERVAL_MS;
    if (due_ms >= memory->sweep_ms)
        return false;
    memory->sweep_ms = due_ms;
    return true;
}

bool idempotency_put(struct idempotency *memory, struct slice producer, struct slice token,
                     struct stream_id id, int64_t now_ms)
{
    remember(memory, producer, token, id);
    memory->added_count++;
    return plan_sweep(memory, id, now_ms);
}

static struct stream_id oldest_id(const struct idempotent_producer *producer)
{
    return idempotency_token(producer, producer->oldest).id;
}

void idempotency_sweep(struct idempotency *memory, int64_t now_ms)
{
    memory->sweep_ms = NO_DEADLINE;
    for (struct map_item item = {}; map_next(idempotency_producers(memory), &item);) {
        struct idempotent_producer *producer = item.value;
        while (producer->oldest && expiry_ms(memory, oldest_id(producer)) <= now_ms)
            forget_oldest(memory, producer);
        if (producer->oldest) {
            plan_sweep(memory, oldest_id(producer), now_ms);
            recount(memory, producer);
        } else {
            tally_change(&memory->of_producers, producer->counted_bytes, 0);
            table_destroy(&producer->tokens);
            mem_free(map_remove(memory->producers, item.name));
        }
    }
}

struct slice idempotency_digest(char to[IDEMPOTENCY_DIGEST_BYTES], const struct stream_fields *fields)
{
    /* A sum ignores the order of the fields, but not their repetition. */
    __uint128_t sum = 0;
    for (size_t i = 0; i < fields->count; i++) {
        struct slice name = fields->items[i * 2], value = fields->items[i * 2 + 1];
        XXH128_hash_t pair[2] = {XXH3_128bits(name.data, name.len), XXH3_128bits(value.data, value.len)};
        XXH128_hash_t hash = XXH3_128bits(pair, sizeof pair);
        sum += (__uint128_t)hash.high64 << 64 | hash.low64;
    }
    memcpy(to, &sum, IDEMPOTENCY_DIGEST_BYTES);
    return (struct slice){to, IDEMPOTENCY_DIGEST_BYTES};
}

static bool release_producer(void *box, [[maybe_unused]] unsigned form, size_t *budget)
{
    struct idempotent_producer *producer = box;
    if (!table_release(&producer->tokens, budget))
        return false;
    mem_free(producer);
    return true;
}

bool idempotency_release(struct idempotency *memory, size_t *budget)
{
    memory->token_count = 0;
    memory->of_producers.bytes = 0;
    memory->sweep_ms = NO_DEADLINE;
    if (memory->producers &&
        !stream_names_release(memory->producers, &memory->release_cursor, release_producer, budget))
        return false;
    mem_free(memory->producers);
    memory->producers = nullptr;
    return true;
}

void idempotency_copy(struct idempotency *to, const struct idempotency *from)
{
    *to = *from;
    to->producers = nullptr;
    to->token_count = 0;
    to->of_producers.bytes = 0;
    for (struct map_item item = {}; map_next(idempotency_producers(from), &item);) {
        const struct idempotent_producer *producer = item.value;
        for (struct idempotent_token token = {.newer = producer->oldest}; token.newer;) {
            token = idempotency_token(producer, token.newer);
            remember(to, item.name, token.text, token.id);
        }
    }
}

size_t idempotency_bytes(const struct idempotency *memory)
{
    return mem_size(memory->producers) + table_bytes(&idempotency_producers(memory)->table) +
           memory->of_producers.bytes;
}
