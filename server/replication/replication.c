#include "server/replication/replication.h"

#include <unistd.h>

#include "server/persistence/journal.h"
#include "server/pipeline/errand.h"
#include "server/pipeline/home.h"
#include "server/pipeline/pause.h"
#include "server/replication/failover.h"
#include "server/replication/full_sync.h"
#include "server/replication/link.h"
#include "server/replication/replicas.h"
#include "server/replication/role.h"
#include "server/replication/wait.h"
#include "storage/base/clock.h"
#include "storage/base/log.h"

enum { BACKLOG_MIN_BYTES = 16 * 1024, SHUTDOWN_POLL_US = 2000 };

struct replication_settings replication;

static atomic_bool stop_is_urgent;

/* The first home's. */
static int64_t seconds_since_ping;
static int64_t seconds_without_replicas;

const char *replication_apply_settings(void)
{
    if (replication.backlog_bytes < BACKLOG_MIN_BYTES)
        replication.backlog_bytes = BACKLOG_MIN_BYTES;
    byte_log_keep(&history.backlog, (size_t)replication.backlog_bytes);
    link_apply_settings();
    replicas_recount();
    return nullptr;
}

const char *replication_write_refusal(void)
{
    /* Writers stay held until the other server has agreed to take their writes. */
    if (failover_state() == FAILOVER_HANDING_OVER)
        return nullptr;
    if (server_is_replica())
        return replication.read_only ? ERR_READ_ONLY : nullptr;
    if (replication.min_replicas_max_lag && replicas_good_count() < replication.min_replicas)
        return "NOREPLICAS Not enough good replicas to write.";
    return nullptr;
}

bool replication_is_stale(void)
{
    return server_is_replica() && !replication.serve_stale_data && link_status.phase != LINK_UP;
}

void replication_forward(struct call *call)
{
    if (unlikely(history.follows_journal))
        call_journal(call, call->argv, call->argc);
}

size_t replication_buffer_bytes(void)
{
    uint64_t start = history.backlog.start, end = history_offset();
    return end > start ? end - start : 0;
}

/* Without a backlog a primary need not record its changes at all. */
static void give_up_backlog(struct call *call, void *)
{
    if (server_is_replica() || !history.follows_journal || replicas_first())
        return;
    history_leave_journal(call);
    history_forget();
    log_write(LOG_NOTICE, "The backlog is freed, after repl-backlog-ttl without replicas");
}

static void tend_stream(void)
{
    replicas_recount();
    bool has_replicas = replicas_count(0, 0).attached > 0;
    seconds_without_replicas = has_replicas || !history.follows_journal ? 0 : seconds_without_replicas + 1;
    if (replication.backlog_ttl && seconds_without_replicas > replication.backlog_ttl)
        errand_post(give_up_backlog, nullptr);

    /* A failover needs the offset to stand still. */
    if (has_replicas && history.follows_journal && failover_state() == FAILOVER_NONE &&
        ++seconds_since_ping >= replication.ping_period) {
        seconds_since_ping = 0;
        history_inject(SLICE("*1\r\n$4\r\nPING\r\n"));
    }
}

void replication_tick(struct home *home, bool is_whole_second)
{
    if (is_whole_second)
        replicas_check(home);
    if (home->index != 0)
        return;
    if (is_whole_second)
        tend_stream();
    if (full_sync_is_wanted() || failover_state() == FAILOVER_AWAITING_REPLICA)
        role_settle_soon();
}

void replication_end_turn(struct home *home)
{
    waits_serve(home);
    replicas_feed(home);
}

static void start_link(struct call *, void *)
{
    if (server_is_replica())
        link_retarget();
}

void replication_setup(void)
{
    replication_apply_settings();
    history_forget();
    link_setup();
}

void replication_start(void)
{
    errand_post(start_link, nullptr);
}

struct farewell {
    uint64_t offset;
    int64_t timeout_seconds;
};

static void stop_writes(struct call *, void *)
{
    pause_set_hold(HOLD_FOR_SHUTDOWN, true);
}

static void ask_for_last_acks(struct call *call, void *context)
{
    struct farewell *farewell = context;
    if (!history.follows_journal)
        return;
    journal_catch_up(call);
    *farewell = (struct farewell){history_offset_of(journal_offset()), replication.shutdown_timeout};
    replicas_request_acks(farewell->offset);
}

static void await_replicas(void)
{
    /* Writes that were admitted before the first errand are done before the second. */
    struct farewell farewell = {};
    errand_run(stop_writes, nullptr);
    errand_run(ask_for_last_acks, &farewell);
    int64_t started_us = clock_steady_us();
    while (farewell.timeout_seconds && !stop_is_urgent) {
        struct replica_counts counts = replicas_count(farewell.offset, 0);
        if (counts.reached >= counts.acknowledging)
            return;
        if ((clock_steady_us() - started_us) / 1000000 >= farewell.timeout_seconds) {
            log_write(LOG_WARNING, "A replica has not caught up within shutdown-timeout");
            return;
        }
        usleep(SHUTDOWN_POLL_US);
    }
}

static void drop_replicas(struct call *, void *)
{
    full_sync_forbid();
    replicas_drop_all("this server is stopping");
}

void replication_hurry_stop(void)
{
    stop_is_urgent = true;
}

void replication_stop(void)
{
    link_stop();
    if (!stop_is_urgent && replicas_count(0, 0).acknowledging > 0)
        await_replicas();
    errand_run(drop_replicas, nullptr);
    full_sync_stop();
}
