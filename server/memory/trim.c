#include "server/memory/trim.h"

#include <stdatomic.h>

#include "server/admin/process.h"
#include "server/memory/defrag.h"
#include "shard/shards.h"
#include "storage/base/alloc.h"

enum { TICKS_PER_LOOK = 5, SLACK_BYTES_MIN = 1 << 20, SLACK_DIVISOR = 64 };

static _Atomic uint64_t requests;
static uint64_t requests_served[SHARDS_MAX];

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

void trim_tick(unsigned home)
{
    if (home == 0 && ++watch.ticks % TICKS_PER_LOOK == 0)
        look_at_slack();
    uint64_t request = requests;
    if (requests_served[home] != request && mem_trim())
        requests_served[home] = request;
}
