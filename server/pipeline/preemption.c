#include "server/pipeline/preemption.h"

#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

enum { PERIOD_US = 20000, HEAVY_INPUTS_PER_PERIOD = 300 };

/* A core counts as shared if the thread waited for it for this fraction of the time, over so many periods. */
enum { SHARED_DIVISOR = 10, PERIODS_PER_LOOK = 3 };

/* The file stays open, since opening it each time would hold up a reply for tens of microseconds. */
void preemption_start(struct preemption *preemption)
{
    preemption->statistics_fd = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
}

/* How long this thread has been ready to run but without a core. Zero if the kernel does not say. */
static int64_t waited_us(const struct preemption *preemption)
{
    char text[64] = {};
    ssize_t len = pread(preemption->statistics_fd, text, sizeof text - 1, 0);
    char *second_field = text;
    strtoll(text, &second_field, 10);
    return len > 0 ? strtoll(second_field, nullptr, 10) / 1000 : 0;
}

static bool shares_core(struct preemption *preemption, int64_t now_us)
{
    int64_t elapsed_us = now_us - preemption->looked_us;
    if (elapsed_us < (int64_t)PERIODS_PER_LOOK * PERIOD_US)
        return preemption->given_up;
    int64_t waited_before_us = preemption->waited_us;
    preemption->looked_us = now_us;
    preemption->waited_us = waited_us(preemption);
    return preemption->waited_us - waited_before_us > elapsed_us / SHARED_DIVISOR;
}

void preemption_note_turn(struct preemption *preemption, unsigned inputs, int64_t now_us)
{
    preemption->inputs += inputs;
    if (now_us < preemption->period_end_us)
        return;
    bool gives_up = preemption->inputs >= HEAVY_INPUTS_PER_PERIOD && shares_core(preemption, now_us);
    /* A policy that the operator chose is left alone. */
    if (gives_up != preemption->given_up && (preemption->given_up || sched_getscheduler(0) == SCHED_OTHER) &&
        sched_setscheduler(0, gives_up ? SCHED_BATCH : SCHED_OTHER, &(struct sched_param){}) == 0)
        preemption->given_up = gives_up;
    preemption->period_end_us = now_us + PERIOD_US;
    preemption->inputs = 0;
}
