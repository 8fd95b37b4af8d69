#include "storage/types/stream/idempotency.h"

#include <xxhash.h>

#include "storage/base/alloc.h"
#include "storage/entry.h"
#include "storage/types/limits.h"
#include "storage/types/stream/names.h"

/* A sweep visits every producer, so sweeps are this far apart, as they are in Redis. */
enum { SWEEP_INTERVAL_MS = 1000 };

void idempotency_init(struct idempotency *memory)
{
    *memory = (struct idempotency){
        .duration_s = type_limits.stream_idmp_duration,
        .max_size = type_limits.stream_idmp_maxsize,
        .sweep_ms = NO_DEADLINE,
    };
}

struct idempotent_token *idempotency_find(const struct idempotency *memory, struct slice producer,
                                          struct slice token)
{
    const struct idempotent_producer *found = map_get(&memory->producers, producer);
    return found ? map_get(&found->tokens, token) : NULL;
}

static void forget_oldest(struct idempotency *memory, struct idempotent_producer *producer)
{
    struct idempotent_token *token = producer->oldest;
    producer->oldest = token->newer;
    map_remove(&producer->tokens, token->text);
    mem_free(token);
    memory->token_count--;
}

static void remember(struct idempotency *memory, struct slice name, struct slice text, struct stream_id id)
{
    struct idempotent_producer *producer = map_get(&memory->producers, name);
    if (!producer) {
        producer = mem_zalloc(sizeof *producer);
        map_put(&memory->producers, name, producer);
    }
    struct idempotent_token *token = map_get(&producer->tokens, text);
    if (token) {
        token->id = id;
        return;
    }
    token = mem_alloc(sizeof *token);
    *token = (struct idempotent_token){.text = map_put(&producer->tokens, text, token), .id = id};
    *(producer->oldest ? &producer->newest->newer : &producer->oldest) = token;
    producer->newest = token;
    memory->token_count++;
    if (map_count(&producer->tokens) > (size_t)memory->max_size)
        forget_oldest(memory, producer);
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

void idempotency_sweep(struct idempotency *memory, int64_t now_ms)
{
    memory->sweep_ms = NO_DEADLINE;
    for (struct map_item item = {0}; map_next(&memory->producers, &item);) {
        struct idempotent_producer *producer = item.value;
        while (producer->oldest && expiry_ms(memory, producer->oldest->id) <= now_ms)
            forget_oldest(memory, producer);
        if (producer->oldest)
            plan_sweep(memory, producer->oldest->id, now_ms);
        else
            mem_free(map_remove(&memory->producers, item.name));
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

static bool release_producer(void *box, unsigned form, size_t *budget)
{
    (void)form;
    struct idempotent_producer *producer = box;
    for (; producer->oldest; --*budget) {
        if (*budget == 0)
            return false;
        struct idempotent_token *token = producer->oldest;
        producer->oldest = token->newer;
        mem_free(token);
    }
    map_clear(&producer->tokens);
    mem_free(producer);
    return true;
}

bool idempotency_release(struct idempotency *memory, size_t *budget)
{
    memory->token_count = 0;
    memory->sweep_ms = NO_DEADLINE;
    return stream_names_release(&memory->producers, &memory->release_cursor, release_producer, budget);
}

void idempotency_copy(struct idempotency *to, const struct idempotency *from)
{
    *to = *from;
    to->producers = (struct map){0};
    to->token_count = 0;
    for (struct map_item item = {0}; map_next(&from->producers, &item);) {
        const struct idempotent_producer *producer = item.value;
        for (const struct idempotent_token *token = producer->oldest; token; token = token->newer)
            remember(to, item.name, token->text, token->id);
    }
}

size_t idempotency_bytes(const struct idempotency *memory)
{
    size_t bytes =
        table_bytes(&memory->producers.table) + memory->token_count * sizeof(struct idempotent_token);
    for (struct map_item item = {0}; map_next(&memory->producers, &item);) {
        const struct idempotent_producer *producer = item.value;
        bytes += sizeof *producer + table_bytes(&producer->tokens.table);
    }
    return bytes;
}
