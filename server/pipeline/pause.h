/* CLIENT PAUSE. The pause changes only while frozen. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Whether any pause is in force: each kind stops writes, expiry and eviction. */
bool pause_stops_writes(void);

/* Whether a pause that is in force holds back a command with these flags. */
bool pause_holds(uint32_t command_flags);

/* On the steady clock; in the past if there is no pause. */
int64_t pause_end_us(void);
