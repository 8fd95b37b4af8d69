/* Replies made of stored elements, which may be many. A reply's bytes are copied again on their way
 * to the connection, but a blob is passed on, so all past the first few kilobytes is written into blobs. */
#pragma once

#include "net/reply.h"

/* Writes a run of bulk strings. Nothing else may write to the reply from its beginning to its end. */
struct bulks {
    struct reply *reply;
    char *at;
    char *end;
    struct blob *blob;  /* nullptr while `at` is in the reply's own bytes. */
    size_t left;        /* Elements still to come. */
    size_t left_before; /* The same, when this piece of memory was begun. */
};

static inline struct bulks bulks_begin(struct reply *reply, size_t count)
{
    char *at = buffer_reserve(&reply->output.bytes, OUTPUT_NEW_BLOB_MIN);
    return (struct bulks){reply, at, at + OUTPUT_NEW_BLOB_MIN, nullptr, count, count};
}

/* The slow halves of the two below. They take copies, so that a loop's own can stay in registers. */
struct bulks bulks_move_on(struct bulks bulks, size_t needed);
void bulks_pass_on_blob(struct bulks bulks);

[[gnu::always_inline]] static inline void bulks_add(struct bulks *bulks, struct slice element)
{
    size_t needed = resp_bulk_room(element);
    if (unlikely((size_t)(bulks->end - bulks->at) < needed))
        *bulks = bulks_move_on(*bulks, needed);
    bulks->at = resp_write_bulk(bulks->at, element);
    bulks->left--;
}

[[gnu::always_inline]] static inline void bulks_end(struct bulks bulks)
{
    struct buffer *bytes = &bulks.reply->output.bytes;
    if (unlikely(bulks.blob))
        bulks_pass_on_blob(bulks);
    else
        bytes->len = (size_t)(bulks.at - bytes->data);
}
