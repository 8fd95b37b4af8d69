#include "server/runner.h"

bool journal_is_on;

struct push *push_list_add(struct push_list *list, const struct push *push)
{
    ARRAY_RESERVE(list->items, list->capacity, list->count + 1);
    static const struct push none;
    const struct push *previous = list->count ? &list->items[list->count - 1] : &none;
    struct push *added = &list->items[list->count++];
    *added = *push;
    added->holds_audience = push->audience && push->audience != previous->audience;
    added->holds_payload = push->payload && push->payload != previous->payload;
    if (added->holds_audience)
        added->audience = blob_retain(push->audience);
    if (added->holds_payload)
        added->payload = blob_retain(push->payload);
    return added;
}

void push_list_clear(struct push_list *list)
{
    for (uint32_t i = 0; i < list->count; i++) {
        if (list->items[i].holds_audience)
            blob_release(list->items[i].audience);
        if (list->items[i].holds_payload)
            blob_release(list->items[i].payload);
    }
    list->count = 0;
}

void push_send(struct call *call, struct client *client, push_delivery *deliver, struct blob *payload)
{
    struct runner *runner = call->runner;
    if (runner->pushes.count == 0)
        plan_keep_in_order(runner->plan);
    runner_place_push(runner,
                      push_list_add(&runner->pushes, &(struct push){client, deliver, .payload = payload}));
}

struct blob *runner_argument_blob(const struct runner *runner, struct slice argument)
{
    const struct long_arguments *kept = runner->long_arguments;
    for (uint32_t i = 0; kept && i < kept->count; i++) {
        if (kept->blobs[i]->data == argument.data && blob_len(kept->blobs[i]) == argument.len)
            return kept->blobs[i];
    }
    return nullptr;
}

[[gnu::noinline]] static void add_long_argument(struct runner *runner, struct slice argument)
{
    struct blob *blob = runner_argument_blob(runner, argument);
    blob = blob ? blob_retain(blob) : blob_from(argument);
    resp_append_blob(&runner->effect_output, blob);
    blob_release(blob);
}

void runner_add_effect(struct runner *runner, int db, const struct slice *argv, int argc)
{
    resp_append_header(&runner->effect_output.bytes, '*', (uint64_t)argc);
    for (int i = 0; i < argc; i++) {
        if (unlikely(argv[i].len >= OUTPUT_NEW_BLOB_MIN))
            add_long_argument(runner, argv[i]);
        else
            resp_append_bulk(&runner->effect_output.bytes, argv[i]);
    }
    runner_end_effect(runner, db);
}

void runner_end_effect(struct runner *runner, int db)
{
    if (runner->effect_count == 0)
        plan_keep_in_order(runner->plan);
    ARRAY_RESERVE(runner->effects, runner->effect_capacity, runner->effect_count + 1);
    runner->effects[runner->effect_count++] =
        (struct effect){output_mark(&runner->effect_output), runner->task, db};
}

void runner_drop_effects(struct runner *runner)
{
    const size_t kept_bytes_max = 1 << 20;
    runner->effect_count = 0;
    output_rewind(&runner->effect_output, (struct output_mark){});
    if (runner->effect_output.bytes.capacity > kept_bytes_max)
        output_free(&runner->effect_output);
}

void runner_clear(struct runner *runner)
{
    output_clear(&runner->reply.output);
    push_list_clear(&runner->pushes);
    runner_drop_effects(runner);
}

void runner_trim(struct runner *runner)
{
    const size_t kept_bytes_max = 1024;
    if (runner->reply.output.bytes.capacity > kept_bytes_max)
        output_free(&runner->reply.output);
    if (runner->effect_output.bytes.capacity > kept_bytes_max)
        output_free(&runner->effect_output);
    if (runner->effect_capacity * sizeof *runner->effects > kept_bytes_max) {
        mem_free(runner->effects);
        runner->effects = nullptr;
        runner->effect_capacity = 0;
    }
    if (runner->pushes.capacity * sizeof *runner->pushes.items > kept_bytes_max) {
        mem_free(runner->pushes.items);
        runner->pushes = (struct push_list){};
    }
}
