/* Writes a large collection as it was at one instant, while commands go on changing it.
 *
 * What comes before and after its parts is written at that instant. Then each part is written once: when a
 * step reaches it, or just before it changes (see storage/guard.h), whichever is sooner. A part is a member
 * of a hash, set or sorted set, or a block of a list or stream. Blocks have an order to keep, so all bytes
 * come with a rank, by which the receiver sorts them. Bytes of equal rank stay as they came.
 *
 * The key may be changed, renamed or deleted meanwhile, but the value must not be defragmented. Only a thread
 * that may change the value may call these. */
#pragma once

#include "storage/base/buffer.h"
#include "storage/entry.h"

typedef __uint128_t rdb_rank;

/* Returns the buffer to which the next bytes, of that rank, are to be appended. */
typedef struct buffer *rdb_receiver(void *context, rdb_rank rank);

/* Called when the value has lost its key, so that only its writer keeps it in memory. */
typedef void rdb_orphan_hook(void *context);

struct rdb_live;

/* False for strings, Bloom filters, small forms, and streams whose groups are too large to write at once. */
bool rdb_live_suits(const struct entry *entry);

struct rdb_live *rdb_live_start(const struct entry *entry, bool compress, rdb_receiver *receiver,
                                rdb_orphan_hook *on_orphan, void *context);

/* Writes about `bytes` more. Returns true once the entry is complete. */
bool rdb_live_step(struct rdb_live *live, size_t bytes);

/* Complete or not. It frees the value too, if that has lost its key. */
void rdb_live_free(struct rdb_live *live);

/* The context of the writer that a value has, or nullptr. */
void *rdb_live_context(const struct entry *entry);
