/* LATENCY: for each kind of event, the seconds in which it took longer than latency-monitor-threshold. */
#pragma once

#include <stdint.h>

/* Any thread may call it. `name` must be a string literal. */
void latency_note(const char *name, int64_t duration_ms);
