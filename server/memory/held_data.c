#include "server/memory/held_data.h"

#include "server/persistence/chunks.h"
#include "server/persistence/snapshot_walk.h"

enum {
    /* Bytes saved for each byte of commands, at the least and the most urgency. */
    PACE_MIN = 2,
    PACE_MAX = 64,
    /* Other batches get the shard after so many. */
    STEPS_PER_CHORE = 4,
};

void held_data_set_pace(struct hurry *hurry, size_t added_bytes, double urgency)
{
    size_t pace = PACE_MIN + (size_t)((PACE_MAX - PACE_MIN) * urgency);
    hurry->steps = 1 + added_bytes * pace / SNAPSHOT_STEP_BYTES;
}

/* The home's own shard comes first, so that homes work side by side. */
bool held_data_find(struct hurry *hurry, const struct home *home)
{
    for (unsigned i = 0; i < shard_count; i++) {
        hurry->shard = (home->index + i) % shard_count;
        if (snapshot_holds_deleted(hurry->shard))
            return true;
    }
    return false;
}

static void run_saving(struct call *call)
{
    struct hurry *hurry = call->subject;
    for (unsigned i = 0; i < STEPS_PER_CHORE && hurry->steps > 0 && snapshot_holds_deleted(hurry->shard);
         i++) {
        snapshot_step_deleted(hurry->shard);
        hurry->steps--;
    }
    mem_settle();
}

bool held_data_add_chore(struct hurry *hurry, struct batch *batch)
{
    static const struct command chore = {"save deleted data", run_saving};
    if (hurry->steps == 0)
        return false;
    batch_add_chore(batch, &chore, hurry, shard_bit(hurry->shard));
    return true;
}
