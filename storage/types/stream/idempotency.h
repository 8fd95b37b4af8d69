/* What a stream remembers in order to recognise a repeated XADD: for each producer, its latest tokens (Redis
 * calls them idempotent ids) and the entries that they made. A token is forgotten when the producer has too
 * many, or some time after the millisecond in its entry's id. */
#pragma once

#include "storage/map.h"
#include "storage/types/stream/block.h"
#include "storage/types/stream/tally.h"

enum { IDEMPOTENCY_DURATION_MAX_S = 86400, IDEMPOTENCY_SIZE_MAX = 10000, IDEMPOTENCY_DIGEST_BYTES = 16 };

/* A token is a record of its producer's table: | entry's id:16 | record id of the next newer:4 | text | */
struct idempotent_producer {
    struct table tokens;
    record_id oldest, newest;
    size_t counted_bytes;
};

struct idempotent_token {
    struct slice text;
    struct stream_id id;
    record_id newer; /* Zero for the newest. */
};

struct idempotency {
    struct map *producers; /* nullptr until there is one, since most streams never have any. */
    int64_t duration_s;
    int64_t max_size; /* Tokens per producer. */
    uint64_t token_count;
    uint64_t added_count;     /* Ever. */
    uint64_t duplicate_count; /* Ever. */
    int64_t sweep_ms;         /* When idempotency_sweep() is next due, or NO_DEADLINE. */
    record_id release_cursor;
    struct tally of_producers;
};

/* Of struct idempotent_producer. None is without tokens. */
const struct map *idempotency_producers(const struct idempotency *memory);

/* Takes the limits from the settings. */
void idempotency_init(struct idempotency *memory);

struct idempotent_token idempotency_token(const struct idempotent_producer *producer, record_id place);

/* Gives the id of the token's entry, or returns false if the token is not remembered. */
bool idempotency_find(const struct idempotency *memory, struct slice producer, struct slice token,
                      struct stream_id *id);

/* Remembers the token, or gives it a new id. Returns true if sweep_ms has become earlier. */
bool idempotency_put(struct idempotency *memory, struct slice producer, struct slice token,
                     struct stream_id id, int64_t now_ms);

/* Forgets the tokens whose time is up. */
void idempotency_sweep(struct idempotency *memory, int64_t now_ms);

/* A token made from an entry's content, whatever the order of its fields. Written to `to`. */
struct slice idempotency_digest(char to[IDEMPOTENCY_DIGEST_BYTES], const struct stream_fields *fields);

/* Forgets every token, in slices as value_ops.release does. The limits and the totals stay. */
bool idempotency_release(struct idempotency *memory, size_t *budget);

/* `to` must hold no tokens. */
void idempotency_copy(struct idempotency *to, const struct idempotency *from);
size_t idempotency_bytes(const struct idempotency *memory);
