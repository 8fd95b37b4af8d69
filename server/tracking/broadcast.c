#include "server/tracking/broadcast.h"

#include <stdlib.h>

#include "server/client.h"
#include "storage/base/alloc.h"
#include "storage/map.h"

struct prefix {
    struct slice name; /* The registry's copy. */
    struct tracker **trackers;
    size_t count;
    size_t capacity;
};

/* By name. Changes only while frozen. */
static struct map prefixes;

struct change {
    struct slice key;   /* Its own copy. */
    uint64_t writer_id; /* Zero for the server's own work, or for several clients. */
};

/* What the command that this thread is running has changed. */
static thread_local struct {
    struct change *items;
    size_t count;
    size_t capacity;
} changes;

size_t broadcast_prefix_count(void)
{
    return map_count(&prefixes);
}

void broadcast_join(struct tracker *tracker, struct slice name)
{
    size_t place = tracker->prefix_count;
    while (place > 0 && slice_compare(tracker->prefixes[place - 1], name) > 0)
        place--;
    if (place > 0 && slice_equal(tracker->prefixes[place - 1], name))
        return;

    struct prefix *prefix = map_get(&prefixes, name);
    if (!prefix) {
        prefix = mem_zalloc(sizeof *prefix);
        prefix->name = map_put(&prefixes, name, prefix);
    }
    ARRAY_RESERVE(prefix->trackers, prefix->capacity, prefix->count + 1);
    prefix->trackers[prefix->count++] = tracker;

    ARRAY_RESERVE(tracker->prefixes, tracker->prefix_capacity, tracker->prefix_count + 1);
    memmove(&tracker->prefixes[place + 1], &tracker->prefixes[place],
            (tracker->prefix_count++ - place) * sizeof name);
    tracker->prefixes[place] = prefix->name;
}

void broadcast_leave_all(struct tracker *tracker)
{
    for (size_t i = 0; i < tracker->prefix_count; i++) {
        struct prefix *prefix = map_get(&prefixes, tracker->prefixes[i]);
        size_t place = 0;
        while (prefix->trackers[place] != tracker)
            place++;
        prefix->trackers[place] = prefix->trackers[--prefix->count];
        if (prefix->count == 0) {
            map_remove(&prefixes, prefix->name);
            mem_free(prefix->trackers);
            mem_free(prefix);
        }
    }
    mem_free(tracker->prefixes);
    tracker->prefixes = nullptr;
    tracker->prefix_count = tracker->prefix_capacity = 0;
}

void broadcast_note_change(struct call *call, struct slice key)
{
    for (struct map_item prefix = {}; map_next(&prefixes, &prefix);) {
        if (slice_starts_with(key, prefix.name)) {
            ARRAY_RESERVE(changes.items, changes.capacity, changes.count + 1);
            changes.items[changes.count++] = (struct change){{mem_strndup(key.data, key.len), key.len},
                                                             call->client ? call->client->id : 0};
            return;
        }
    }
}

static int compare_changes(const void *a, const void *b)
{
    return slice_compare(((const struct change *)a)->key, ((const struct change *)b)->key);
}

/* Sorts the changes and leaves one for each key. */
static void merge_changes(void)
{
    qsort(changes.items, changes.count, sizeof *changes.items, compare_changes);
    struct change *kept = changes.items;
    for (size_t i = 1; i < changes.count; i++) {
        struct change change = changes.items[i];
        if (!slice_equal(change.key, kept->key)) {
            *++kept = change;
            continue;
        }
        if (change.writer_id != kept->writer_id)
            kept->writer_id = 0;
        mem_free((char *)change.key.data);
    }
    changes.count = (size_t)(kept - changes.items) + 1;
}

/* The changed keys under a prefix as a RESP array, without those that `spared` wrote. nullptr if none is
 * left.
 */
static struct blob *changed_keys(struct slice prefix, const struct client *spared)
{
    struct buffer keys = {};
    size_t count = 0;
    for (size_t i = 0; i < changes.count; i++) {
        struct change change = changes.items[i];
        if (slice_starts_with(change.key, prefix) && !(spared && spared->id == change.writer_id)) {
            resp_append_bulk(&keys, change.key);
            count++;
        }
    }
    if (count == 0)
        return nullptr;

    struct blob *array = blob_new(REPLY_HEADER_MAX + keys.len);
    char *end = slice_copy(resp_write_header(array->data, '*', count), buffer_slice(&keys));
    blob_set_len(array, (size_t)(end - array->data));
    buffer_free(&keys);
    return array;
}

static void broadcast_prefix(struct call *call, const struct prefix *prefix)
{
    struct blob *all = changed_keys(prefix->name, nullptr);
    if (!all)
        return;
    for (size_t i = 0; i < prefix->count; i++) {
        struct tracker *tracker = prefix->trackers[i];
        struct blob *keys =
            tracker->options.no_loop ? changed_keys(prefix->name, tracker->client) : blob_retain(all);
        if (keys) {
            tracker_send(call, tracker, keys);
            blob_release(keys);
        }
    }
    blob_release(all);
}

void tracking_broadcast(struct call *call)
{
    if (changes.count == 0)
        return;
    merge_changes();
    for (struct map_item prefix = {}; map_next(&prefixes, &prefix);)
        broadcast_prefix(call, prefix.value);

    for (size_t i = 0; i < changes.count; i++)
        mem_free((char *)changes.items[i].key.data);
    mem_free(changes.items);
    changes.items = nullptr;
    changes.count = changes.capacity = 0;
}
