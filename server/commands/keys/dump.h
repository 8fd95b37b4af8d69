/* A value as DUMP gives it and RESTORE takes it. */
#pragma once

#include "storage/base/buffer.h"
#include "storage/entry.h"

/* Replaces the buffer's bytes. */
void dump_payload(struct buffer *payload, const struct entry *entry);
