/* The system's clocks. Commands use their call's time instead, so that all shards agree. */
#pragma once

#include <stdint.h>

int64_t clock_unix_us(void);
int64_t clock_unix_ms(void);

/* Never jumps; for durations and timeouts. */
int64_t clock_steady_us(void);
