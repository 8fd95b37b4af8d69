#include "server/persistence/job.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#include "server/lifecycle.h"
#include "server/persistence/chunks.h"
#include "server/pipeline/errand.h"
#include "storage/base/clock.h"

enum { TURN_POLL_US = 20000, RETRY_MS = 1000, RETRY_DOUBLINGS_MAX = 5 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t thread_ended = PTHREAD_COND_INITIALIZER;
static unsigned thread_count;

static void *run_thread(void *context)
{
    struct job *job = context;
    pthread_setname_np(pthread_self(), job->name);
    job->run();
    pthread_mutex_lock(&lock);
    thread_count--;
    pthread_cond_signal(&thread_ended);
    pthread_mutex_unlock(&lock);
    return nullptr;
}

bool job_start(struct job *job)
{
    job->is_cancelled = false;
    job->started_ms = clock_steady_us() / 1000;
    pthread_t thread;
    pthread_mutex_lock(&lock);
    job->is_running = !server_is_stopping() && pthread_create(&thread, nullptr, run_thread, job) == 0;
    if (job->is_running) {
        pthread_detach(thread);
        thread_count++;
    }
    pthread_mutex_unlock(&lock);
    return job->is_running;
}

void job_end(struct job *job, int error)
{
    job->is_running = false;
    job->ended_ms = clock_steady_us() / 1000;
    job->last_seconds = (job->ended_ms - job->started_ms) / 1000;
    if (error != ECANCELED)
        job->failures = error ? job->failures + 1 : 0;
}

void job_cancel(struct job *job)
{
    job->is_cancelled = true;
    if (job->has_snapshot)
        snapshot_cancel();
}

void job_begin_snapshot(struct call *call, void *context)
{
    struct job *job = context;
    if (job->has_snapshot || job->is_cancelled || !snapshot_begin(call, &job->options))
        return;
    job->has_snapshot = true;
    job->began(call);
}

int job_write_snapshot(struct job *job, struct draft *draft, int directory, const char *final_name)
{
    draft->fd = -1;
    for (errand_run(job_begin_snapshot, job); !job->has_snapshot; errand_run(job_begin_snapshot, job)) {
        if (job->is_cancelled)
            return ECANCELED;
        if (snapshot_is_running())
            usleep(TURN_POLL_US);
    }
    int error = draft_open(draft, directory, job->name, final_name);
    if (error)
        chunks_fail(error);
    error = snapshot_write((struct snapshot_sink){draft_write, draft});
    job->has_snapshot = false;
    return error ? error : draft_sync(draft);
}

bool job_may_retry(const struct job *job)
{
    if (job->failures == 0)
        return true;
    unsigned doublings = job->failures - 1 < RETRY_DOUBLINGS_MAX ? job->failures - 1 : RETRY_DOUBLINGS_MAX;
    return clock_steady_us() / 1000 - job->ended_ms >= (int64_t)RETRY_MS << doublings;
}

void jobs_wait(void)
{
    pthread_mutex_lock(&lock);
    while (thread_count > 0)
        pthread_cond_wait(&thread_ended, &lock);
    pthread_mutex_unlock(&lock);
}

int64_t job_seconds_so_far(const struct job *job)
{
    return job->is_running ? (clock_steady_us() / 1000 - job->started_ms) / 1000 : -1;
}
