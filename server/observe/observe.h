/* Runs a call under observation: for SLOWLOG, LATENCY, MONITOR, HOTKEYS and INFO's command times.
 *
 * Reading a clock twice would be a good part of a GET's cost. So constant-time commands are observed only one
 * call in 256, unless they have many arguments, a monitor or HOTKEYS is on, or the slow log's threshold is so
 * low that they could reach it. All other commands are observed every time. */
#pragma once

#include "server/call.h"

enum { OBSERVE_ARGC_MAX = 64 };

/* By command id: a call is observed when the count of calls has none of these bits. */
extern uint8_t *observe_masks;

/* Every call is observed, so no command should be split into pieces. Changes only while frozen. */
extern bool observe_everything;

/* Call once the command table has been built. */
void observe_setup(void);

/* Call while frozen, after anything that the choice depends on has changed. Always returns nullptr, so that
 * it serves as a setting's apply hook. */
const char *observe_choose_commands(void);

/* `calls` is how many times this thread has run the command. */
static inline bool observe_is_due(const struct call *call, uint64_t calls)
{
    return !(calls & observe_masks[call->command->id]) || call->argc > OBSERVE_ARGC_MAX;
}

/* Runs the call's handler. */
void observe_run(struct call *call, uint64_t calls);
