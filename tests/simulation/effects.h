/* The journal's effects as text that does not depend on the shard count.
 *
 * A command or transaction is one paragraph, which the journal keeps or loses whole. Within it, a command
 * that may have been split is written as its pieces, and lines are grouped by key, as different keys commute.
 */
#pragma once

#include "server/pipeline/batch.h"

/* Appends the effects of a finished batch to `text`. */
void effects_describe(const struct batch *batch, struct buffer *text);

/* Appends commands that look at each key which a task removed. */
void effects_list_removals(const struct batch *batch, uint32_t task, struct buffer *commands);

/* Notes which keys of an UNLINK are alive, so that it can be described without the others, as its pieces are.
 */
void effects_before_call(const struct call *call);

/* Both copy shared arguments in. The result of the second lasts until its next call. */
void effects_append_range(struct buffer *to, const struct output *from, struct output_mark start,
                          struct output_mark end);
struct slice effects_bytes_of(const struct runner *runner, uint32_t index);
