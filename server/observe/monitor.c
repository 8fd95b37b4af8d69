#include "server/observe/monitor.h"

#include <inttypes.h>

#include "net/address.h"
#include "server/client.h"
#include "server/config/text_file.h"
#include "server/observe/observe.h"
#include "server/observe/redact.h"
#include "server/push.h"
#include "storage/base/alloc.h"
#include "storage/base/clock.h"

size_t monitor_count;
static struct client **monitors;
static size_t monitor_capacity;

static void append_origin(struct buffer *line, const struct call *call)
{
    if ((call->flags & CALL_IN_SCRIPT) || !call->client) {
        buffer_append(line, call->client ? SLICE("lua") : SLICE("server"));
        return;
    }
    char address[ADDRESS_TEXT_MAX];
    address_of_peer(call->client->connection.fd, address);
    if (address_is_unix(call->client->connection.fd))
        buffer_printf(line, "unix:%s", config.unixsocket);
    else
        buffer_append(line, slice_of(address));
}

struct blob *monitor_line(const struct call *call)
{
    int64_t now_us = clock_unix_us();
    struct buffer line = {};
    buffer_printf(&line, "+%" PRId64 ".%06" PRId64 " [%d ", now_us / 1000000, now_us % 1000000, call->db);
    append_origin(&line, call);
    buffer_append(&line, SLICE("]"));
    for (int i = 0; i < call->argc; i++) {
        buffer_append(&line, SLICE(" "));
        text_append_quoted(&line, redacted_argument(call, i));
    }
    buffer_append(&line, SLICE("\r\n"));

    struct blob *payload = blob_from(buffer_slice(&line));
    buffer_free(&line);
    return payload;
}

void monitor_send(struct call *call, struct blob *line)
{
    for (size_t i = 0; i < monitor_count; i++)
        push_send(call, monitors[i], client_send_blob, line);
    blob_release(line);
}

void monitor_forget_client(struct client *client)
{
    if (!client->is_monitor)
        return;
    client->is_monitor = false;
    size_t index = 0;
    while (monitors[index] != client)
        index++;
    monitors[index] = monitors[--monitor_count];
    observe_choose_commands();
}

static void cmd_monitor(struct call *call)
{
    if (call->flags & CALL_IN_TRANSACTION) {
        reply_error(call->reply, "ERR MONITOR isn't allowed for DENY BLOCKING client");
        return;
    }
    /* As in Redis, a second MONITOR gets no reply. */
    if (call->client->is_monitor)
        return;
    call->client->is_monitor = true;
    if (monitor_count == monitor_capacity) {
        monitor_capacity = 2 * monitor_capacity + 1;
        monitors = mem_realloc(monitors, monitor_capacity * sizeof(struct client *));
    }
    monitors[monitor_count++] = call->client;
    observe_choose_commands();
    reply_ok(call->reply);
}

static const struct command monitor_commands[] = {
    {"monitor", cmd_monitor, .arity = 1,
     .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_LOADING | CMD_STALE | CMD_FREEZE, .since = "1.0.0",
     .summary = "Streams every command that the server runs.",
     .differs = "A monitor is closed at the output limits of the class pubsub; Redis sets it none by "
                "default. It may still use keys, which Redis refuses."},
};

COMMAND_FAMILY("server", monitor_commands)
