/* Fetches INFO's text for a thread that is not a home. The request is an entry in the order that holds every
 * shard, so an answer also shows that all of them are working. */
#pragma once

#include "storage/base/buffer.h"

enum report_kind { REPORT_STATE, REPORT_EVERYTHING, REPORT_KINDS };

/* Appends the text, or returns false if it did not come in time. Callers that ask at once share one entry, so
 * requests do not pile up behind a shard that is stuck. */
bool report_fetch(enum report_kind kind, int64_t timeout_ms, struct buffer *text);
