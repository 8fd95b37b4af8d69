#include <stdio.h>
#include <stdlib.h>

#include "server/client.h"
#include "server/pipeline/home.h"
#include "server/pipeline/pause.h"
#include "server/waiters.h"
#include "tests/simulation/backup.h"
#include "tests/simulation/chance.h"
#include "tests/simulation/clock.h"
#include "tests/simulation/fibers.h"
#include "tests/simulation/observer.h"
#include "tests/simulation/peers.h"
#include "tests/simulation/runs.h"

enum { STEPS_MAX = 3000000, HURRIED_STEPS_MAX = 200000, IDLE_STEP_US_MAX = 40000, WALL_JUMP_MS = 50 };

struct world {
    const struct workload *workload;
    unsigned active_clients; /* All but the inspector, until the others are done. */
    unsigned commands_sent[CLIENTS_MAX];
    uint64_t mark_at_hang_up[CLIENTS_MAX];
    unsigned send_odds; /* Each of these is the odds against, at every step. Zero means never. */
    unsigned time_odds;
    unsigned snapshot_odds;
};

static const struct client *client_of(unsigned number)
{
    return (const struct client *)peers[number].connection;
}

static void hang_up(struct world *world, unsigned number)
{
    peers[number].state = chance_one_in(2) ? PEER_HALF_CLOSED : PEER_RESET;
    world->mark_at_hang_up[number] = observer.finished_mark;
}

/* Returns whether the client had anything to do. */
static bool let_client_act(struct world *world, unsigned number)
{
    const struct client_script *script = &world->workload->scripts[number];
    unsigned *sent = &world->commands_sent[number];
    if (peers[number].state != PEER_OPEN || !client_of(number))
        return false;
    if (*sent == script->count) {
        if (script->hangs_up)
            hang_up(world, number);
        return script->hangs_up;
    }
    unsigned room = (unsigned)client_of(number)->command_count + script->window - *sent;
    for (unsigned left = room ? 1 + chance_below(room) : 0; left > 0 && *sent < script->count; left--)
        buffer_append(&peers[number].sent, script_line(script, (*sent)++));
    return room > 0;
}

static bool let_a_client_act(struct world *world)
{
    unsigned first = chance_below(world->active_clients);
    for (unsigned i = 0; i < world->active_clients; i++) {
        if (let_client_act(world, (first + i) % world->active_clients))
            return true;
    }
    return false;
}

static void let_time_pass(void)
{
    clock_advance_us(chance_below(IDLE_STEP_US_MAX));
    if (chance_one_in(20))
        clock_set_unix_ms(clock_unix_ms() - WALL_JUMP_MS + chance_below(2 * WALL_JUMP_MS));
}

/* With every thread asleep, nothing may be left that only the next tick would pick up. */
static const char *work_left_at(const struct home *home)
{
    const struct waiter *soonest = timers_soonest(&home->timers);
    if (home->batch_in_order)
        return "a batch in the order";
    if (home->mailbox.stack.head || home->arrivals.stack.head)
        return "unread mail";
    if (home->first_ready || home->killed_clients || home->dropped_watchers)
        return "clients or chores in its queues";
    if (soonest && !peers_alarm_rings_by(home->loop, soonest->due_us))
        return "no alarm for a timeout";
    for (const struct client *client = home->first_client; client; client = client->next) {
        if (connection_unsent(&client->connection) > 0)
            return "unsent output";
        if (client->connection.input_ended)
            return "a client that has hung up";
        bool has_input = connection_unparsed(&client->connection) > 0;
        if (client->postponed.len ? !pause_stops_writes()
            : client->waiter      ? client->waiter->ended
                                  : has_input)
            return "a client that could go on";
        if (client->waiter && client->waiter->timeout_ms && !client->waiter->timer_place)
            return "no timer for a timeout";
    }
    return nullptr;
}

static bool has_stalled(void)
{
    for (unsigned index = 0; index < shard_count; index++) {
        const char *work = work_left_at(homes.all[index]);
        if (work) {
            printf("Stall: every thread is asleep, but home %u has %s.\n", index, work);
            return true;
        }
    }
    return false;
}

/* Gives up on some who would wait for ever. Returns whether any client was still blocked. */
static bool tend_blocked_clients(struct world *world)
{
    bool any = false;
    for (unsigned number = 0; number < world->active_clients; number++) {
        const struct waiter *waiter = client_of(number) ? client_of(number)->waiter : nullptr;
        any |= waiter || (client_of(number) && client_of(number)->postponed.len);
        if (waiter && !waiter->timeout_ms && chance_one_in(8))
            hang_up(world, number);
    }
    return any;
}

/* Runs until the active clients have nothing more to send or to wait for. */
static bool play(struct world *world)
{
    for (unsigned step = 0; step < STEPS_MAX; step++) {
        if (chance_one_in(world->send_odds))
            let_a_client_act(world);
        /* Homes that cannot keep up with the ticks would never all be idle, so in the end time waits for
         * them. */
        if (world->time_odds && step < HURRIED_STEPS_MAX && chance_one_in(world->time_odds))
            let_time_pass();
        if (world->snapshot_odds && chance_one_in(world->snapshot_odds)) {
            world->snapshot_odds = 0;
            backup_start_snapshot();
        }
        if (fibers_step())
            continue;
        /* Filling the log takes a stall that outlasts all that the others can do. */
        if ((world->workload->fills_log && let_a_client_act(world)) || fibers_end_a_stall())
            continue;
        if (has_stalled())
            return false;
        if (let_a_client_act(world))
            continue;
        if (!tend_blocked_clients(world))
            return true;
        let_time_pass();
    }
    printf("Livelock: the run did not end.\n");
    return false;
}

/* A hang-up takes effect when its home notices, which is not at any one place in the order. But it cannot be
 * before a batch that had finished by then, or before a command that still woke the client. */
static void record_hang_up(const struct world *world, struct history *history, unsigned number)
{
    uint64_t place = history_place(world->mark_at_hang_up[number] - 1, UINT32_MAX);
    if (observer.last_woken_at[number] > place)
        place = observer.last_woken_at[number];
    history_add(history, (struct event){.place = place, .kind = STEP_HANG_UP, .client = number});
    history->was_cut_off[number] = true;
}

/* The input is RESP2. Its strings have no line ends. */
static unsigned count_replies(struct slice input)
{
    unsigned replies = 0;
    long missing_lines = 0;
    for (const char *line = input.data; line < input.data + input.len; missing_lines--) {
        if (missing_lines == 0) {
            replies++;
            missing_lines = 1;
        }
        if ((line[0] == '*' || line[0] == '$') && line[1] != '-')
            missing_lines += line[0] == '$' ? 1 : strtol(line + 1, nullptr, 10);
        line = (const char *)rawmemchr(line, '\n') + 1;
    }
    return missing_lines == 0 ? replies : 0;
}

static bool has_run_everything(const struct workload *workload, unsigned number)
{
    unsigned count = workload->scripts[number].count;
    if (!workload->is_rough)
        return observer.commands_ordered[number] == count;
    if (number == PLAIN_CLIENT)
        return count_replies(buffer_slice(&peers[number].received)) == count;
    return client_of(number) ? client_of(number)->command_count == count : number >= STEADY_CLIENTS;
}

bool run_sharded(const struct workload *workload, struct history *history)
{
    static const unsigned slice_blocks[] = {20, 100, 100, 500, 500, 3000};
    static const unsigned stall_odds[] = {0, 10, 50, 300};
    observer = (struct observer){history, workload};
    run_make_databases(workload, workload->shards);
    run_start_server(workload->client_count);

    unsigned blocks = workload->fills_log ? 1000 : CHANCE_PICK(slice_blocks);
    fibers_set_preemption(blocks, CHANCE_PICK(stall_odds));
    observer.meddling_odds = chance_one_in(2) ? 2 + chance_below(10) : 0;
    struct world world = {workload, workload->client_count - 1};
    world.send_odds = 1 + chance_below(1 + 4000 / blocks);
    /* Every home has work at each tick, so time must pass slowly enough for them all to keep up. */
    world.time_odds =
        workload->fills_log ? 0 : (1 + 1000 / blocks) * workload->shards * (2 + chance_below(30));

    world.snapshot_odds = workload->fills_log || chance_one_in(2) ? 0 : 20 + 40000 / blocks;

    bool ended = play(&world);
    world.time_odds = world.snapshot_odds = 0;
    world.active_clients++;
    ended = ended && play(&world);
    if (ended && !backup_finish(history)) {
        printf("Stall: the snapshot has not ended.\n");
        ended = false;
    }

    for (unsigned number = 0; number < workload->client_count; number++) {
        history->received[number] = history_keep(history, buffer_slice(&peers[number].received));
        if (peers[number].state != PEER_OPEN) {
            record_hang_up(&world, history, number);
        } else if (ended && !has_run_everything(workload, number)) {
            printf("Not every command of client %u was run and answered.\n", number + 1);
            ended = false;
        }
    }
    history->journal = history_keep(history, buffer_slice(&observer.journal));
    return ended;
}
