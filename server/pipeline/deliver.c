#include "server/pipeline/deliver.h"

#include "server/broadcast.h"
#include "server/persistence/journal.h"
#include "server/pipeline/home_clients.h"

/* A reply this large is handed over rather than copied, if nothing else is in its way. */
enum { HAND_OVER_BYTES = 256 * 1024 };

/* One batch's pushes for the clients of another home. */
struct parcel {
    struct mail mail;
    struct push_list pushes;
};

/* The runners that have pushes left, with how far each has been read. */
struct push_sources {
    const struct push *next[SHARDS_MAX + 1];
    const struct push *end[SHARDS_MAX + 1];
    unsigned count;
};

static void add_source(struct push_sources *sources, const struct runner *runner)
{
    if (runner->pushes.count == 0)
        return;
    sources->next[sources->count] = runner->pushes.items;
    sources->end[sources->count++] = runner->pushes.items + runner->pushes.count;
}

static void sort_push(struct batch *batch, struct parcel **parcels, shard_set *addressed,
                      const struct push *push)
{
    shard_set receivers =
        push->audience ? audience_homes(push->audience) : shard_bit(push->client->home->index);
    while (receivers) {
        unsigned index = shard_set_take(&receivers);
        if (index == batch->plan.home) {
            ARRAY_RESERVE(batch->own_pushes, batch->own_push_capacity, batch->own_push_count + 1);
            batch->own_pushes[batch->own_push_count++] = push;
            continue;
        }
        if (!(*addressed & shard_bit(index))) {
            *addressed |= shard_bit(index);
            parcels[index] = mem_zalloc(sizeof(struct parcel));
            parcels[index]->mail.kind = MAIL_PARCEL;
        }
        push_list_add(&parcels[index]->pushes, push);
    }
}

static uint64_t place_of(const struct push *push)
{
    return (uint64_t)push->task << 32 | push->wake_rank;
}

void deliver_retire(struct plan *plan)
{
    struct batch *batch = (struct batch *)plan;
    journal_retire(batch);
    struct push_sources sources;
    sources.count = 0;
    add_source(&sources, batch->local);
    for (shard_set used = plan->shards; used;)
        add_source(&sources, &batch->runners[shard_set_take(&used)]);

    struct parcel *parcels[SHARDS_MAX];
    shard_set addressed = 0;
    while (sources.count > 0) {
        unsigned oldest = 0;
        for (unsigned i = 1; i < sources.count; i++)
            oldest = place_of(sources.next[i]) < place_of(sources.next[oldest]) ? i : oldest;
        const struct push *push = sources.next[oldest];
        for (uint64_t place = place_of(push); push < sources.end[oldest] && place_of(push) == place; push++)
            sort_push(batch, parcels, &addressed, push);
        sources.next[oldest] = push;
        if (push == sources.end[oldest]) {
            sources.count--;
            sources.next[oldest] = sources.next[sources.count];
            sources.end[oldest] = sources.end[sources.count];
        }
    }
    while (addressed) {
        unsigned index = shard_set_take(&addressed);
        home_post(homes.all[index], &parcels[index]->mail);
    }
}

static void deliver_push(const struct push *push)
{
    if (push->audience)
        broadcast_deliver(push, this_home->index);
    else if (likely(client_takes_pushes(push->client)))
        push->deliver(push->client, push->payload);
}

void deliver_mail(struct mail *mail)
{
    if (mail->kind == MAIL_BATCH) {
        deliver_batch((struct batch *)((char *)mail - offsetof(struct batch, mail)));
        return;
    }
    struct parcel *parcel = (struct parcel *)mail;
    for (uint32_t i = 0; i < parcel->pushes.count; i++)
        deliver_push(&parcel->pushes.items[i]);
    push_list_clear(&parcel->pushes);
    mem_free(parcel->pushes.items);
    mem_free(parcel);
}

static void copy_reply(struct output *to, struct output *from, struct output_mark start,
                       struct output_mark end)
{
    if (unlikely(end.offset > HAND_OVER_BYTES) && start.offset == 0 && end.offset == from->bytes.len &&
        from->splice_count == 0 && to->bytes.len == 0) {
        struct buffer unused = to->bytes;
        to->bytes = from->bytes;
        from->bytes = unused;
        return;
    }
    output_append_range(to, from, start, end);
}

/* `*sum` carries the replies of a split command's earlier pieces. */
static void deliver_reply(const struct task *task, struct output *from, struct output_mark start,
                          uint64_t *sum)
{
    struct output *to = &task->client->connection.output;
    switch (task->reply) {
    case REPLY_ITEM:
        start.offset += SLICE("*1\r\n").len;
        output_append_range(to, from, start, task->reply_end);
        break;
    case REPLY_WHOLE:
        copy_reply(to, from, start, task->reply_end);
        break;
    default:
        /* A piece has one key, so it replied ":0" or ":1". */
        *sum += from->bytes.data[start.offset + 1] == '1';
        if (task->reply == REPLY_LAST_ADDEND) {
            resp_append_header(&to->bytes, ':', *sum);
            *sum = 0;
        }
    }
}

/* Whether the two tasks' replies are adjacent both in their runner and in their client's output. */
static bool follows_on(const struct task *task, const struct task *next)
{
    return next->client == task->client && next->runner == task->runner && next->reply == REPLY_WHOLE &&
           task->reply == REPLY_WHOLE;
}

/* For the clients from number `first` on whose replies have all been written by `last_task`. Returns the
 * number of the next. */
static uint32_t update_expectations(const struct batch *batch, uint32_t first, uint32_t last_task)
{
    for (; first < batch->client_count; first++) {
        struct client *client = batch->clients[first];
        if (client && client->end_task > last_task + 1)
            break;
        if (client)
            home_update_expectations(client);
    }
    return first;
}

void deliver_batch(struct batch *batch)
{
    struct output_mark read_up_to[SHARDS_MAX + 1];
    memset(read_up_to, 0, (shard_count + 1) * sizeof *read_up_to);
    const struct push **pushes = batch->own_pushes;
    uint32_t pushed = 0;
    uint32_t updated = 0;
    uint64_t sum = 0;

    uint32_t count = batch->plan.task_count;
    for (uint32_t index = 0; index < count; index++) {
        bool interleave = batch->has_listeners && pushed < batch->own_push_count;
        uint32_t next_push_at = interleave ? pushes[pushed]->task : count - 1;
        while (index + 1 < count && index < next_push_at &&
               follows_on(&batch->tasks[index], &batch->tasks[index + 1]))
            index++;
        const struct task *task = &batch->tasks[index];
        if (task->reply != REPLY_NONE)
            deliver_reply(task, &batch->runners[task->runner].reply.output, read_up_to[task->runner], &sum);
        read_up_to[task->runner] = task->reply_end;

        /* A push never lands inside the reply of a transaction or split command. */
        if (index >= next_push_at && (index + 1 == count || !batch->plan.needs[index + 1].continues)) {
            if (pushed < batch->own_push_count)
                updated = update_expectations(batch, updated, index);
            for (; pushed < batch->own_push_count && pushes[pushed]->task <= index; pushed++)
                deliver_push(pushes[pushed]);
        }
    }
    for (uint32_t i = 0; i < batch->client_count; i++) {
        if (batch->clients[i])
            home_leave_batch(batch->clients[i]);
    }
    batch_clear(batch);
}
