/* The counted forms of SRANDMEMBER, HRANDFIELD and ZRANDMEMBER: key count [WITHVALUES | WITHSCORES]. */
#pragma once

#include "server/call.h"
#include "storage/types/sample.h"

#define DIFFERS_ON_HUGE_COUNT "A negative count whose reply would pass proto-max-bulk-len gets an error."

struct picks {
    int64_t count; /* Negative allows repeats. */
    bool with_values;
};

/* Writes the item at `place`: one element, or two if `with_value`. */
typedef void pick_writer(struct reply *reply, const struct entry *entry, size_t place, bool with_value);

/* Reads the arguments after the key. `with_word` is in lower case, or nullptr if the command has no such
 * option. Returns false after replying with an error. */
bool picks_parse(struct call *call, const char *with_word, struct picks *picks);

/* Writes the whole reply. */
void picks_reply(struct call *call, struct picks picks, const struct sample_source *source,
                 pick_writer *write);
