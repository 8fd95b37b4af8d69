#include "server/observe/slowlog.h"

#include <pthread.h>
#include <sys/queue.h>

#include "net/address.h"
#include "server/admin/clients.h"
#include "server/admin/help.h"
#include "server/args.h"
#include "server/observe/redact.h"
#include "storage/base/alloc.h"
#include "storage/base/clock.h"

enum { ENTRIES_SHOWN = 10 };

struct slow_entry {
    TAILQ_ENTRY(slow_entry) link;
    int64_t id;
    struct buffer fields; /* Those after the id, as RESP, which is the same in both protocols. */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* Guards all of these. */
static TAILQ_HEAD(slow_entries, slow_entry) entries = TAILQ_HEAD_INITIALIZER(entries); /* Newest first. */
static size_t entry_count;
static int64_t next_id;

static void keep_newest(size_t count)
{
    struct slow_entry *entry = TAILQ_LAST(&entries, slow_entries);
    for (; entry_count > count; entry_count--) {
        struct slow_entry *newer = TAILQ_PREV(entry, slow_entries, link);
        TAILQ_REMOVE(&entries, entry, link);
        buffer_free(&entry->fields);
        mem_free(entry);
        entry = newer;
    }
}

static void append_arguments(struct buffer *fields, const struct call *call)
{
    int shown = call->argc < config.slowlog_entry_max_argc ? call->argc : (int)config.slowlog_entry_max_argc;
    size_t len_max = (size_t)config.slowlog_entry_max_string_len;
    struct buffer text = {};
    resp_append_header(fields, '*', (uint64_t)shown);
    for (int i = 0; i < shown; i++) {
        struct slice argument = redacted_argument(call, i);
        text.len = 0;
        if (i == shown - 1 && shown < call->argc) {
            buffer_printf(&text, "... (%d more arguments)", call->argc - i);
        } else if (argument.len > len_max) {
            buffer_append(&text, (struct slice){argument.data, len_max});
            buffer_printf(&text, "... (%zu more bytes)", argument.len - len_max);
        } else {
            buffer_append(&text, argument);
        }
        resp_append_bulk(fields, buffer_slice(&text));
    }
    buffer_free(&text);
}

static void append_client(struct buffer *fields, const struct client *client)
{
    char address[ADDRESS_TEXT_MAX] = "";
    struct buffer name = {};
    if (client) {
        address_of_peer(client->connection.fd, address);
        client_append_name(client, &name);
    }
    resp_append_bulk(fields, slice_of(address));
    resp_append_bulk(fields, buffer_slice(&name));
    buffer_free(&name);
}

void slowlog_add(const struct call *call, int64_t duration_us)
{
    struct slow_entry *entry = mem_zalloc(sizeof *entry);
    resp_append_header(&entry->fields, ':', (uint64_t)clock_unix_ms() / 1000);
    resp_append_header(&entry->fields, ':', (uint64_t)duration_us);
    append_arguments(&entry->fields, call);
    append_client(&entry->fields, call->client);

    pthread_mutex_lock(&lock);
    entry->id = next_id++;
    TAILQ_INSERT_HEAD(&entries, entry, link);
    entry_count++;
    keep_newest((size_t)config.slowlog_max_len);
    pthread_mutex_unlock(&lock);
}

static void cmd_slowlog_get(struct call *call)
{
    int64_t wanted = ENTRIES_SHOWN;
    if (call->argc > 3) {
        reply_subcommand_syntax(call);
        return;
    }
    if (call->argc == 3 && !arg_integer_between(call, call->argv[2], -1, INT64_MAX, &wanted,
                                                "ERR count should be greater than or equal to -1"))
        return;

    pthread_mutex_lock(&lock);
    size_t count = wanted < 0 || (size_t)wanted > entry_count ? entry_count : (size_t)wanted;
    reply_array(call->reply, count);
    for (struct slow_entry *entry = TAILQ_FIRST(&entries); count-- > 0; entry = TAILQ_NEXT(entry, link)) {
        reply_array(call->reply, 6);
        reply_integer(call->reply, entry->id);
        reply_raw(call->reply, buffer_slice(&entry->fields));
    }
    pthread_mutex_unlock(&lock);
}

static void cmd_slowlog_len(struct call *call)
{
    pthread_mutex_lock(&lock);
    reply_integer(call->reply, (int64_t)entry_count);
    pthread_mutex_unlock(&lock);
}

static void cmd_slowlog_reset(struct call *call)
{
    pthread_mutex_lock(&lock);
    keep_newest(0);
    pthread_mutex_unlock(&lock);
    reply_ok(call->reply);
}

/* Solo, so that they see the commands that were sent before them. */
#define FLAGS (CMD_ADMIN | CMD_LOADING | CMD_STALE | CMD_SOLO)

static const struct command slowlog_commands[] = {
    {"slowlog", nullptr, .arity = -2, .since = "2.2.12", .summary = "Shows the commands that ran for long.",
     .differs = "Unless slowlog-log-slower-than is below 1000, constant-time commands with up to 64 "
                "arguments are timed only one call in 256, and MGET, MSET, DEL and the like over several "
                "shards are timed by their first key."},
    {"slowlog|get", cmd_slowlog_get, .arity = -2, .flags = FLAGS,
     .tips = "request_policy:all_nodes nondeterministic_output", .since = "2.2.12", .syntax = "[count]",
     .summary = "Returns the latest entries."},
    {"slowlog|help", help_from_rows, .arity = 2, .flags = CMD_LOADING | CMD_STALE, .since = "6.2.0",
     .summary = "Describes the subcommands."},
    {"slowlog|len", cmd_slowlog_len, .arity = 2, .flags = FLAGS,
     .tips = "request_policy:all_nodes response_policy:agg_sum nondeterministic_output", .since = "2.2.12",
     .summary = "Returns how many entries there are."},
    {"slowlog|reset", cmd_slowlog_reset, .arity = 2, .flags = FLAGS,
     .tips = "request_policy:all_nodes response_policy:all_succeeded", .since = "2.2.12",
     .summary = "Removes all entries."},
};

COMMAND_FAMILY("server", slowlog_commands)
