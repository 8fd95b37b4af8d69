#include "server/pipeline/home.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "server/memory/client_eviction.h"
#include "server/memory/eviction.h"
#include "server/persistence/aof_file.h"
#include "server/persistence/snapshot_walk.h"
#include "server/pinning.h"
#include "server/pipeline/arrivals.h"
#include "server/pipeline/busy.h"
#include "server/pipeline/chores.h"
#include "server/pipeline/deliver.h"
#include "server/pipeline/execute.h"
#include "server/pipeline/home_clients.h"
#include "server/pipeline/intake.h"
#include "server/pipeline/prefetch.h"
#include "server/pipeline/route.h"
#include "server/pipeline/sending.h"
#include "server/replication/replication.h"
#include "server/stats.h"
#include "storage/base/clock.h"
#include "storage/base/log.h"
#include "storage/value.h"

/* In a long turn, replies leave after every so many tasks, or bytes for the append-only file. */
enum { TASKS_PER_SUBMISSION = 4096, JOURNAL_BYTES_PER_SUBMISSION = 512 * 1024 };

enum { UNPIPELINED_TASKS_PER_INPUT = 2, LIGHT_BYTES_PER_INPUT = 8192 };

struct homes homes;
thread_local struct home *this_home;

static sem_t home_reported; /* Posted by each home when it has started, and when it has stopped. */
static atomic_bool stopping;
static atomic_bool io_uring_refused;

void home_post(struct home *home, struct mail *mail)
{
    mailbox_post(&home->mailbox, &mail->letter);
    doorbell_ring(&home->doorbell);
}

void homes_ring_all(void)
{
    for (unsigned index = 0; index < shard_count; index++)
        doorbell_ring(&homes.all[index]->doorbell);
}

static void hand_back(struct plan *plan)
{
    struct batch *batch = (struct batch *)plan;
    struct home *home = batch->home;
    mailbox_post(&home->mailbox, &batch->mail.letter);
    atomic_store_explicit(&home->batch_is_back, true, memory_order_release);
    if (home != this_home)
        doorbell_ring(&home->doorbell);
}

static void nudge(unsigned index)
{
    doorbell_ring(&homes.all[index]->doorbell);
}

static void read_mail(struct home *home)
{
    struct letter *next;
    for (struct letter *letter = mailbox_collect(&home->mailbox); letter; letter = next) {
        next = letter_next(letter);
        deliver_mail((struct mail *)letter);
    }
}

static bool batch_is_back(struct home *home)
{
    return atomic_load_explicit(&home->batch_is_back, memory_order_acquire);
}

/* Returns without the network having been served meanwhile, unless a script runs for too long: whoever has a
 * shard is running it, so waits are short, and input that is not read cannot pile up. */
static void see_batch_through(struct home *home)
{
    struct plan *plan = &home->batch->plan;
    order_advance(homes.order, plan);
    while (!batch_is_back(home)) {
        doorbell_clear(&home->doorbell);
        order_advance(homes.order, plan);
        if (batch_is_back(home))
            break;
        if (busy_error())
            busy_turn(home, true);
        else
            doorbell_wait(&home->doorbell);
    }
    atomic_store_explicit(&home->batch_is_back, false, memory_order_relaxed);
}

static void run_batch(struct home *home)
{
    route_publish(home->batch);
    home->batch_in_order = true;
    pthread_mutex_unlock(&home->lock);
    see_batch_through(home);
    pthread_mutex_lock(&home->lock);
    home->batch_in_order = false;
    read_mail(home);
    home_release_leavers(home);
}

/* Returns how many tasks there were. */
static uint64_t run_batches(struct home *home)
{
    struct batch *batch = home->batch;
    uint64_t tasks = 0;
    uint64_t submitted_at = 0;
    chores_add_timed(batch);
    eviction_begin_turn(home);
    for (;;) {
        chores_add_pending(batch);
        if (!client_eviction_add_chore(batch) && !eviction_add_chores(batch))
            intake_fill(batch);
        if (batch->plan.task_count == 0 && !batch->plan.in_order && !chores_are_pending(home))
            return tasks;
        tasks += batch->plan.task_count;
        bool froze = batch->freezes;
        run_batch(home);

        /* Other homes may have ordered commands behind a frozen one that they admitted under the old
         * settings. Its reply leaves only after the next batch, which waits for those. */
        if (froze) {
            plan_keep_in_order(&batch->plan);
        } else if (tasks - submitted_at >= TASKS_PER_SUBMISSION ||
                   aof_file_buffered_bytes() >= JOURNAL_BYTES_PER_SUBMISSION) {
            linger_end(&home->linger);
            home_send_output(home);
            loop_submit(home->loop);
            submitted_at = tasks;
        }
    }
}

unsigned home_take_events(struct home *home)
{
    doorbell_clear(&home->doorbell);
    home->now_us = clock_steady_us();
    unsigned inputs = loop_dispatch(home->loop);
    home_welcome_arrivals(home);
    return inputs;
}

static uint64_t traffic_bytes(void)
{
    return counters.net_input_bytes + counters.net_output_bytes;
}

static void take_turn(struct home *home)
{
    pthread_mutex_lock(&home->lock);
    uint64_t traffic_before = traffic_bytes();
    unsigned inputs = home_take_events(home);
    read_mail(home);
    uint64_t tasks = run_batches(home);
    /* Waiting for a batch may have used up a ring that was meant for something else. */
    read_mail(home);
    home_welcome_arrivals(home);
    replication_end_turn(home);
    bool pipelined = tasks > (uint64_t)inputs * UNPIPELINED_TASKS_PER_INPUT;
    bool lingers = linger_goes_on(&home->linger, pipelined && inputs > 0, home->now_us);
    home_send_output(home);
    chores_set_alarm(home);
    bool has_work = lingers || home->first_ready || home->upkeep_due || chores_are_pending(home);
    has_work |= eviction_is_unfinished(home);
    bool is_heavy = traffic_bytes() - traffic_before > (uint64_t)(inputs + 1) * LIGHT_BYTES_PER_INPUT;
    bool polls = polling_goes_on(&home->polling, inputs > 0, pipelined || is_heavy, home->now_us);
    pthread_mutex_unlock(&home->lock);

    preemption_note_turn(&home->preemption, inputs, home->now_us);
    has_work |= snapshot_wants_step(home->index);
    has_work |= reclaim_step();
    if (has_work || stopping || busy_error())
        loop_wait(home->loop, false);
    else if (polls)
        doorbell_poll_loop(&home->doorbell, home->polling.until_us);
    else
        doorbell_wait_in_loop(&home->doorbell);
}

static struct loop *open_loop(void)
{
    if (config.io_backend != IO_BACKEND_EPOLL && !io_uring_refused) {
        struct loop *loop = loop_new(LOOP_IO_URING, &home_loop_events);
        if (loop)
            return loop;
        if (config.io_backend == IO_BACKEND_IO_URING) {
            log_write(LOG_WARNING, "io_uring is not available (%s); try --io-backend auto", strerror(errno));
            return nullptr;
        }
        log_write(LOG_NOTICE, "io_uring is not available (%s), so epoll is used", strerror(errno));
        io_uring_refused = true;
    }
    struct loop *loop = loop_new(LOOP_EPOLL, &home_loop_events);
    if (!loop)
        log_write(LOG_WARNING, "Cannot set up epoll: %s", strerror(errno));
    return loop;
}

static void *run_home(void *argument)
{
    struct home *home = this_home = argument;
    pinning_place_home(home->index);
    char name[16];
    snprintf(name, sizeof name, "shard-%u", home->index);
    pthread_setname_np(pthread_self(), name);
    pthread_getcpuclockid(pthread_self(), &home->cpu_clock);
    stats_thread_start();
    preemption_start(&home->preemption);
    home->batch = batch_new(home, home->index);
    home->loop = open_loop();
    doorbell_init(&home->doorbell, home->loop);
    bool started = home->loop != nullptr;
    sem_post(&home_reported);

    while (started && !stopping) {
        if (busy_error())
            busy_turn(home, true);
        else
            take_turn(home);
    }
    sem_post(&home_reported);
    /* The thread stays, so that what only it points to does not look like a leak. */
    for (;;)
        pause();
    return nullptr;
}

static void await_report(void)
{
    while (sem_wait(&home_reported) != 0)
        continue;
}

bool homes_start(void)
{
    static const struct order_hooks hooks = {
        .now_ms = clock_unix_ms,
        .run = execute_tasks,
        .prefetch = prefetch_parts,
        .retire = deliver_retire,
        .hand_back = hand_back,
        .nudge = nudge,
    };
    homes.order = order_new(&hooks);
    sem_init(&home_reported, 0, 0);
    for (unsigned index = 0; index < shard_count; index++) {
        struct home *home = homes.all[index] = mem_zalloc_lines(sizeof *home);
        home->index = index;
        pthread_mutex_init(&home->lock, nullptr);
    }
    /* One at a time, so that only the first has to find out whether io_uring is allowed. */
    for (unsigned index = 0; index < shard_count; index++) {
        pthread_t thread;
        int error = pthread_create(&thread, nullptr, run_home, homes.all[index]);
        if (error) {
            log_write(LOG_WARNING, "Cannot start a thread: %s", strerror(error));
            return false;
        }
        pthread_detach(thread);
        await_report();
        if (!homes.all[index]->loop)
            return false;
    }
    return true;
}

void homes_stop(void)
{
    stopping = true;
    homes_ring_all();
    for (unsigned index = 0; index < shard_count; index++)
        await_report();
}

bool homes_use_io_uring(void)
{
    return config.io_backend != IO_BACKEND_EPOLL && !io_uring_refused;
}
