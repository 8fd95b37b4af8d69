#include "server/memory/trim.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/param.h>

#include "server/admin/process.h"
#include "server/config.h"
#include "server/memory/defrag.h"
#include "server/memory/exempt.h"
#include "server/stats.h"
#include "shard/shards.h"
#include "storage/base/alloc.h"
#include "storage/base/extents.h"

enum { TICKS_PER_LOOK = 5, SLACK_BYTES_MIN = 1 << 20, SLACK_DIVISOR = 64 };

/* Near maxmemory the looks are more frequent, but count only if resident memory is past it by this fraction.
 */
enum { NEAR_LIMIT_LOOK_US = 2000, NEAR_LIMIT_DIVISOR = 8 };

/* Freed large blocks may stay resident up to this fraction of maxmemory, and so may each idle journal buffer.
 */
enum { KEPT_BLOCKS_DIVISOR = 20, KEPT_BUFFER_DIVISOR = 100, KEPT_BUFFER_BYTES_MIN = 128 * 1024 };

/* A small heap that is near maxmemory grows and shrinks in steps of this fraction. */
enum { SHORT_CHUNK_DIVISOR = 128, SHORT_CHUNK_BYTES_MIN = 64 * 1024 };

/* An idle home still runs a batch or two in a tick, for its upkeep. */
enum { QUIET_BATCHES_MAX = 4, QUIET_TICKS = 3 };

/* Either makes a burst of work. */
enum { BUSY_BATCHES_MIN = 256, BUSY_INPUT_BYTES_MIN = 128 * 1024 };

static _Atomic uint64_t requests;

/* Each home's own. */
static struct trimmer {
    alignas(CACHE_LINE) uint64_t requests_served;
    uint64_t batches_seen;
    uint64_t busy_batches; /* Since it last rested. */
    uint64_t input_at_rest;
    unsigned ticks;
    unsigned quiet_ticks;
} trimmers[SHARDS_MAX];

/* Slack is resident memory that is neither used nor known to be free for reuse. */
static struct {
    pthread_mutex_t lock;
    bool has_requested;
    int64_t lasting_slack;
    size_t resident_at_start;
} watch = {PTHREAD_MUTEX_INITIALIZER};

/* Relaxed: an extra look does no harm. */
static _Atomic int64_t next_look_us;
static atomic_size_t resident_at_look;

void trim_request(void)
{
    requests++;
}

static void weigh_slack(size_t resident)
{
    int64_t used = (int64_t)mem_used();
    int64_t slack = (int64_t)resident - used - (int64_t)defrag_wasted_bytes();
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

static void look_at_slack(size_t tolerated_growth)
{
    if (pthread_mutex_trylock(&watch.lock) != 0)
        return;
    size_t resident = process_resident_bytes();
    atomic_store_explicit(&resident_at_look, resident, memory_order_relaxed);
    if (!watch.resident_at_start)
        watch.resident_at_start = resident > mem_used() ? resident - mem_used() : 1;
    if (!tolerated_growth || resident > watch.resident_at_start + tolerated_growth)
        weigh_slack(resident);
    pthread_mutex_unlock(&watch.lock);
}

static void serve_requests(struct trimmer *trimmer)
{
    uint64_t request = requests;
    if (trimmer->requests_served != request && mem_trim())
        trimmer->requests_served = request;
}

/* A burst of work leaves buffers' pages behind: too few to count as slack, but much for a small data set. */
static void trim_if_rested(struct trimmer *trimmer)
{
    uint64_t batches = counters.batches - trimmer->batches_seen;
    trimmer->batches_seen = counters.batches;
    if (batches > QUIET_BATCHES_MAX) {
        trimmer->busy_batches += batches;
        trimmer->quiet_ticks = 0;
        return;
    }
    bool was_busy = trimmer->busy_batches >= BUSY_BATCHES_MIN ||
                    counters.net_input_bytes - trimmer->input_at_rest >= BUSY_INPUT_BYTES_MIN;
    if (++trimmer->quiet_ticks >= QUIET_TICKS && was_busy && mem_trim()) {
        extents_shed_tails();
        trimmer->busy_batches = 0;
        trimmer->input_at_rest = counters.net_input_bytes;
    }
}

static void choose_chunk_length(size_t used)
{
    size_t limit = (size_t)config.maxmemory, bytes = CHUNK_BYTES;
    if (limit && used + (size_t)2 * CHUNK_BYTES > limit &&
        used < (size_t)SHORT_CHUNK_DIVISOR * CHUNK_BYTES / 2) {
        for (bytes = SHORT_CHUNK_BYTES_MIN; 2 * bytes * SHORT_CHUNK_DIVISOR <= used;)
            bytes *= 2;
    }
    supply_set_chunk_bytes(bytes);
}

static void limit_kept_memory(void)
{
    size_t limit = config.maxmemory ? (size_t)config.maxmemory : SIZE_MAX;
    mem_limit_kept_blocks(limit / KEPT_BLOCKS_DIVISOR);
    size_t buffer_bytes = MAX(limit / KEPT_BUFFER_DIVISOR, KEPT_BUFFER_BYTES_MIN);
    exempt_kept_bytes_max = MIN(buffer_bytes, EXEMPT_KEPT_BYTES_MAX);
}

void trim_tick(unsigned home)
{
    struct trimmer *trimmer = &trimmers[home];
    if (home == 0 && trimmer->ticks++ % TICKS_PER_LOOK == 0)
        look_at_slack(0);
    if (home == 0) {
        limit_kept_memory();
        choose_chunk_length(mem_used());
    }
    serve_requests(trimmer);
    trim_if_rested(trimmer);
}

void trim_near_limit(unsigned home, int64_t now_us)
{
    /* Resident memory counts too: once large values have gone, small ones do not reuse their pages. */
    size_t near = (size_t)config.maxmemory / 4 * 3, used = mem_used();
    choose_chunk_length(used);
    if (used < near && atomic_load_explicit(&resident_at_look, memory_order_relaxed) < near)
        return;
    if (now_us >= atomic_load_explicit(&next_look_us, memory_order_relaxed)) {
        atomic_store_explicit(&next_look_us, now_us + NEAR_LIMIT_LOOK_US, memory_order_relaxed);
        look_at_slack((size_t)config.maxmemory + (size_t)config.maxmemory / NEAR_LIMIT_DIVISOR);
    }
    serve_requests(&trimmers[home]);
}
