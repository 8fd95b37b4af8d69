/* HOTKEYS: which keys cost the most time and traffic. While a session runs every call is observed (see
 * observe.h); otherwise it costs nothing. */
#pragma once

#include "server/admin/info.h"

/* Changes only while frozen. */
extern bool hotkeys_running;

/* Counts a call that has just run. */
void hotkeys_note(const struct call *call, uint64_t duration_ns, size_t reply_bytes);

void info_hotkeys(struct info *info);
