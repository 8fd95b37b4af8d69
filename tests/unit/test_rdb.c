/* Writing in slices, and loading from a source that is slow, cut short, corrupt or followed by more. */
#include <criterion/criterion.h>
#include <stdio.h>

#include "server/databases.h"
#include "server/persistence/rdb_load.h"
#include "storage/base/random.h"
#include "storage/rdb/coding.h"
#include "storage/rdb/crc64.h"
#include "storage/rdb/write.h"
#include "storage/types/bloom.h"
#include "storage/types/hash.h"
#include "storage/types/limits.h"
#include "storage/types/set.h"
#include "storage/types/stream/group.h"
#include "storage/types/string.h"
#include "storage/types/zset.h"

enum { DEADLINE_MS = 5000 };

static void set_up(void)
{
    shard_count = 3;
    database_count = 2;
    type_limits = (struct type_limits){
        .stream_node_max_entries = 4, .stream_idmp_duration = 9, .stream_idmp_maxsize = 9};
    random_seed(1);
}

TestSuite(rdb, .init = set_up);

static struct slice name_of(size_t number)
{
    static char text[32];
    return (struct slice){text, (size_t)snprintf(text, sizeof text, "name:%zu", number)};
}

static void fill_stream(struct stream *stream, size_t count)
{
    struct stream_group *groups[] = {stream_group_add(stream, SLICE("a"), STREAM_ID_MIN, 0),
                                     stream_group_add(stream, SLICE("b"), STREAM_ID_MIN, 0)};
    struct stream_consumer *owners[] = {stream_consumer_add(groups[0], SLICE("c"), 1),
                                        stream_consumer_add(groups[0], SLICE("d"), 1), nullptr};
    for (size_t i = 0; i < count; i++) {
        struct slice items[] = {SLICE("field"), name_of(i)};
        struct stream_fields fields = stream_fields_of(items, 2);
        stream_append(stream, (struct stream_id){i, 1}, &fields);
        stream_pending_assign(groups[0], stream->last_id, owners[i % 3], 0);
        idempotency_put(&stream->idempotency, name_of(i % 3), name_of(i % 3), stream->last_id, 0);
    }
    stream_pending_assign(groups[1], STREAM_ID_MAX, nullptr, 0);
}

static void make_value(struct entry *value, enum value_type type, size_t count)
{
    entry_init_detached(value, type);
    if (type == TYPE_STRING)
        memset(string_resize(value, count * count), 'x', count * count);
    if (type == TYPE_STREAM)
        fill_stream(stream_create(value), count);
    if (type == TYPE_BLOOM)
        entry_set_box(value, bloom_new((struct bloom_shape){0.01, count / 2, 100}, SIZE_MAX));
    for (size_t i = 0; i < count; i++) {
        struct slice name = name_of(i);
        if (type == TYPE_LIST) {
            list_expect(value, &name, 1);
            list_push(value, LIST_TAIL, name);
        } else if (type == TYPE_SET) {
            set_add(value, name);
        } else if (type == TYPE_ZSET) {
            struct zset_slot slot = zset_locate(value, name);
            zset_put(value, &slot, (double)(i % 7));
        } else if (type == TYPE_HASH) {
            hash_add(value, name, name, i % 2 ? DEADLINE_MS : NO_DEADLINE);
        } else if (type == TYPE_BLOOM) {
            bloom_add(entry_box(value), name, SIZE_MAX);
        }
    }
}

Test(rdb, slices_join_to_the_whole_entry)
{
    for (enum value_type type = 0; type < TYPE_COUNT; type++) {
        struct entry value;
        struct buffer whole = {}, sliced = {};
        make_value(&value, type, 1100);
        rdb_write_entry(&whole, &value, false);

        struct rdb_slicer slicer;
        size_t steps = 1;
        rdb_slicer_start(&slicer, &sliced, &value, false);
        while (!rdb_slicer_step(&slicer, &sliced, &value, random_below(100)))
            steps++;
        cr_assert_gt(steps, 2, "type %d", type);
        cr_assert(slice_equal(buffer_slice(&whole), buffer_slice(&sliced)), "type %d", type);
        entry_discard(&value);
        buffer_free(&whole);
        buffer_free(&sliced);
    }
}

Test(rdb, checksums_of_parts_combine)
{
    struct slice text = SLICE("The checksum of the whole follows from those of its parts.");
    for (size_t cut = 0; cut <= text.len; cut++) {
        struct slice first = {text.data, cut}, second = {text.data + cut, text.len - cut};
        cr_assert_eq(crc64_combine(crc64_update(0, first), crc64_update(0, second), second.len),
                     crc64_update(0, text));
    }
}

/* Key i has type i % TYPE_COUNT and is in database i % 2, and every fifth expires. */
static struct buffer make_file(size_t keys, size_t members)
{
    struct buffer file = {};
    struct keyspace *keyspace = keyspace_new();
    rdb_write_header(&file);
    rdb_write_aux_int(&file, "repl-stream-db", 1);
    rdb_write_library(&file, SLICE("code"));
    for (size_t i = 0; i < keys; i++) {
        struct entry entry;
        make_value(&entry, (enum value_type)(i % TYPE_COUNT), members);
        entry_set_deadline(&entry, i % 5 ? NO_DEADLINE : DEADLINE_MS);
        keyspace_attach(keyspace, name_of(i), keyed_hash(name_of(i)), &entry);
        rdb_write_select(&file, (int)(i % 2));
        if (i < 2)
            rdb_write_sizes(&file, UINT64_MAX, 0);
        rdb_write_entry(&file, &entry, false);
    }
    rdb_write_end(&file, crc64_update(0, buffer_slice(&file)), true);
    keyspace_free(keyspace);
    return file;
}

struct feed {
    struct slice left;
    size_t most;
    int reads_past_the_end;
};

static ssize_t read_feed(void *context, char *to, size_t len)
{
    struct feed *feed = context;
    struct slice part;
    feed->reads_past_the_end += feed->left.len == 0;
    len = 1 + random_below(len < feed->most ? len : feed->most);
    rdb_read_bytes(&feed->left, len < feed->left.len ? len : feed->left.len, &part);
    slice_copy(to, part);
    return (ssize_t)part.len;
}

static bool cancel(void *, uint64_t bytes)
{
    cr_assert_gt(bytes, 0);
    return false;
}

/* Returns whether the load succeeds. If not, the error must hold `cause`. */
static bool loads(struct slice file, struct rdb_source source, const char *cause)
{
    struct rdb_dataset dataset;
    struct buffer error = {};
    source.read = read_feed;
    source.context = &(struct feed){file, SIZE_MAX};
    source.size = file.len;
    bool loaded = rdb_load(&source, &dataset, &error);
    if (!loaded) {
        cr_assert(slice_starts_with(buffer_slice(&error), SLICE("at offset ")));
        cr_assert(memmem(error.data, error.len, cause, strlen(cause)), "%.*s",
                  SLICE_ARGS(buffer_slice(&error)));
    }
    rdb_dataset_free(&dataset);
    buffer_free(&error);
    return loaded;
}

Test(rdb, a_file_of_several_chunks_puts_each_key_in_its_share)
{
    const size_t keys = 700;
    struct buffer file = make_file(keys, 120), error = {};
    size_t len = file.len;
    cr_assert_gt(len, 2 << 20);
    cr_assert_not(loads(buffer_slice(&file), (struct rdb_source){.progress = cancel}, "cancelled"));

    buffer_append(&file, SLICE("*1\r\n$4\r\nPING\r\n"));
    struct feed feed = {buffer_slice(&file), 5000};
    struct rdb_dataset dataset;
    struct rdb_source source = {read_feed, nullptr, &feed, .drop_before_ms = DEADLINE_MS + 1};
    cr_assert(rdb_load(&source, &dataset, &error));
    cr_assert(dataset.consumed == len && dataset.replication_db == 1 && dataset.libraries.len == 6);
    cr_assert(slice_equal(buffer_slice(&dataset.surplus),
                          (struct slice){file.data + len, file.len - len - feed.left.len}));
    cr_assert(dataset.keys_expired == keys / 5 && dataset.keys_loaded == keys - keys / 5);
    for (size_t i = 0; i < keys; i++) {
        struct slice key = name_of(i);
        struct keyspace *keyspace =
            dataset.keyspaces[(size_t)shard_of_key(key, keyed_hash(key), shard_count) * 2 + i % 2];
        struct entry entry;
        cr_assert_eq(keyspace_find(keyspace, key, keyed_hash(key), &entry), i % 5 != 0);
        if (i % 5 != 0)
            cr_assert(entry_type(&entry) == i % TYPE_COUNT &&
                      (i % TYPE_COUNT != TYPE_HASH || hash_count(&entry) == 60));
    }
    rdb_dataset_free(&dataset);
    buffer_free(&file);
}

Test(rdb, a_socket_is_not_read_beyond_the_end)
{
    struct buffer file = make_file(TYPE_COUNT, 4), error = {};
    struct feed feed = {buffer_slice(&file), 1};
    struct rdb_dataset dataset;
    cr_assert(rdb_load(&(struct rdb_source){read_feed, nullptr, &feed}, &dataset, &error));
    cr_assert(feed.reads_past_the_end == 0 && dataset.keys_loaded == TYPE_COUNT);
    rdb_dataset_free(&dataset);
    buffer_free(&file);
}

Test(rdb, a_cut_or_changed_file_is_refused)
{
    shard_count = 1;
    struct buffer file = make_file(TYPE_COUNT, 4);
    cr_assert(loads(buffer_slice(&file), (struct rdb_source){}, ""));
    for (size_t at = 1; at < file.len; at += 1 + random_below(12)) {
        cr_assert_not(loads((struct slice){file.data, at}, (struct rdb_source){}, "unexpected end"));
        int bit = 1 << random_below(8);
        file.data[at] = (char)(file.data[at] ^ bit);
        cr_assert(!loads(buffer_slice(&file), (struct rdb_source){}, ": ") || at < strlen("REDIS0014"));
        file.data[at] = (char)(file.data[at] ^ bit);
    }
    file.data[file.len - 1] ^= 1;
    cr_assert_not(loads(buffer_slice(&file), (struct rdb_source){}, "checksum"));
    cr_assert(loads(buffer_slice(&file), (struct rdb_source){.skip_checksum = true}, ""));
    buffer_free(&file);
}

Test(rdb, what_cannot_be_read_is_named)
{
    const struct {
        struct slice file;
        const char *cause;
    } cases[] = {
        {SLICE("*2\r\n$6\r\nSELECT"), "0: it does not start as an RDB"},
        {SLICE("REDIS0015\xff"), "version 15"},
        {SLICE("VALKEY081\xff"), "version 81"},
        {SLICE("REDIS0004\xfe\2\xff"), "9: it uses database 2"},
        {SLICE("REDIS0004\0\1k\1v\0\1k\1v\xff"), "15: the key 'k' comes twice"},
        {SLICE("REDIS0004\2\1k\2\1v\1v\xff"), "'k' has a value that has a member twice"},
        {SLICE("REDIS0014\x1c\1k"), "'k' is an array"},
        {SLICE("VALKEY080\x18\1k"), "'k' has the unknown type 24"},
        {SLICE("REDIS0014\7\1k\x81\xbd\xe7\x2d\xa2\xbb\x1e\xb4\0"), "module type 'vectorset'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_assert_not(loads(cases[i].file, (struct rdb_source){}, cases[i].cause));
}

Test(rdb, hints_and_empty_collections_are_passed_over)
{
    struct slice file = SLICE("REDIS0004"
                              "\xf4\1\2\3"                 /* A slot's sizes. */
                              "\xf7\1\2\2\3....\5\1x\0"    /* A module's own data. */
                              "\2\1e\0"                    /* An empty set. */
                              "\xfd\5\0\0\0\xf8\7\xf9\xff" /* A deadline in seconds, idle time, frequency. */
                              "\0\1k\1v\xff");
    struct rdb_dataset dataset;
    struct buffer error = {};
    struct entry entry;
    shard_count = 1;
    cr_assert(rdb_load(&(struct rdb_source){read_feed, nullptr, &(struct feed){file, 9}}, &dataset, &error));
    cr_assert(keyspace_find(dataset.keyspaces[0], SLICE("k"), keyed_hash(SLICE("k")), &entry));
    cr_assert(dataset.keys_loaded == 1 && entry_deadline(&entry) == DEADLINE_MS);
    rdb_dataset_free(&dataset);
}
