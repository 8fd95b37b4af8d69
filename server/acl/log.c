#include "server/acl/log.h"

#include <pthread.h>
#include <sys/queue.h>

#include "server/admin/clients.h"
#include "storage/base/alloc.h"
#include "storage/base/clock.h"

/* A refusal that repeats one of the last few within a minute is counted in that entry. */
enum { GROUPED_ENTRIES = 10, GROUPED_MS = 60000, KEPT_TEXT_BYTES = 4096 };

struct log_entry {
    TAILQ_ENTRY(log_entry) link;
    int64_t id;
    int64_t count;
    int64_t created_ms;
    int64_t updated_ms;
    enum denial_reason reason;
    enum acl_context context;
    struct blob *object;
    struct blob *username;
    struct buffer client_info;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* Guards all of these. */
static TAILQ_HEAD(log_entries, log_entry) entries = TAILQ_HEAD_INITIALIZER(entries); /* Newest first. */
static size_t entry_count;
static int64_t next_id;
static uint64_t denials[DENIED_CERTIFICATE + 1];

static void keep_newest(size_t count)
{
    struct log_entry *entry = TAILQ_LAST(&entries, log_entries);
    for (; entry_count > count; entry_count--) {
        struct log_entry *newer = TAILQ_PREV(entry, log_entries, link);
        TAILQ_REMOVE(&entries, entry, link);
        blob_release(entry->object);
        blob_release(entry->username);
        buffer_free(&entry->client_info);
        mem_free(entry);
        entry = newer;
    }
}

static struct slice shortened(struct slice text)
{
    return (struct slice){text.data, text.len < KEPT_TEXT_BYTES ? text.len : KEPT_TEXT_BYTES};
}

/* Returns an entry for the refusal, which is not in the list. */
static struct log_entry *take_entry(enum denial_reason reason, enum acl_context context, struct slice object,
                                    struct slice username, int64_t now_ms)
{
    struct log_entry *entry = TAILQ_FIRST(&entries);
    for (int i = 0; entry && i < GROUPED_ENTRIES; i++, entry = TAILQ_NEXT(entry, link)) {
        if (entry->reason == reason && entry->context == context &&
            now_ms - entry->updated_ms <= GROUPED_MS && slice_equal(blob_slice(entry->object), object) &&
            slice_equal(blob_slice(entry->username), username)) {
            TAILQ_REMOVE(&entries, entry, link);
            return entry;
        }
    }
    entry = mem_alloc(sizeof *entry);
    *entry = (struct log_entry){.id = next_id++,
                                .created_ms = now_ms,
                                .reason = reason,
                                .context = context,
                                .object = blob_from(object),
                                .username = blob_from(username)};
    entry_count++;
    return entry;
}

void acl_log_add(const struct client *client, enum denial_reason reason, enum acl_context context,
                 struct slice object, struct slice username)
{
    struct buffer client_info = {};
    if (context == ACL_AT_TOP_LEVEL || context == ACL_WHILE_QUEUING)
        client_describe(client, &client_info);
    else
        client_describe_briefly(client, &client_info);
    int64_t now_ms = clock_unix_ms();

    pthread_mutex_lock(&lock);
    denials[reason]++;
    struct log_entry *entry = take_entry(reason, context, shortened(object), shortened(username), now_ms);
    entry->count++;
    entry->updated_ms = now_ms;
    buffer_free(&entry->client_info);
    entry->client_info = client_info;
    TAILQ_INSERT_HEAD(&entries, entry, link);
    keep_newest((size_t)config.acllog_max_len);
    pthread_mutex_unlock(&lock);
}

static void reply_entry(struct reply *reply, const struct log_entry *entry, int64_t now_ms)
{
    static const char *const reasons[] = {[DENIED_COMMAND] = "command",
                                          [DENIED_KEY] = "key",
                                          [DENIED_AUTH] = "auth",
                                          [DENIED_CHANNEL] = "channel",
                                          [DENIED_CERTIFICATE] = "tls-cert"};
    static const char *const contexts[] = {[ACL_AT_TOP_LEVEL] = "toplevel",
                                           [ACL_WHILE_QUEUING] = "multi",
                                           [ACL_ON_WAKING] = "toplevel",
                                           [ACL_IN_EXEC] = "multi",
                                           [ACL_IN_SCRIPT] = "lua"};

    reply_map(reply, 10);
    reply_text(reply, "count");
    reply_integer(reply, entry->count);
    reply_text(reply, "reason");
    reply_text(reply, reasons[entry->reason]);
    reply_text(reply, "context");
    reply_text(reply, contexts[entry->context]);
    reply_text(reply, "object");
    reply_bulk(reply, blob_slice(entry->object));
    reply_text(reply, "username");
    reply_bulk(reply, blob_slice(entry->username));
    reply_text(reply, "age-seconds");
    reply_double(reply, (double)(now_ms - entry->updated_ms) / 1000);
    reply_text(reply, "client-info");
    reply_bulk(reply, buffer_slice(&entry->client_info));
    reply_text(reply, "entry-id");
    reply_integer(reply, entry->id);
    reply_text(reply, "timestamp-created");
    reply_integer(reply, entry->created_ms);
    reply_text(reply, "timestamp-last-updated");
    reply_integer(reply, entry->updated_ms);
}

void acl_log_reply(struct reply *reply, size_t count)
{
    pthread_mutex_lock(&lock);
    int64_t now_ms = clock_unix_ms();
    count = count < entry_count ? count : entry_count;
    reply_array(reply, count);
    for (struct log_entry *entry = TAILQ_FIRST(&entries); count-- > 0; entry = TAILQ_NEXT(entry, link))
        reply_entry(reply, entry, now_ms);
    pthread_mutex_unlock(&lock);
}

void acl_log_clear(void)
{
    pthread_mutex_lock(&lock);
    keep_newest(0);
    pthread_mutex_unlock(&lock);
}

uint64_t acl_denials(enum denial_reason reason)
{
    pthread_mutex_lock(&lock);
    uint64_t count = denials[reason];
    pthread_mutex_unlock(&lock);
    return count;
}

void acl_denials_reset(void)
{
    pthread_mutex_lock(&lock);
    memset(denials, 0, sizeof denials);
    pthread_mutex_unlock(&lock);
}
