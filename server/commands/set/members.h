/* What the set commands share. */
#pragma once

#include "server/call.h"
#include "storage/types/set.h"

/* Every member, as a set reply. */
void reply_members(struct reply *reply, const struct entry *set);
