/* Blocks that lie in two chunks. Private to the heap of extents.
 *
 * Long blocks would leave a useless end in every chunk. So a block may start in the hole at the end of one
 * chunk and go on into the hole at the start of the next. It covers the closing tag of the first and the edge
 * of the second. Each chunk counts its own part as a block, and the parts are freed one by one. */
#pragma once

#include "storage/base/extent_chunk.h"

/* Makes a block where two chunks in use have free ends. nullptr if it finds no such place. */
char *span_alloc(struct wish wish);

/* Opens a chunk that has just been taken, and makes its first block, from the chunk before if it can. */
char *span_alloc_in_new_chunk(struct supply_chunk taken, struct lane *lane, struct wish wish);

/* Turn one part of a spanning block into an ordinary block. They need the lock of that part's lane. */
char *span_first_part(struct chunk *chunk);
char *span_second_part(struct chunk *chunk);
