#include "server/commands/hash/fields.h"

#include "server/expiry.h"
#include "server/pubsub.h"
#include "server/stats.h"
#include "storage/types/item_queue.h"

/* Due fields are removed, journaled and announced this many at a time. */
enum { EXPIRY_SLICE_FIELDS = 512 };

/* The HDEL that stands for some expired fields. */
struct expired_fields {
    struct slice hdel[2 + EXPIRY_SLICE_FIELDS];
    size_t count;
};

/* Reports the fields and forgets them. Deletes the key if they were its last. */
static enum key_state report_expired(struct call *call, struct slice key, struct expired_fields *expired,
                                     struct entry *hash)
{
    if (expired->count == 0)
        return KEY_FOUND;
    expired->hdel[0] = SLICE("HDEL");
    expired->hdel[1] = key;
    call_side_effect(call, expired->hdel, 2 + (int)expired->count, EVENT_HASH, "hexpired");
    if (pubsub_wants_subkeys(EVENT_HASH))
        pubsub_notify_subkeys(call, "hexpired", key, expired->hdel + 2, expired->count);
    counters.expired_subkeys += expired->count;
    expired->count = 0;

    if (hash_count(hash))
        return KEY_FOUND;
    call_delete(call, hash);
    call_side_effect(call, (struct slice[]){SLICE("DEL"), key}, 2, EVENT_GENERIC, "del");
    return KEY_MISSING;
}

enum key_state fields_remove_due(struct call *call, struct slice key, struct fields fields,
                                 struct entry *hash)
{
    if (!expiry_may_remove(call))
        return KEY_FOUND;
    if (!call_write(call, key, hash)) /* The command may have found it only to read it. */
        return KEY_MISSING;

    struct expired_fields expired;
    expired.count = 0;
    for (size_t i = 0; i < fields.count; i++) {
        struct slice field = *fields_at(fields, i, hash);
        struct hash_item item;
        if (!hash_find(hash, field, &item) || item.deadline_ms >= call_expiry_ms(call))
            continue;
        hash_remove(hash, &item);
        expired.hdel[2 + expired.count++] = field;
        if (expired.count == EXPIRY_SLICE_FIELDS && report_expired(call, key, &expired, hash) == KEY_MISSING)
            return KEY_MISSING;
    }
    return report_expired(call, key, &expired, hash);
}

static enum key_state expire_earliest(struct call *call, struct slice key, struct entry *hash)
{
    struct item_queue names = {};
    struct hash_item item;
    for (size_t i = 0; i < EXPIRY_SLICE_FIELDS && hash_earliest(hash, &item); i++) {
        if (item.deadline_ms >= call_expiry_ms(call))
            break;
        item_queue_add(&names, item.field);
        hash_remove(hash, &item);
    }

    struct expired_fields expired;
    expired.count = 0;
    for (struct slice name; item_queue_take(&names, &name);)
        expired.hdel[2 + expired.count++] = name;
    enum key_state state = report_expired(call, key, &expired, hash);
    item_queue_free(&names);
    return state;
}

enum key_state fields_expire_all(struct call *call, enum key_state state, struct entry *hash)
{
    struct slice key = call->argv[1];
    while (state == KEY_FOUND && hash_next_deadline(hash) < call_expiry_ms(call) && expiry_may_remove(call))
        state = call_write(call, key, hash) ? expire_earliest(call, key, hash) : KEY_MISSING;
    return state;
}

static void expire_in_background(struct call *call, struct slice key, struct entry *hash)
{
    uint64_t before = counters.expired_subkeys;
    expire_earliest(call, key, hash);
    counters.expired_subkeys_active += counters.expired_subkeys - before;
}

[[gnu::constructor]] static void register_background_expiry(void)
{
    expiry_register_inner(TYPE_HASH, expire_in_background);
}
