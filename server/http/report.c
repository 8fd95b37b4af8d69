#include "server/http/report.h"

#include <pthread.h>

#include "server/admin/info.h"
#include "server/pipeline/errand.h"
#include "storage/base/clock.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t written = PTHREAD_COND_INITIALIZER;

static struct report {
    struct slice sections[2];
    int section_count;

    /* Guarded by `lock`. */
    bool is_ordered;
    uint64_t edition;
    struct buffer text;
} reports[REPORT_KINDS] = {
    [REPORT_STATE] = {{{"persistence", sizeof "persistence" - 1}, {"replication", sizeof "replication" - 1}},
                      2},
    [REPORT_EVERYTHING] = {{{"all", sizeof "all" - 1}}, 1},
};

static void write_report(struct call *call, void *context)
{
    struct report *report = context;
    struct info info = {.call = call};
    info_write(&info, report->sections, report->section_count);

    pthread_mutex_lock(&lock);
    buffer_free(&report->text);
    report->text = info.text;
    report->is_ordered = false;
    report->edition++;
    pthread_cond_broadcast(&written);
    pthread_mutex_unlock(&lock);
}

bool report_fetch(enum report_kind kind, int64_t timeout_ms, struct buffer *text)
{
    int64_t deadline_us = clock_steady_us() + timeout_ms * 1000;
    struct timespec deadline = {deadline_us / 1000000, deadline_us % 1000000 * 1000};
    struct report *report = &reports[kind];

    pthread_mutex_lock(&lock);
    uint64_t old_edition = report->edition;
    if (!report->is_ordered)
        errand_post(write_report, report);
    report->is_ordered = true;
    while (report->edition == old_edition &&
           pthread_cond_clockwait(&written, &lock, CLOCK_MONOTONIC, &deadline) == 0)
        continue;
    bool answered = report->edition != old_edition;
    if (answered)
        buffer_append(text, buffer_slice(&report->text));
    pthread_mutex_unlock(&lock);
    return answered;
}
