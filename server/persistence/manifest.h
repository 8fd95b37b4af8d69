/* The directory of the append-only file, in Redis's layout. Its manifest lists, in the order of loading, at
 * most one base (a snapshot) and any number of increments (commands):
 *
 *     file appendonly.aof.3.base.rdb seq 3 type b
 *     file appendonly.aof.3.incr.aof seq 3 type i
 *
 * Replacing the manifest is what commits a change. One thread at a time may use a struct manifest. */
#pragma once

#include "server/persistence/files.h"
#include "storage/base/buffer.h"

/* As the manifest spells them. History files are those that Redis had yet to delete. */
enum part_type { PART_BASE = 'b', PART_HISTORY = 'h', PART_INCREMENT = 'i' };

struct manifest_part {
    char name[FILE_NAME_BYTES];
    int64_t sequence;
    enum part_type type;
};

struct manifest {
    int directory; /* Or -1. */
    bool exists;
    struct manifest_part *parts; /* The base, if there is one, is the first. */
    size_t count;
    size_t capacity;
};

/* Opens the directory and reads the manifest, as far as they exist. On failure `error` says why. */
bool manifest_read(struct manifest *manifest, struct buffer *error);

/* These return 0 or an errno value. */
int manifest_make_directory(struct manifest *manifest);
int manifest_append(struct manifest *manifest, const struct manifest_part *part);

/* Lists only these parts from now on, and deletes the files of the others. */
int manifest_replace(struct manifest *manifest, const struct manifest_part *parts, size_t count);

/* A part that comes after all those of its type. */
struct manifest_part manifest_next_part(const struct manifest *manifest, enum part_type type);

/* The last increment, or nullptr. */
const struct manifest_part *manifest_last_increment(const struct manifest *manifest);

struct manifest_totals {
    uint64_t bytes;
    int64_t modified_ns; /* Of the latest part, in Unix time. */
};

struct manifest_totals manifest_totals(const struct manifest *manifest);

/* Whether the directory has a base or an increment that is not empty, listed or not. */
bool manifest_directory_has_data(const struct manifest *manifest);
