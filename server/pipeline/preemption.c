#include "server/pipeline/preemption.h"

#include <sched.h>

enum { PERIOD_US = 20000, HEAVY_INPUTS_PER_PERIOD = 300 };

void preemption_note_turn(struct preemption *preemption, unsigned inputs, int64_t now_us)
{
    preemption->inputs += inputs;
    if (now_us < preemption->period_end_us)
        return;
    bool heavy = preemption->inputs >= HEAVY_INPUTS_PER_PERIOD;
    bool given_up = preemption->given_up;
    /* A policy that the operator chose is left alone. */
    if (heavy != given_up && (given_up || sched_getscheduler(0) == SCHED_OTHER) &&
        sched_setscheduler(0, heavy ? SCHED_BATCH : SCHED_OTHER, &(struct sched_param){0}) == 0)
        given_up = heavy;
    *preemption = (struct preemption){.period_end_us = now_us + PERIOD_US, .given_up = given_up};
}
