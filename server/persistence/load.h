/* Reads a snapshot or an append-only file into the server: at start, on the loading thread, or for DEBUG, in
 * a frozen call. A function that fails appends "FILE at offset N: cause" to the load's error, and has changed
 * no file. */
#pragma once

#include "server/admin/info.h"
#include "server/persistence/manifest.h"

struct load {
    struct call *call; /* nullptr on the loading thread. */
    /* The settings, which may change during the load. */
    bool checks_sums;
    bool cuts_torn_tail;
    uint64_t corrupt_tail_max_bytes;

    struct buffer error;
    uint64_t bytes_before; /* In the files that are done. */
    int64_t logged_us;
};

/* From a frozen call. */
void load_begin(struct load *load, struct call *call);

/* The progress that INFO shows: since when, out of how many bytes, and how many are done. */
void load_note_start(void);
void load_expect(uint64_t bytes);
void load_note_bytes(uint64_t bytes);

/* Replaces all data. Keys that have expired are dropped, unless commands that ran before then may follow. */
bool load_snapshot(struct load *load, const char *name, bool keep_expired);

/* The data must be empty, unless there is a base. */
bool load_manifest(struct load *load, const struct manifest *manifest);

/* The one file of Redis 6, in the working directory. */
bool load_single_aof(struct load *load, const char *name);

void load_info(struct info *info);
