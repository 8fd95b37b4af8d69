/* Defragmenting a stream, in slices. */
#pragma once

#include "storage/entry.h"

/* Serves as value_ops.defragment. */
bool stream_defragment(struct entry *entry, struct defrag *defrag, struct defrag_cursor *cursor);
