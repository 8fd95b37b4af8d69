#include "server/broadcast.h"

#include "server/client.h"
#include "server/pipeline/home.h"

/* Messages are joined up to this size. */
enum { JOINED_BYTES_MAX = 64 * 1024 };

struct audience {
    shard_set homes;
    struct member {
        struct client *client;
        /* A home must not look at another's client, which may have been freed by then. */
        unsigned home_index;
    } members[];
};

static struct audience *audience_in(const struct blob *blob)
{
    return (struct audience *)blob->data;
}

static size_t member_count(const struct blob *audience)
{
    return (blob_len(audience) - sizeof(struct audience)) / sizeof(struct member);
}

void audience_add(struct blob **audience, struct client *client)
{
    if (!*audience) {
        *audience = blob_new(sizeof(struct audience) + sizeof(struct member));
        blob_set_len(*audience, sizeof(struct audience));
        audience_in(*audience)->homes = 0;
    }
    struct blob *blob = *audience = blob_resize(*audience, blob_len(*audience) + sizeof(struct member));
    audience_in(blob)->members[member_count(blob) - 1] = (struct member){client, client->home->index};
    audience_in(blob)->homes |= shard_bit(client->home->index);
}

void audience_remove(struct blob **audience, size_t place)
{
    if (member_count(*audience) == 1) {
        blob_release(*audience);
        *audience = nullptr;
        return;
    }
    struct blob *blob = *audience = blob_reserve(*audience, blob_len(*audience));
    blob_set_len(blob, blob_len(blob) - sizeof(struct member));
    audience_in(blob)->members[place] = audience_in(blob)->members[member_count(blob)];
}

shard_set audience_homes(const struct blob *audience)
{
    return audience_in(audience)->homes;
}

/* The latest push, if the message can be appended to it without any client seeing a different order. */
static struct push *joinable_push(struct runner *runner, const struct blob *audience, size_t size)
{
    if (runner->pushes.count == 0 || runner->wake_rank || ((const struct batch *)runner->plan)->has_listeners)
        return nullptr;
    struct push *last = &runner->pushes.items[runner->pushes.count - 1];
    bool adjacent = last->audience == audience && last->task + 1 >= runner->task && !last->wake_rank;
    /* Where a unit of several tasks ends, other shards may serve the waiters that it woke. */
    const struct task_need *needs = runner->plan->needs;
    if (adjacent && last->task != runner->task && needs[last->task].continues &&
        !needs[runner->task].continues)
        return nullptr;
    return adjacent && blob_len(last->payload) + size <= JOINED_BYTES_MAX ? last : nullptr;
}

void broadcast_send(struct call *call, struct blob *audience, const struct slice *parts, size_t part_count)
{
    size_t most = REPLY_HEADER_MAX;
    for (size_t i = 0; i < part_count; i++)
        most += resp_bulk_room(parts[i]);

    struct runner *runner = call->runner;
    struct push *push = joinable_push(runner, audience, most);
    if (!push) {
        plan_keep_in_order(runner->plan);
        push = push_list_add(&runner->pushes, &(struct push){.audience = audience});
        push->payload = blob_new(most);
        blob_set_len(push->payload, 0);
        push->holds_payload = true;
        runner->broadcast_capacity = most;
    } else if (blob_len(push->payload) + most > runner->broadcast_capacity) {
        runner->broadcast_capacity = 4 * (blob_len(push->payload) + most);
        push->payload = blob_reserve(push->payload, runner->broadcast_capacity);
    }
    runner_place_push(runner, push);

    char *end = resp_write_header(push->payload->data + blob_len(push->payload), '*', part_count);
    for (size_t i = 0; i < part_count; i++)
        end = resp_write_bulk(end, parts[i]);
    blob_set_len(push->payload, (size_t)(end - push->payload->data));
}

/* Reads the number in a header that broadcast_send() wrote, and moves past it. */
static size_t read_header(char **position)
{
    size_t number = 0;
    for (++*position; **position != '\r'; ++*position)
        number = number * 10 + (size_t)(**position - '0');
    *position += 2;
    return number;
}

/* The two protocols differ only in each message's first byte. */
static struct blob *copy_as_resp3(const struct blob *messages)
{
    struct blob *copy = blob_from(blob_slice(messages));
    for (char *position = copy->data; position < copy->data + blob_len(copy);) {
        *position = '>';
        for (size_t parts = read_header(&position); parts > 0; parts--) {
            size_t len = read_header(&position);
            position += len + 2;
        }
    }
    return copy;
}

void broadcast_deliver(const struct push *push, unsigned home_index)
{
    const struct member *members = audience_in(push->audience)->members;
    struct blob *resp3 = nullptr;
    for (size_t i = 0, count = member_count(push->audience); i < count; i++) {
        struct client *client = members[i].client;
        if (members[i].home_index != home_index || !client_takes_pushes(client))
            continue;
        if (client->expects_resp3 && !resp3)
            resp3 = copy_as_resp3(push->payload);
        client_send_messages(client, client->expects_resp3 ? resp3 : push->payload);
    }
    if (resp3)
        blob_release(resp3);
}
