/* Removing a stream's oldest entries, with the same outcome as in Redis. */
#pragma once

#include "storage/types/stream/stream.h"

/* What deleting an entry has to do with the consumer groups. */
enum stream_references {
    STREAM_KEEP_REFERENCES,   /* It stays in their pending lists. */
    STREAM_DELETE_REFERENCES, /* It leaves those too. */
    STREAM_ONLY_ACKNOWLEDGED, /* It is spared unless every group has read and acknowledged it. */
};

enum stream_trim_by { STREAM_TRIM_NOTHING, STREAM_TRIM_BY_LENGTH, STREAM_TRIM_BY_ID };

struct stream_trim {
    enum stream_trim_by by;
    enum stream_references references;
    bool approximate; /* Remove only whole blocks. Redis heeds this only if references are kept. */
    uint64_t max_length;
    struct stream_id min_id;
    uint64_t limit; /* Stop at a block that could take the count of removed entries past this, unless 0. */
};

struct stream_trimmed {
    uint64_t count;
    struct stream_id last_id; /* No removed entry is above it, and no entry up to it is left unless spared. */
};

struct stream_trimmed stream_trim(struct stream *stream, const struct stream_trim *trim);
