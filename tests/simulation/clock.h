/* Stands in for storage/base/clock.c: time passes only when the simulation says so. */
#pragma once

#include "storage/base/clock.h"

void clock_advance_us(int64_t us);

/* Moves the wall clock alone, in either direction. */
void clock_set_unix_ms(int64_t ms);
