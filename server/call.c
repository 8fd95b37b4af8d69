/* Running a command's handler, alone or inside another call. */
#include "server/call.h"

#include "server/config.h"
#include "server/memory/ceiling.h"
#include "server/observe/observe.h"
#include "server/persistence/applier.h"
#include "server/pipeline/freeze.h"
#include "server/runner.h"
#include "server/share.h"
#include "server/stats.h"
#include "server/tracking.h"

[[gnu::noinline]] static void count_failure(const struct call *call)
{
    const struct buffer *bytes = &call->reply->output.bytes;
    size_t start = call->reply->last_error_offset + 1;
    command_stats[call->command->id].failed++;
    if (start < bytes->len && !call->error_is_counted)
        stats_count_error((struct slice){bytes->data + start, bytes->len - start});
    if (start < bytes->len && call->flags & CALL_REPLAYED && !(call->flags & CALL_IN_SCRIPT))
        applier_note_failure(call->client, call->command->name,
                             (struct slice){bytes->data + start, bytes->len - start});
}

void call_run(struct call *call)
{
    const struct command *command = call->command;
    uint32_t errors_before = call->reply->error_count;
    call->reply_start = output_mark(&call->reply->output);
    size_t earlier_bytes = output_size(&call->reply->output);
    call->changed = false;
    call->journaled = false;
    call->error_is_counted = false;

    uint64_t calls = command_stats[command->id].calls;
    if (unlikely(observe_is_due(call, calls)))
        observe_run(call, calls);
    else
        command->run(call);
    if (unlikely(output_size(&call->reply->output) >= earlier_bytes + CEILING_REPLY_BYTES_MIN))
        ceiling_check_reply(call, earlier_bytes);

    command_stats[command->id].calls += !(call->flags & (CALL_LATER_PIECE | CALL_WOKEN));
    if (unlikely(call->reply->error_count != errors_before))
        count_failure(call);
    if (journal_is_on && call->changed && !call->journaled)
        runner_add_effect(call->runner, call->db, call->argv, call->argc);
    /* A read-only script's keys count only if its commands read them. */
    if (unlikely(call->flags & CALL_TRACKS_READS) && command->acl & ACL_READ)
        tracking_remember(call);
}

void call_nested(struct call *outer, const struct command *command, const struct slice *argv, int argc,
                 struct reply *reply, uint32_t flags)
{
    struct call call = {
        .argv = argv,
        .argc = argc,
        .db = outer->db,
        .reply = reply,
        .now_ms = outer->now_ms,
        .command = command,
        .flags = outer->flags | flags,
        .client = outer->client,
        .held = outer->held,
        .runner = outer->runner,
    };
    if (unlikely(command_flags_for(command, argv, argc) & CMD_FREEZE))
        freeze_and_run(&call, call_run);
    else
        call_run(&call);
    outer->db = call.db;
}

struct key_shards {
    const struct slice *argv;
    shard_set shards;
};

static void add_key_shard(void *context, int index, [[maybe_unused]] unsigned key_flags)
{
    struct key_shards *keys = context;
    keys->shards |= shard_bit(route_key(keys->argv[index]).shard);
}

bool call_covers(const struct call *call, const struct command *command, const struct slice *argv, int argc)
{
    if (call->held == shard_set_all(shard_count))
        return true;
    if (command_flags_for(command, argv, argc) & (CMD_SOLO | CMD_FREEZE))
        return false;
    struct key_shards keys = {argv, 0};
    command_visit_keys(command, argv, argc, add_key_shard, &keys);
    return !(keys.shards & ~call->held);
}

struct blob *call_argument_blob(const struct call *call, struct slice argument)
{
    return runner_argument_blob(call->runner, argument);
}

uint64_t call_string_limit(const struct call *call)
{
    return call->flags & CALL_REPLAYED ? INT32_MAX : (uint64_t)config.proto_max_bulk_len;
}

bool call_reply_fits(struct call *call, size_t more_bytes)
{
    size_t limit = (size_t)config.proto_max_bulk_len;
    size_t written = call->reply->output.bytes.len - call->reply_start.offset;
    bool is_within_limit = written <= limit && more_bytes <= limit - written;
    /* The bytes are counted already, but will be copied once more on their way to the connection. */
    size_t needed_bytes = written + more_bytes;
    if (is_within_limit && (needed_bytes <= CEILING_ROOM_MIN || needed_bytes <= ceiling_room(call)))
        return true;
    output_rewind(&call->reply->output, call->reply_start);
    reply_error(call->reply,
                is_within_limit ? ERR_CEILING : "ERR the reply would be larger than proto-max-bulk-len");
    return false;
}
