/* Runs a stream of RESP commands that another server, or this one in an earlier life, has already run.
 *
 * The stream goes through a socket pair to an internal client, so it is batched and prefetched like any
 * other. That client gets no replies and is never refused for its rights, for memory, for the disk or because
 * the server is loading or paused. Its calls have CALL_REPLAYED, and see no key or field as expired.
 * A command that is refused or fails is logged and counted.
 *
 * One thread, which must not be a home, uses an applier, and closes it before the homes stop. */
#pragma once

#include "storage/base/slice.h"

struct applier;
struct client;

/* The stream starts in database `db`. Returns nullptr, with errno set, if there are no descriptors left. */
struct applier *applier_open(int db);

/* The bytes may end anywhere. Blocks while the server is behind. Returns false if the client has been closed:
 * by CLIENT KILL, or because the stream is not RESP. */
bool applier_feed(struct applier *applier, struct slice bytes);

struct applier_progress {
    uint64_t bytes;          /* Of the stream that have been run. It never stops inside a MULTI. */
    uint64_t failures;       /* Commands that were refused or gave an error. */
    uint64_t journal_offset; /* Where this server's journal has the effects of those bytes. */
    int db;                  /* Selected after those bytes. */
};

/* For the stream of a primary, as which the client then counts. Its home calls `note_applied`, with the
 * home's lock held, after each batch. */
struct applier *applier_open_for_primary(int db, void (*note_applied)(struct applier_progress progress));
bool client_is_primary(const struct client *client);

/* Any thread may ask. */
struct applier_progress applier_progress(struct applier *applier);

/* Waits until all that was fed has been run, drops an unfinished command or MULTI, and frees the applier. */
struct applier_progress applier_close(struct applier *applier);

/* For the pipeline: a command has been taken; the client's batch is back; one of its commands failed; it is
 * being freed. */
void applier_note_command(struct client *client);
void applier_note_batch(struct client *client);
void applier_note_failure(const struct client *client, const char *command, struct slice error);
void applier_note_gone(struct client *client);
