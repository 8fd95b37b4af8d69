#include "tests/simulation/effects.h"

#include <stdlib.h>

#include "storage/map.h"
#include "tests/simulation/history.h"

struct line {
    uint32_t unit;
    struct buffer key;
    uint32_t task;
    size_t number; /* Keeps one runner's lines in order. */
    struct buffer text;
};

struct lines {
    struct line *items;
    size_t count;
    size_t capacity;
};

/* By the place of an UNLINK: bit i is set if its argument i named a live key, for the first time. */
static struct map live_arguments;

static struct slice name_of_task(const struct plan *plan, uint32_t task, uint64_t *place)
{
    *place = history_place(plan->position, task);
    return (struct slice){(const char *)place, sizeof *place};
}

void effects_before_call(const struct call *call)
{
    if (strcmp(call->command->name, "unlink") != 0)
        return;
    uintptr_t live = 1;
    for (int i = 1; i < call->argc; i++) {
        struct routed_key key = route_key(call->argv[i]);
        struct entry entry;
        bool is_live =
            keyspace_find(share_at(key.shard, call->db)->keyspace, call->argv[i], key.hash, &entry) &&
            entry_deadline(&entry) >= call->now_ms;
        for (int earlier = 1; earlier < i; earlier++)
            is_live &= !slice_equal(call->argv[earlier], call->argv[i]);
        live |= (uintptr_t)is_live << i;
    }
    map_put(&live_arguments, name_of_task(call->runner->plan, call->runner->task, &(uint64_t){}),
            (void *)live);
}

void effects_append_range(struct buffer *to, const struct output *from, struct output_mark start,
                          struct output_mark end)
{
    struct output part = {};
    output_append_range(&part, from, start, end);
    output_flatten(&part);
    buffer_append(to, buffer_slice(&part.bytes));
    output_free(&part);
}

struct slice effects_bytes_of(const struct runner *runner, uint32_t index)
{
    static struct buffer bytes;
    bytes.len = 0;
    struct output_mark start = index > 0 ? runner->effects[index - 1].end : (struct output_mark){};
    effects_append_range(&bytes, &runner->effect_output, start, runner->effects[index].end);
    return buffer_slice(&bytes);
}

static void parse_effect(const struct runner *runner, uint32_t index, struct arguments *words)
{
    struct slice bytes = effects_bytes_of(runner, index);
    struct request request;
    words->count = 0;
    CHECK(request_parse((char *)bytes.data, bytes.len, &(struct request_limits){SIZE_MAX / 2},
                        &(struct request_progress){}, words, &request) == REQUEST_COMPLETE);
}

static void add_line(struct lines *lines, uint32_t unit, const struct effect *effect, struct slice name,
                     const struct slice *arguments, size_t count)
{
    struct line line = {unit, {}, effect->task, lines->count};
    buffer_append(&line.key, count ? arguments[slice_is(name, "xgroup")] : name);
    buffer_printf(&line.text, "db%d %.*s", effect->db, SLICE_ARGS(name));
    for (size_t i = 0; i < count; i++)
        buffer_printf(&line.text, " %.*s", SLICE_ARGS(arguments[i]));
    ARRAY_RESERVE(lines->items, lines->capacity, lines->count + 1);
    lines->items[lines->count++] = line;
}

static void add_effect(struct lines *lines, const struct batch *batch, const struct effect *effect,
                       const struct arguments *words)
{
    const struct task *task = &batch->tasks[effect->task];
    struct slice name = words->items[0];
    bool is_unlink = slice_is(name, "unlink");
    if (task->call_flags & CALL_IN_TRANSACTION || !(is_unlink || slice_is(name, "mset"))) {
        add_line(lines, task->unit, effect, name, words->items + 1, words->count - 1);
        return;
    }
    size_t step = is_unlink ? 1 : 2;
    uintptr_t live =
        (uintptr_t)map_get(&live_arguments, name_of_task(&batch->plan, effect->task, &(uint64_t){}));
    for (size_t i = 1; i < words->count; i += step) {
        if (!is_unlink || live >> i & 1)
            add_line(lines, task->unit, effect, name, words->items + i, step);
    }
}

static int compare_lines(const void *a, const void *b)
{
    const struct line *first = a;
    const struct line *second = b;
    if (first->unit != second->unit)
        return first->unit < second->unit ? -1 : 1;
    int by_key = slice_compare(buffer_slice(&first->key), buffer_slice(&second->key));
    if (by_key)
        return by_key;
    if (first->task != second->task)
        return first->task < second->task ? -1 : 1;
    return first->number < second->number ? -1 : 1;
}

void effects_describe(const struct batch *batch, struct buffer *text)
{
    struct lines lines = {};
    struct arguments words = {};
    for (shard_set used = batch->plan.shards; used;) {
        const struct runner *runner = &batch->runners[shard_set_take(&used)];
        for (uint32_t i = 0; i < runner->effect_count; i++) {
            if (runner->effects[i].db < 0) /* A mark. */
                continue;
            parse_effect(runner, i, &words);
            add_effect(&lines, batch, &runner->effects[i], &words);
        }
    }
    if (lines.count > 0)
        qsort(lines.items, lines.count, sizeof *lines.items, compare_lines);
    for (size_t i = 0; i < lines.count; i++) {
        bool ends_unit = i + 1 == lines.count || lines.items[i + 1].unit != lines.items[i].unit;
        buffer_append(text, buffer_slice(&lines.items[i].text));
        buffer_append(text, ends_unit ? SLICE("\n\n") : SLICE("\n"));
        buffer_free(&lines.items[i].key);
        buffer_free(&lines.items[i].text);
    }
    mem_free(lines.items);
    mem_free(words.items);
}

void effects_list_removals(const struct batch *batch, uint32_t task, struct buffer *commands)
{
    const struct runner *runner = &batch->runners[batch->tasks[task].runner];
    struct arguments words = {};
    for (uint32_t i = 0; i < runner->effect_count; i++) {
        if (runner->effects[i].task != task)
            continue;
        parse_effect(runner, i, &words);
        if (slice_is(words.items[0], "del"))
            buffer_printf(commands, "SELECT %d\nEXISTS %.*s\n", runner->effects[i].db,
                          SLICE_ARGS(words.items[1]));
    }
    mem_free(words.items);
}
