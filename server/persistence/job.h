/* Work on files that runs on a thread of its own: loading, a background save, or a rewrite. */
#pragma once

#include <stdatomic.h>

#include "server/persistence/files.h"
#include "server/persistence/snapshot.h"

struct job {
    const char *name; /* Of its thread. */
    void (*run)(void);
    struct snapshot_options options;
    void (*began)(struct call *call); /* Called at the place of its snapshot. */

    /* These change only while frozen. */
    bool is_running;
    int64_t started_ms;
    int64_t ended_ms;
    int64_t last_seconds; /* How long the last run took, or -1. */
    unsigned failures;    /* In a row. */

    atomic_bool is_cancelled;
    atomic_bool has_snapshot;
};

/* From frozen calls. Starting fails if the server is stopping, or there are no threads left. A job's last
 * step is an errand that calls job_end(), with 0 or an errno value. */
bool job_start(struct job *job);
void job_end(struct job *job, int error);
void job_cancel(struct job *job);

/* Lets the snapshot begin at this frozen call if it can, rather than later. `context` is the job. */
void job_begin_snapshot(struct call *call, void *context);

/* On the job's thread: waits for its turn, and writes the snapshot into a draft, which it syncs. The draft
 * must be closed in any case. Returns 0 or an errno value. */
int job_write_snapshot(struct job *job, struct draft *draft, int directory, const char *final_name);

/* Whether the pause after its last failure, which grows with each, is over. */
bool job_may_retry(const struct job *job);

/* Waits for the threads of all jobs. The server must be stopping, and the homes still running. */
void jobs_wait(void);

/* For INFO: -1 if it is not running. */
int64_t job_seconds_so_far(const struct job *job);
