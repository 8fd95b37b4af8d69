/* The ids of stream entries: two 64-bit numbers, written "<ms>-<seq>". */
#pragma once

#include "storage/base/number.h"

struct stream_id {
    uint64_t ms;
    uint64_t seq;
};

#define STREAM_ID_MIN ((struct stream_id){0, 0})
#define STREAM_ID_MAX ((struct stream_id){UINT64_MAX, UINT64_MAX})

enum { STREAM_ID_TEXT_MAX = 2 * INT_TEXT_MAX };

static inline bool stream_id_less(struct stream_id a, struct stream_id b)
{
    return ((__uint128_t)a.ms << 64 | a.seq) < ((__uint128_t)b.ms << 64 | b.seq);
}

static inline bool stream_id_equal(struct stream_id a, struct stream_id b)
{
    return a.ms == b.ms && a.seq == b.seq;
}

/* Both step to the neighbouring id, and return false if that wrapped around. */
static inline bool stream_id_increment(struct stream_id *id)
{
    return ++id->seq != 0 || ++id->ms != 0;
}

static inline bool stream_id_decrement(struct stream_id *id)
{
    return id->seq-- != 0 || id->ms-- != 0;
}

/* Reads "<ms>-<seq>", or "<ms>", which takes `default_seq`. If `open_seq` is not nullptr, "<ms>-*" is
 * accepted too, and reported there. */
bool stream_id_parse(struct slice text, uint64_t default_seq, struct stream_id *id, bool *open_seq);

/* Returns the text, which it writes to `to`. */
struct slice stream_id_format(char to[STREAM_ID_TEXT_MAX], struct stream_id id);
