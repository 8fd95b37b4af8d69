/* Keyspace notifications, and the setting that chooses them. */
#include "server/config.h"
#include "server/pubsub/channels.h"

/* The setting holds the event classes, and above them these. */
enum {
    NOTIFY_ARRAY = 1 << 15, /* A class of Redis's that nothing raises here. */
    NOTIFY_KEYSPACE = 1 << 16,
    NOTIFY_KEYEVENT = 1 << 17,
    NOTIFY_SUBKEYSPACE = 1 << 18,
    NOTIFY_SUBKEYEVENT = 1 << 19,
    NOTIFY_SUBKEYSPACE_ITEM = 1 << 20,
    NOTIFY_SUBKEYSPACE_EVENT = 1 << 21,

    NOTIFY_SUBKEYS =
        NOTIFY_SUBKEYSPACE | NOTIFY_SUBKEYEVENT | NOTIFY_SUBKEYSPACE_ITEM | NOTIFY_SUBKEYSPACE_EVENT,
    NOTIFY_ALL = EVENT_GENERIC | EVENT_STRING | EVENT_LIST | EVENT_SET | EVENT_HASH | EVENT_ZSET |
                 EVENT_EXPIRED | EVENT_EVICTED | EVENT_STREAM | EVENT_MODULE | NOTIFY_ARRAY,
};

/* In the order in which CONFIG GET gives them. */
static const struct {
    char letter;
    int64_t flags;
} letters[] = {
    {'A', NOTIFY_ALL},
    {'g', EVENT_GENERIC},
    {'$', EVENT_STRING},
    {'l', EVENT_LIST},
    {'s', EVENT_SET},
    {'h', EVENT_HASH},
    {'z', EVENT_ZSET},
    {'x', EVENT_EXPIRED},
    {'e', EVENT_EVICTED},
    {'t', EVENT_STREAM},
    {'d', EVENT_MODULE},
    {'a', NOTIFY_ARRAY},
    {'n', EVENT_NEW},
    {'o', EVENT_OVERWRITTEN},
    {'c', EVENT_TYPE_CHANGED},
    {'K', NOTIFY_KEYSPACE},
    {'E', NOTIFY_KEYEVENT},
    {'m', EVENT_KEY_MISS},
    {'S', NOTIFY_SUBKEYSPACE},
    {'T', NOTIFY_SUBKEYEVENT},
    {'I', NOTIFY_SUBKEYSPACE_ITEM},
    {'V', NOTIFY_SUBKEYSPACE_EVENT},
};

bool pubsub_parse_notify_flags(struct slice text, int64_t *flags)
{
    int64_t parsed = 0;
    for (size_t i = 0; i < text.len; i++) {
        size_t row = 0;
        while (row < COUNT_OF(letters) && letters[row].letter != text.data[i])
            row++;
        if (row == COUNT_OF(letters))
            return false;
        parsed |= letters[row].flags;
    }
    *flags = parsed;
    return true;
}

void pubsub_format_notify_flags(int64_t flags, char text[NOTIFY_FLAGS_TEXT_MAX])
{
    /* Beside "A", Redis does not show these three, although "A" does not include them. */
    if ((flags & NOTIFY_ALL) == NOTIFY_ALL)
        flags &= ~(EVENT_NEW | EVENT_OVERWRITTEN | EVENT_TYPE_CHANGED);
    for (size_t row = 0; row < COUNT_OF(letters); row++) {
        if ((flags & letters[row].flags) == letters[row].flags) {
            *text++ = letters[row].letter;
            flags &= ~letters[row].flags;
        }
    }
    *text = '\0';
}

static void append_number(struct buffer *buffer, uint64_t number)
{
    char *end = buffer_reserve(buffer, INT_TEXT_MAX);
    buffer->len += uint_format(end, number);
}

/* Makes the buffer "<family><db>__:<subject>". */
static void name_channel(struct buffer *channel, struct slice family, int db, struct slice subject)
{
    channel->len = 0;
    buffer_append(channel, family);
    append_number(channel, (uint64_t)db);
    buffer_append(channel, SLICE("__:"));
    buffer_append(channel, subject);
}

static void publish(struct call *call, const struct buffer *channel, struct slice message)
{
    channels_publish(call, SUBSCRIBED_CHANNEL, buffer_slice(channel), message);
}

void pubsub_notify(struct call *call, enum event_class class, const char *event, struct slice key)
{
    int64_t flags = config.notify_keyspace_events;
    if (!(flags & class) || !channels_any_shared())
        return;

    struct buffer channel = {};
    if (flags & NOTIFY_KEYSPACE) {
        name_channel(&channel, SLICE("__keyspace@"), call->db, key);
        publish(call, &channel, slice_of(event));
    }
    if (flags & NOTIFY_KEYEVENT) {
        name_channel(&channel, SLICE("__keyevent@"), call->db, slice_of(event));
        publish(call, &channel, key);
    }
    buffer_free(&channel);
}

bool pubsub_wants_subkeys(enum event_class class)
{
    int64_t flags = config.notify_keyspace_events;
    return (flags & NOTIFY_SUBKEYS) && (flags & class) && channels_any_shared();
}

/* Appends "<length>:<name>" for each name, with commas between. */
static void append_names(struct buffer *message, const struct slice *names, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (i > 0)
            buffer_append(message, SLICE(","));
        append_number(message, names[i].len);
        buffer_append(message, SLICE(":"));
        buffer_append(message, names[i]);
    }
}

void pubsub_notify_subkeys(struct call *call, const char *event, struct slice key,
                           const struct slice *subkeys, size_t count)
{
    int64_t flags = config.notify_keyspace_events;
    struct buffer channel = {};
    struct buffer message = {};

    if (flags & NOTIFY_SUBKEYSPACE) {
        name_channel(&channel, SLICE("__subkeyspace@"), call->db, key);
        buffer_append(&message, slice_of(event));
        buffer_append(&message, SLICE("|"));
        append_names(&message, subkeys, count);
        publish(call, &channel, buffer_slice(&message));
    }
    if (flags & NOTIFY_SUBKEYEVENT) {
        name_channel(&channel, SLICE("__subkeyevent@"), call->db, slice_of(event));
        message.len = 0;
        append_names(&message, &key, 1);
        buffer_append(&message, SLICE("|"));
        append_names(&message, subkeys, count);
        publish(call, &channel, buffer_slice(&message));
    }
    /* A line feed ends the key in these channels' names, so a key that has one gets none. */
    if ((flags & NOTIFY_SUBKEYSPACE_ITEM) && !memchr(key.data, '\n', key.len)) {
        for (size_t i = 0; i < count; i++) {
            name_channel(&channel, SLICE("__subkeyspaceitem@"), call->db, key);
            buffer_append(&channel, SLICE("\n"));
            buffer_append(&channel, subkeys[i]);
            publish(call, &channel, slice_of(event));
        }
    }
    if (flags & NOTIFY_SUBKEYSPACE_EVENT) {
        name_channel(&channel, SLICE("__subkeyspaceevent@"), call->db, slice_of(event));
        buffer_append(&channel, SLICE("|"));
        buffer_append(&channel, key);
        message.len = 0;
        append_names(&message, subkeys, count);
        publish(call, &channel, buffer_slice(&message));
    }
    buffer_free(&channel);
    buffer_free(&message);
}
