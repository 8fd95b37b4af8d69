#include "server/replication/link.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "server/config.h"
#include "server/persistence/files.h"
#include "server/persistence/persistence.h"
#include "server/pipeline/errand.h"
#include "server/replication/failover.h"
#include "server/replication/follow.h"
#include "server/replication/replicas.h"
#include "server/replication/replication.h"
#include "server/replication/role.h"
#include "server/replication/room.h"
#include "storage/base/alloc.h"
#include "storage/base/clock.h"
#include "storage/base/log.h"

enum { RETRY_MS = 1000, QUICK_RETRY_MS = 20 };

/* One connection. The thread's errands share it. */
struct attempt {
    char *host; /* nullptr if there is nothing to do. */
    int port;
    char *source;
    bool with_tls;
    bool must_wait; /* The server is still loading its own files. */
    bool may_lack_room;
    bool was_up;
    enum link_phase next_phase;
    struct introduction introduction;
    struct sync_answer answer;
    struct rdb_dataset dataset;
    struct wire wire;
};

struct link_status link_status;

static pthread_t thread;
static atomic_bool has_thread;
static int wake_fd;
static bool is_applying;

/* Set while frozen, so an errand that finds it clear may act for the attempt. */
static atomic_bool cancelled;
static atomic_bool stopping;
static atomic_bool stillness_is_wanted;
static _Atomic int64_t timeout_seconds;

static char *copy_text(const char *text)
{
    return mem_strndup(text, strlen(text));
}

static void set_phase(enum link_phase phase)
{
    int64_t now_us = clock_steady_us();
    if (link_status.phase == LINK_UP)
        link_status.down_since_us = now_us;
    if (phase == LINK_UP) {
        link_status.total_down_us += link_status.down_since_us ? now_us - link_status.down_since_us : 0;
        link_status.up_since_us = now_us;
    }
    if (phase == LINK_SYNCING) {
        link_status.snapshot.total_bytes = -1;
        link_status.snapshot.read_bytes = 0;
        link_status.snapshot.last_input_us = now_us;
    }
    link_status.phase = phase;
}

static void begin_attempt(struct call *call, void *context)
{
    struct attempt *attempt = context;
    role_settle(call);
    cancelled = stopping;
    attempt->must_wait = server_is_replica() && server_is_loading;
    if (!server_is_replica() || server_is_loading)
        return;
    attempt->host = copy_text(replication.primary_host);
    attempt->port = replication.primary_port;
    attempt->source = copy_text(replication.source_address);
    attempt->with_tls = config.tls.replication;
    attempt->may_lack_room = room_may_run_out();
    int64_t own_port = attempt->with_tls ? config.tls_port : config.port;
    attempt->introduction = (struct introduction){
        .user = copy_text(replication.user),
        .password = copy_text(replication.password),
        .announce_ip = copy_text(replication.announce_ip),
        .announce_port = replication.announce_port ? replication.announce_port : own_port,
        .offset = history_offset(),
        .takes_over = failover_state() == FAILOVER_HANDING_OVER,
    };
    if (history.is_kept)
        memcpy(attempt->introduction.id, history.id, sizeof history.id);
    link_status.attempts++;
    link_status.total_attempts++;
    set_phase(LINK_CONNECTING);
}

static void enter_next_phase(struct call *, void *context)
{
    const struct attempt *attempt = context;
    if (cancelled)
        return;
    if (attempt->next_phase > LINK_HANDSHAKE)
        failover_conclude(nullptr);
    set_phase(attempt->next_phase);
}

static void enter(struct attempt *attempt, enum link_phase phase)
{
    attempt->next_phase = phase;
    errand_run(enter_next_phase, attempt);
}

static bool install_snapshot(struct call *call, struct attempt *attempt)
{
    struct buffer error = {};
    bool installed = rdb_dataset_install(&attempt->dataset, call, &error) ||
                     wire_fail(&attempt->wire, "%.*s", SLICE_ARGS(buffer_slice(&error)));
    buffer_free(&error);
    if (!installed)
        return false;
    replicas_drop_all("this server has had a full sync");
    int db = attempt->dataset.replication_db;
    history_restart(attempt->answer.id, attempt->answer.offset, db >= 0 ? db : 0);
    persistence_data_replaced(call);
    log_write(LOG_NOTICE, "Full sync with the primary is complete: %" PRIu64 " keys",
              attempt->dataset.keys_loaded);
    return true;
}

static void go_up(struct call *call, void *context)
{
    struct attempt *attempt = context;
    if (cancelled || (attempt->answer.is_full && !install_snapshot(call, attempt)))
        return;
    if (!attempt->answer.is_full)
        log_write(LOG_NOTICE, "The primary continues from offset %" PRIu64, history_offset());
    if (strcmp(history.id, attempt->answer.id) != 0) {
        history_rename(attempt->answer.id);
        replicas_drop_all("it has to learn the new replication id");
    }
    attempt->next_phase = LINK_UP;
    enter_next_phase(call, attempt);
    attempt->was_up = is_applying = true;
}

/* If the working directory takes no file, the snapshot has to fit beside the earlier data. */
static bool download(struct attempt *attempt, struct room *room)
{
    int fd = attempt->may_lack_room ? file_open_nameless() : -1;
    if (fd < 0)
        return download_directly(&attempt->wire, &link_status.snapshot, &attempt->dataset);
    bool loaded = download_by_file(&attempt->wire, &link_status.snapshot, fd, room, &attempt->dataset);
    close(fd);
    return loaded;
}

static void take_full_sync(struct attempt *attempt)
{
    struct room room = {&cancelled};
    enter(attempt, LINK_SYNCING);
    if (download(attempt, &room)) {
        errand_run(go_up, attempt);
        rdb_dataset_free(&attempt->dataset);
    }
    room_finish(&room, attempt->was_up);
}

static bool synchronise(struct attempt *attempt)
{
    struct wire *wire = &attempt->wire;
    if (!wire_connect(wire, attempt->host, attempt->port, attempt->source, attempt->with_tls))
        return false;
    enter(attempt, LINK_HANDSHAKE);
    if (!handshake_run(wire, &attempt->introduction, &attempt->answer))
        return false;
    if (attempt->answer.is_full)
        take_full_sync(attempt);
    else
        errand_run(go_up, attempt);
    return attempt->was_up;
}

struct stillness {
    int db;
    bool is_final;
};

static void be_still(struct call *call, void *context)
{
    const struct stillness *stillness = context;
    history.db = stillness->db;
    is_applying = false;
    stillness_is_wanted = false;
    if (stillness->is_final || cancelled)
        set_phase(LINK_DOWN);
    role_settle(call);
    is_applying = link_status.phase == LINK_UP;
}

static void follow(struct attempt *attempt)
{
    /* Only this thread's errands change these while the link is up. */
    while (is_applying) {
        struct stillness stillness = {history.db};
        stillness.is_final = !follow_stream(&attempt->wire, &stillness.db, &stillness_is_wanted);
        errand_run(be_still, &stillness);
    }
}

static void end_attempt(struct call *, void *context)
{
    const struct attempt *attempt = context;
    if (cancelled)
        return;
    log_write(LOG_WARNING, "%s the primary %s:%d: %s", attempt->was_up ? "Lost" : "Cannot sync with",
              attempt->host, attempt->port, attempt->wire.problem);
    set_phase(LINK_DOWN);
    failover_conclude(attempt->wire.problem);
}

/* Returns how many milliseconds to rest, or -1 for as long as nothing changes. */
static int make_attempt(void)
{
    struct attempt attempt = {.wire = {wake_fd, &cancelled, &timeout_seconds}};
    errand_run(begin_attempt, &attempt);
    if (!attempt.host)
        return attempt.must_wait ? QUICK_RETRY_MS : -1;
    if (synchronise(&attempt))
        follow(&attempt);
    wire_close(&attempt.wire);
    errand_run(end_attempt, &attempt);

    mem_free(attempt.host);
    mem_free(attempt.source);
    mem_free(attempt.introduction.user);
    mem_free(attempt.introduction.password);
    mem_free(attempt.introduction.announce_ip);
    return attempt.was_up ? QUICK_RETRY_MS : RETRY_MS;
}

static void *run_link(void *)
{
    pthread_setname_np(pthread_self(), "primary-link");
    while (!stopping) {
        int rest_ms = make_attempt();
        eventfd_t count;
        eventfd_read(wake_fd, &count);
        if (!cancelled && !stopping)
            poll(&(struct pollfd){.fd = wake_fd, .events = POLLIN}, 1, rest_ms);
    }
    return nullptr;
}

void link_retarget(void)
{
    set_phase(LINK_DOWN);
    link_status.attempts = 0;
    cancelled = true;
    if (has_thread) {
        eventfd_write(wake_fd, 1);
    } else if (!stopping) {
        CHECK(pthread_create(&thread, nullptr, run_link, nullptr) == 0);
        has_thread = true;
    }
}

bool link_is_applying(void)
{
    return is_applying;
}

void link_request_stillness(void)
{
    stillness_is_wanted = true;
    eventfd_write(wake_fd, 1);
}

void link_apply_settings(void)
{
    timeout_seconds = replication.timeout;
}

void link_setup(void)
{
    wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    CHECK(wake_fd >= 0);
}

static void cancel_for_good(struct call *, void *)
{
    stopping = cancelled = true;
}

void link_stop(void)
{
    errand_run(cancel_for_good, nullptr);
    if (!has_thread)
        return;
    eventfd_write(wake_fd, 1);
    pthread_join(thread, nullptr);
}
