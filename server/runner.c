#include "server/runner.h"

bool journal_is_on;

static bool starts_run(const struct push_list *list, uint32_t index)
{
    struct blob *payload = list->items[index].payload;
    return payload && (index == 0 || list->items[index - 1].payload != payload);
}

void push_list_add(struct push_list *list, struct push push)
{
    ARRAY_RESERVE(list->items, list->capacity, list->count + 1);
    list->items[list->count] = push;
    if (starts_run(list, list->count++))
        blob_retain(push.payload);
}

void push_list_clear(struct push_list *list)
{
    for (; list->count > 0; list->count--) {
        if (starts_run(list, list->count - 1))
            blob_release(list->items[list->count - 1].payload);
    }
}

void push_send(struct call *call, struct client *client, push_delivery *deliver, struct blob *payload)
{
    struct runner *runner = call->runner;
    if (runner->pushes.count == 0)
        runner_keep_in_order(runner);
    push_list_add(&runner->pushes, (struct push){client, deliver, payload, runner->task});
}

void runner_add_effect(struct runner *runner, int db, const struct slice *argv, int argc)
{
    if (runner->effect_count == 0)
        runner_keep_in_order(runner);
    resp_append_header(&runner->effect_bytes, '*', (uint64_t)argc);
    for (int i = 0; i < argc; i++)
        resp_append_bulk(&runner->effect_bytes, argv[i]);
    ARRAY_RESERVE(runner->effects, runner->effect_capacity, runner->effect_count + 1);
    runner->effects[runner->effect_count++] = (struct effect){runner->effect_bytes.len, runner->task, db};
}

void runner_clear(struct runner *runner)
{
    const size_t kept_bytes_max = 1 << 18;
    output_clear(&runner->reply.output);
    push_list_clear(&runner->pushes);
    runner->effect_count = 0;
    runner->effect_bytes.len = 0;
    if (runner->effect_bytes.capacity > kept_bytes_max)
        buffer_free(&runner->effect_bytes);
}
