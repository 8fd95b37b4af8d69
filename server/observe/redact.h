/* Keeps passwords out of SLOWLOG and MONITOR. */
#pragma once

#include "server/call.h"

/* The argument as it may be shown: itself, or "(redacted)". */
struct slice redacted_argument(const struct call *call, int index);
