/* The checks come in Redis's order, which decides the error when several apply. */
#include "server/pipeline/admit.h"

#include "server/acl/acl.h"
#include "server/args.h"
#include "server/persistence/applier.h"
#include "server/persistence/large_keys.h"
#include "server/persistence/persistence.h"
#include "server/pipeline/busy.h"
#include "server/pipeline/home_clients.h"
#include "server/pipeline/pause.h"
#include "server/replication/replication.h"
#include "server/stats.h"
#include "server/transaction.h"
#include "storage/base/log.h"

/* A web page can make a browser post to this port, and the body would then be read as commands. */
static bool looks_like_http(struct slice word)
{
    return slice_is(word, "post") || slice_is(word, "host:");
}

/* EXEC stands for all the commands that it will run. */
static uint32_t effective_flags(const struct batch *batch, const struct client *client, struct parsed parsed)
{
    const struct command *command = parsed.command;
    if (unlikely(client->transaction) && command_is_exec(command))
        return command->flags | client->transaction->flags;
    return command_flags_for(command, batch->arguments.items + parsed.first_argument, parsed.argc);
}

/* As in Redis, PING fails with the writes, so that monitoring notices. */
static bool needs_disk(const struct batch *batch, const struct client *client, struct parsed parsed)
{
    return !client->applier &&
           (effective_flags(batch, client, parsed) & CMD_WRITE || strcmp(parsed.command->name, "ping") == 0);
}

/* For a flag that lets a command run although the data is not all there. */
static bool lacks_flag(const struct client *client, const struct command *command, uint32_t flag)
{
    if (client->transaction && command_is_exec(command))
        return client->transaction->lacking_flags & flag && !client->applier;
    return !(command->flags & flag) && !client->applier;
}

/* Returns false after writing the error. */
static inline bool check(struct batch *batch, const struct client *client, struct parsed parsed)
{
    const struct command *command = parsed.command;
    struct reply *reply = &batch->local->reply;
    if (unlikely(!command))
        reply_unknown_command(reply, batch->arguments.items + parsed.first_argument, parsed.argc);
    else if (unlikely(!command_arity_fits(command, parsed.argc)))
        reply_wrong_arity(reply, command);
    else if (unlikely(client_needs_auth(client)) && !(command->flags & CMD_NO_AUTH))
        reply_error(reply, "NOAUTH Authentication required.");
    else if (unlikely(client->transaction) && command->flags & CMD_NO_MULTI)
        reply_error(reply, "ERR Command not allowed inside a transaction");
    else if (unlikely(acl_restricts(client)) &&
             !acl_admit(client, command, batch->arguments.items + parsed.first_argument, parsed.argc,
                        client->transaction ? ACL_WHILE_QUEUING : ACL_AT_TOP_LEVEL, reply))
        return false;
    else if (unlikely(batch->out_of_memory) && effective_flags(batch, client, parsed) & CMD_DENYOOM &&
             !client->applier)
        reply_error(reply, ERR_OUT_OF_MEMORY);
    else if (unlikely(batch->write_refusal) && needs_disk(batch, client, parsed))
        reply_error(reply, batch->write_refusal);
    else if (unlikely(batch->replication_refusal) && !client->applier &&
             effective_flags(batch, client, parsed) & CMD_WRITE)
        reply_error(reply, batch->replication_refusal);
    else if (unlikely(client->subscriber) && client->protocol == 2 &&
             !(command->flags & CMD_WHILE_SUBSCRIBED))
        reply_errorf(
            reply,
            "ERR Can't execute '%s': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are "
            "allowed in this context",
            command->name);
    else if (unlikely(batch->is_stale) && lacks_flag(client, command, CMD_STALE))
        reply_error(reply, ERR_STALE);
    else if (unlikely(batch->is_loading) && lacks_flag(client, command, CMD_LOADING))
        reply_error(reply, ERR_LOADING);
    else if (unlikely(batch->refusing) && !(command->flags & CMD_ALLOW_BUSY) && !client->applier)
        reply_error(reply, busy_error());
    else
        return true;
    return false;
}

void reply_exec_abort(struct reply *reply, struct slice cause)
{
    const struct slice generic = SLICE("ERR ");
    if (cause.len > generic.len && memcmp(cause.data, generic.data, generic.len) == 0)
        cause = (struct slice){cause.data + generic.len, cause.len - generic.len};
    reply_errorf(reply, "EXECABORT Transaction discarded because of: %.*s", SLICE_ARGS(cause));
}

static struct slice last_error(const struct reply *reply)
{
    size_t start = reply->last_error_offset + 1;
    return (struct slice){reply->output.bytes.data + start, reply->output.bytes.len - start - 2};
}

[[gnu::noinline]] static void refuse(struct batch *batch, struct client *client, struct parsed parsed)
{
    struct reply *reply = &batch->local->reply;
    if (!parsed.command && looks_like_http(batch->arguments.items[parsed.first_argument])) {
        log_write(LOG_WARNING,
                  "Closed a connection that sent an HTTP request: a possible cross-protocol attack");
        home_kill_client(client);
    }
    if (parsed.command && command_is_exec(parsed.command)) {
        struct buffer cause = {};
        buffer_append(&cause, last_error(reply));
        reply->output.bytes.len = reply->last_error_offset;
        reply_exec_abort(reply, buffer_slice(&cause));
        buffer_free(&cause);
        transaction_discard(client);
    }
    if (client->transaction)
        client->transaction->refused = true;
    if (parsed.command)
        command_stats[parsed.command->id].rejected++;
    stats_count_error(last_error(reply));
    if (client->applier)
        applier_note_failure(client, parsed.command ? parsed.command->name : "unknown", last_error(reply));
}

enum admission admit(struct batch *batch, struct client *client, struct parsed parsed)
{
    if (unlikely(!check(batch, client, parsed))) {
        refuse(batch, client, parsed);
        return REFUSED;
    }
    if (unlikely(batch->refusing)) {
        const struct slice *argv = batch->arguments.items + parsed.first_argument;
        return route_is_local(parsed.command, argv, parsed.argc) && !client->applier ? ADMITTED : POSTPONED;
    }
    if (unlikely(batch->paused) && pause_holds(effective_flags(batch, client, parsed)) && !client->applier &&
        client_class(client) != CLIENT_CLASS_REPLICA)
        return POSTPONED;
    if (unlikely(batch->holds_large_keys) &&
        large_keys_stop(parsed.command, batch->arguments.items + parsed.first_argument, parsed.argc))
        return POSTPONED;
    return ADMITTED;
}
