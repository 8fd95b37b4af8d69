/* How the snapshot file relates to the append-only file beside it, so that a start can tell which is newer.
 *
 * A note in the append-only file's directory lists fingerprints of the snapshots that sherd wrote or loaded
 * there. One that it does not list was put there by someone else. `directory` is that of the append-only
 * file. One thread at a time may change the note. */
#pragma once

#include <stdint.h>

enum lineage {
    LINEAGE_FOREIGN,  /* There is no note: the directory comes from Redis or Valkey. */
    LINEAGE_UNKNOWN,  /* The note does not list the snapshot. */
    LINEAGE_COVERED,  /* The append-only file has all that the snapshot has, and perhaps more. */
    LINEAGE_SUCCEEDS, /* The snapshot continues from the append-only file, which had been turned off. */
};

/* Of a file's size and its two ends, where an RDB has its time and checksum. Zero if it cannot be read. */
uint64_t lineage_fingerprint(int directory, const char *name);

enum lineage lineage_of(int directory, uint64_t fingerprint);

/* Lists a snapshot that is about to replace `current`, which stays listed in case that never happens. Either
 * may be zero. Returns 0 or an errno value. */
int lineage_record(int directory, uint64_t fingerprint, enum lineage lineage, uint64_t current);
