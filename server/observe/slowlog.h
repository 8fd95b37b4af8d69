/* SLOWLOG: the latest commands that ran for long. Any thread may use it. */
#pragma once

#include "server/call.h"

void slowlog_add(const struct call *call, int64_t duration_us);
