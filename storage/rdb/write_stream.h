/* A stream's value in an RDB. Numbers are RDB lengths, times are words, and [x] is a count and that many x:
 *
 *     stream     [node] length last-id first-id max-deleted-id entries-added [group] idempotency
 *     node       the base id as a string, then a listpack:
 *                live deleted name-count names 0, and for each entry
 *                flags ms-step seq-step (values | field-count names-and-values) item-count
 *     group      name last-id entries-read [whole-id time deliveries] [consumer] [released whole-id]
 *     consumer   name seen-time active-time [whole-id]
 *     idempotency   duration max-size [producer [token id]] added duplicates */
#pragma once

#include "storage/rdb/write.h"
#include "storage/types/stream/stream.h"

/* Writes until `to` is `stop` bytes long. Returns true once the stream is complete. */
bool rdb_write_stream(struct rdb_slicer *slicer, struct buffer *to, const struct stream *stream, size_t stop);

/* One node, and all that follows the last. */
void rdb_write_stream_block(struct buffer *to, const struct stream_block *block, bool compress);
void rdb_write_stream_rest(struct buffer *to, const struct stream *stream);
