/* CLIENT PAUSE, and the server's own pauses. They change only while frozen. */
#pragma once

#include <stdint.h>

/* Whether any pause is in force: each kind stops writes, expiry and eviction. */
bool pause_stops_writes(void);

/* Whether a pause that is in force holds back a command with these flags. */
bool pause_holds(uint32_t command_flags);

/* On the steady clock; in the past if there is no pause. */
int64_t pause_end_us(void);

/* Pauses that last until they are lifted. The first holds back all commands, and the others writes. */
enum pause_hold { HOLD_FOR_PROMOTION = 1 << 0, HOLD_FOR_FAILOVER = 1 << 1, HOLD_FOR_SHUTDOWN = 1 << 2 };

void pause_set_hold(enum pause_hold hold, bool is_on);
