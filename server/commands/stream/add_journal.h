/* How XADD and XTRIM go into the journal: with the id that was chosen, and with any trim made exact. */
#pragma once

#include "server/commands/stream/add_options.h"

/* For the stream's last entry, which has just been added. */
void stream_journal_addition(struct call *call, const struct stream *stream,
                             const struct stream_fields *fields, const struct add_options *options,
                             struct stream_trimmed trimmed);

void stream_journal_trim(struct call *call, const struct stream *stream, const struct stream_trim *trim,
                         struct stream_trimmed trimmed);
