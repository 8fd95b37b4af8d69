#include "server/memory/trim.h"

#include <stdatomic.h>

#include "server/admin/process.h"
#include "server/memory/defrag.h"
#include "server/stats.h"
#include "shard/shards.h"
#include "storage/base/alloc.h"
#include "storage/base/extents.h"

enum { TICKS_PER_LOOK = 5, SLACK_BYTES_MIN = 1 << 20, SLACK_DIVISOR = 64 };

/* An idle home still runs a batch or two in a tick, for its upkeep. */
enum { QUIET_BATCHES_MAX = 4, QUIET_TICKS = 3, BUSY_BATCHES_MIN = 256 };

static _Atomic uint64_t requests;

/* Each home's own. */
static struct trimmer {
    uint64_t requests_served;
    uint64_t batches_seen;
    uint64_t busy_batches; /* Since it last rested. */
    unsigned quiet_ticks;
} trimmers[SHARDS_MAX];

/* Home 0's own. Slack is resident memory that is neither used nor known to be free for reuse. */
static struct {
    unsigned ticks;
    bool has_requested;
    int64_t lasting_slack;
} watch;

void trim_request(void)
{
    requests++;
}

static void look_at_slack(void)
{
    int64_t used = (int64_t)mem_used();
    int64_t slack = (int64_t)process_resident_bytes() - used - (int64_t)defrag_wasted_bytes();
    /* Trimming goes on for as long as the slack changes, and what is then left is taken as lasting. */
    int64_t change = slack - watch.lasting_slack;
    int64_t margin = SLACK_BYTES_MIN + used / SLACK_DIVISOR;
    bool is_due = change > margin || (watch.has_requested && change < -margin);
    if (is_due || watch.has_requested || change < 0)
        watch.lasting_slack = slack;
    watch.has_requested = is_due;
    if (is_due)
        trim_request();
}

/* A burst of work leaves buffers' pages behind: too few to count as slack, but much for a small data set. */
static void trim_if_rested(struct trimmer *trimmer)
{
    uint64_t batches = counters.batches - trimmer->batches_seen;
    trimmer->batches_seen = counters.batches;
    if (batches > QUIET_BATCHES_MAX) {
        trimmer->busy_batches += batches;
        trimmer->quiet_ticks = 0;
    } else if (++trimmer->quiet_ticks >= QUIET_TICKS && trimmer->busy_batches >= BUSY_BATCHES_MIN &&
               mem_trim()) {
        extents_shed_tails();
        trimmer->busy_batches = 0;
    }
}

void trim_tick(unsigned home)
{
    if (home == 0 && ++watch.ticks % TICKS_PER_LOOK == 0)
        look_at_slack();
    uint64_t request = requests;
    struct trimmer *trimmer = &trimmers[home];
    if (trimmer->requests_served != request && mem_trim())
        trimmer->requests_served = request;
    trim_if_rested(trimmer);
}
