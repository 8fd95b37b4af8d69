#include "server/persistence/journal.h"

#include <sched.h>

#include "server/client.h"
#include "server/memory/exempt.h"
#include "server/pipeline/home.h"

/* An effect in this database is not a command: its bytes are a struct mark. */
enum { MARK_DB = -2, NO_DB = -1 };

struct mark {
    void (*reached)(void *context);
    void *context;
};

/* How far a runner's effects have been merged. */
struct source {
    const struct effect *next;
    const struct effect *end;
    const struct output *output;
    struct output_mark start; /* Of the next. */
};

/* Of the thread that is retiring batches. */
static struct {
    alignas(CACHE_LINE) struct journal_consumer *consumers;
    struct output merged;
    struct buffer marks; /* Those of the unit being merged. */
    int db;
    _Atomic uint64_t offset;
} stream = {.db = NO_DB};

static unsigned consumer_count; /* As of the latest frozen call, which the stream may not have reached. */
static atomic_bool halted;

uint64_t journal_offset(void)
{
    return stream.offset;
}

void journal_halt(void)
{
    halted = true;
}

bool journal_is_halted(void)
{
    return halted;
}

void journal_mark(struct call *call, void (*reached)(void *context), void *context)
{
    struct mark mark = {reached, context};
    buffer_append(&call->runner->effect_output.bytes, (struct slice){(const char *)&mark, sizeof mark});
    runner_end_effect(call->runner, MARK_DB);
}

static void add_consumer(void *context)
{
    struct journal_consumer *consumer = context;
    consumer->next = stream.consumers;
    stream.consumers = consumer;
}

static void remove_consumer(void *context)
{
    struct journal_consumer **link = &stream.consumers;
    while (*link != context)
        link = &(*link)->next;
    *link = (*link)->next;
}

void journal_attach(struct call *call, struct journal_consumer *consumer)
{
    journal_is_on = ++consumer_count > 0;
    journal_mark(call, add_consumer, consumer);
}

void journal_detach(struct call *call, struct journal_consumer *consumer)
{
    journal_is_on = --consumer_count > 0;
    journal_mark(call, remove_consumer, consumer);
}

static uint64_t merged_end(void)
{
    return atomic_load_explicit(&stream.offset, memory_order_relaxed) + output_size(&stream.merged);
}

static void pass_on(void)
{
    if (stream.merged.bytes.len == 0)
        return;
    uint64_t end = merged_end();
    for (struct journal_consumer *each = halted ? nullptr : stream.consumers; each; each = each->next)
        each->append(&stream.merged, end);
    atomic_store_explicit(&stream.offset, end, memory_order_release);
    output_rewind(&stream.merged, (struct output_mark){});
    if (!exempt_may_keep(stream.merged.bytes.capacity))
        output_free(&stream.merged);
}

static void reach_marks(void)
{
    pass_on();
    stream.db = NO_DB;
    for (size_t at = 0; at < stream.marks.len; at += sizeof(struct mark)) {
        struct mark mark;
        memcpy(&mark, stream.marks.data + at, sizeof mark);
        mark.reached(mark.context);
    }
    stream.marks.len = 0;
}

[[gnu::noinline]] static void select_database(int db)
{
    char digits[INT_TEXT_MAX];
    buffer_append(&stream.merged.bytes, SLICE("*2\r\n$6\r\nSELECT\r\n"));
    resp_append_bulk(&stream.merged.bytes, (struct slice){digits, int_format(digits, db)});
    stream.db = db;
}

/* Returns how many commands the task added. */
static inline size_t merge_task(struct source *source, uint32_t task)
{
    size_t commands = 0;
    for (; source->next != source->end && source->next->task == task; source->next++) {
        const struct effect *effect = source->next;
        struct output_mark start = source->start;
        source->start = effect->end;
        if (unlikely(effect->db == MARK_DB)) {
            buffer_append(&stream.marks,
                          (struct slice){source->output->bytes.data + start.offset, sizeof(struct mark)});
            continue;
        }
        if (unlikely(effect->db != stream.db))
            select_database(effect->db);
        output_append_range(&stream.merged, source->output, start, effect->end);
        commands++;
    }
    return commands;
}

static void wrap_in_transaction(struct output_mark start)
{
    output_insert(&stream.merged, start, SLICE("*1\r\n$5\r\nMULTI\r\n"));
    buffer_append(&stream.merged.bytes, SLICE("*1\r\n$4\r\nEXEC\r\n"));
}

static void merge_batch(const struct batch *batch, struct source *sources)
{
    const uint32_t count = batch->plan.task_count;
    for (uint32_t index = 0; index < count;) {
        const struct task *first = &batch->tasks[index];
        struct output_mark start = output_mark(&stream.merged);
        size_t commands = 0;
        do {
            commands += merge_task(&sources[batch->tasks[index].runner], index);
        } while (++index < count && batch->plan.needs[index].continues);

        /* What a chore removes, it removes key by key. */
        if (commands > 1 && first->client)
            wrap_in_transaction(start);
        /* A read that came across an expired key has nothing of its own to lose. */
        if (commands > 0 && first->client && !(first->command && first->command->flags & CMD_READONLY))
            atomic_store_explicit(&first->client->journal_offset, merged_end(), memory_order_relaxed);
        if (unlikely(stream.marks.len))
            reach_marks();
    }
    pass_on();
}

/* Returns whether the runner has any effects. */
static bool open_source(struct source *source, const struct runner *runner)
{
    *source = (struct source){};
    if (runner->effect_count == 0)
        return false;
    *source =
        (struct source){runner->effects, runner->effects + runner->effect_count, &runner->effect_output};
    return true;
}

void journal_retire(struct batch *batch)
{
    /* By runner. Only those of the batch's shards, and the local one, are set. */
    struct source sources[SHARDS_MAX + 1];
    bool has_effects = open_source(&sources[shard_count], batch->local);
    for (shard_set used = batch->plan.shards; used;) {
        unsigned shard = shard_set_take(&used);
        has_effects |= open_source(&sources[shard], &batch->runners[shard]);
    }
    if (has_effects)
        merge_batch(batch, sources);
}

void journal_catch_up(struct call *call)
{
    /* All earlier batches have run. Once they are retired nobody else can retire any, until this one ends. */
    struct batch *batch = (struct batch *)call->runner->plan;
    while (order_finished_mark(homes.order) != batch->plan.position)
        sched_yield();
    journal_retire(batch);
    for (unsigned index = 0; index <= shard_count; index++)
        runner_drop_effects(&batch->runners[index]);
}
