/* Room for a full sync. It loads beside the earlier data, which is served meanwhile. If the two together
 * would pass memory-ceiling, the earlier data goes, and clients get LOADING until the sync is over. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>

struct room {
    const atomic_bool *cancelled; /* Set only while frozen. */
    bool has_dropped_data;
};

/* From a frozen call. The data may go only once the whole snapshot is on disk, so this must be known first.
 */
bool room_may_run_out(void);

/* Any thread of the load calls it, before it takes in so many bytes of the snapshot. */
void room_make(struct room *room, size_t stored_bytes);

/* Call when the sync is over, however it ended. */
void room_finish(struct room *room, bool is_installed);
