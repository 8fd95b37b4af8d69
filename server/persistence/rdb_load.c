/* The reading thread: it follows the RDB's records, handles those that are not keys, and sorts the keys by
 * shard for rdb_fill.h. */
#include "server/persistence/rdb_load.h"

#include <errno.h>
#include <inttypes.h>

#include "server/commands/deadline.h"
#include "server/config/machine.h"
#include "server/databases.h"
#include "server/persistence/rdb_fill.h"
#include "storage/base/alloc.h"
#include "storage/base/log.h"
#include "storage/rdb/coding.h"
#include "storage/rdb/crc64.h"
#include "storage/rdb/items.h"
#include "storage/rdb/skip.h"
#include "storage/rdb/write.h"

enum {
    HEADER_BYTES = 9,
    FIRST_VERSION_WITH_CHECKSUM = 5,
    CHUNK_BYTES = 1 << 20,
    READ_BYTES = 128 << 10,
    /* A count of keys is believed up to one key for this many bytes of the RDB or, if its size is unknown, of
     * memory. A false count can then waste about 3% of the memory on empty tables. */
    BYTES_PER_EXPECTED_KEY = 8,
    MEMORY_PER_EXPECTED_KEY = 256,
    MODULE_NAME_LEN = 9,
};

#define NO_PREFACE ((struct rdb_preface){NO_DEADLINE, -1, -1})

struct loader {
    struct rdb_window window; /* First, so that fill_window() can find the loader. */
    const struct rdb_source *source;
    struct rdb_dataset *dataset;
    struct rdb_fill *fill;
    struct rdb_chunk *chunk; /* Its bytes are the window's until it is submitted. */

    uint64_t record_offset, reported_bytes, expectable_keys;
    uint64_t crc; /* Of the chunks before this one. */
    unsigned version;
    int db;
    bool *has_keys; /* For each database: whether the fillers may be using it. */
    struct rdb_preface preface;
    struct buffer text;
    struct buffer problem;
};

/* Only the first problem counts. `key` has nullptr data if none is concerned. */
[[gnu::format(printf, 3, 4), gnu::cold]] static bool fail_at_key(struct loader *loader, struct slice key,
                                                                 const char *format, ...)
{
    if (loader->problem.len == 0) {
        rdb_describe_place(&loader->problem, loader->record_offset, key);
        va_list args;
        va_start(args, format);
        buffer_vprintf(&loader->problem, format, args);
        va_end(args);
    }
    return false;
}

#define FAIL(loader, ...) fail_at_key(loader, (struct slice){}, __VA_ARGS__)

static uint64_t position(const struct loader *loader)
{
    return loader->chunk->offset + loader->window.at;
}

static bool report_progress(struct loader *loader)
{
    const struct rdb_source *source = loader->source;
    uint64_t bytes = loader->chunk->offset + loader->window.bytes.len;
    if (!source->progress || bytes - loader->reported_bytes < CHUNK_BYTES)
        return true;
    loader->reported_bytes = bytes;
    return source->progress(source->context, bytes) || FAIL(loader, "the load was cancelled");
}

/* The buffer grows with the bytes that arrive, never with a length that they claim. */
static bool fill_window(struct rdb_window *window, uint64_t len)
{
    struct loader *loader = (struct loader *)window;
    const struct rdb_source *source = loader->source;
    if (source->size && (len > source->size || position(loader) > source->size - len))
        return FAIL(loader, "unexpected end of the data");
    while (window->bytes.len - window->at < len) {
        ssize_t got = source->read(source->context, buffer_reserve(&window->bytes, READ_BYTES), READ_BYTES);
        if (got < 0 && errno == EINTR)
            continue;
        if (got <= 0)
            return got ? FAIL(loader, "cannot read: %m") : FAIL(loader, "unexpected end of the data");
        window->bytes.len += (size_t)got;
        if (!report_progress(loader))
            return false;
    }
    return true;
}

static uint64_t checksum_so_far(const struct loader *loader)
{
    return loader->source->skip_checksum ? 0
                                         : crc64_update(loader->crc, rdb_window_since(&loader->window, 0));
}

/* Passes the records before `at` to the fillers, and keeps what has been read beyond them in `rest`. */
static bool submit_chunk(struct loader *loader, struct buffer *rest)
{
    struct rdb_window *window = &loader->window;
    if (window->at < window->bytes.len)
        buffer_append(rest, (struct slice){window->bytes.data + window->at, window->bytes.len - window->at});
    loader->chunk->bytes = window->bytes;
    return rdb_fill_submit(loader->fill);
}

static void start_chunk(struct loader *loader, uint64_t offset)
{
    loader->chunk = rdb_fill_take_chunk(loader->fill);
    loader->chunk->offset = offset;
    loader->window = (struct rdb_window){.bytes = loader->chunk->bytes, .fill = fill_window};
}

static bool move_to_next_chunk(struct loader *loader)
{
    uint64_t offset = position(loader);
    loader->crc = checksum_so_far(loader);
    loader->text.len = 0;
    bool sound = submit_chunk(loader, &loader->text);
    start_chunk(loader, offset);
    buffer_append(&loader->window.bytes, buffer_slice(&loader->text));
    return sound;
}

/* Decodes a string that has been skipped. The text lasts until the next fill or decoding. */
static bool decode_string(struct loader *loader, size_t start, struct slice *text)
{
    struct slice input = rdb_window_since(&loader->window, start);
    return rdb_read_string(&input, &loader->text, text);
}

static bool take_string(struct loader *loader, struct slice *text)
{
    size_t start = loader->window.at;
    return rdb_skip_string(&loader->window) && decode_string(loader, start, text);
}

static void spell_module_name(char name[MODULE_NAME_LEN + 1], uint64_t id)
{
    static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    for (int i = 0; i < MODULE_NAME_LEN; i++, id <<= 6)
        name[i] = letters[id >> 58];
    name[MODULE_NAME_LEN] = '\0';
}

/* Keys. */

/* `start` is where the key is, and the window has reached its value. */
static bool check_type(struct loader *loader, size_t start, enum rdb_type type, uint8_t stored_type)
{
    size_t value_start = loader->window.at;
    uint64_t id = 0;
    if (type == RDB_MODULE && !rdb_take_length(&loader->window, &id))
        return false;
    loader->window.at = value_start;
    if (type == RDB_MODULE ? id == RDB_MODULE_BLOOM : rdb_type_is_known(type))
        return true;

    struct slice key;
    if (!decode_string(loader, start, &key))
        return false;
    if (type == RDB_ARRAY)
        return fail_at_key(loader, key, "is an array, a type that sherd does not have");
    if (type != RDB_MODULE)
        return fail_at_key(loader, key, "has the unknown type %u", stored_type);
    char name[MODULE_NAME_LEN + 1];
    spell_module_name(name, id);
    return fail_at_key(loader, key, "has the module type '%s', which sherd cannot read", name);
}

static bool take_key(struct loader *loader, uint8_t stored_type)
{
    struct rdb_window *window = &loader->window;
    enum rdb_type type = rdb_type_of(stored_type, loader->version);
    size_t start = window->at;
    struct slice key;
    if (!rdb_skip_string(window) || (type != RDB_STRING && !check_type(loader, start, type, stored_type)) ||
        !rdb_skip_value(window, type) || !decode_string(loader, start, &key) || key.len > RDB_ITEM_BYTES_MAX)
        return false;

    struct rdb_preface preface = loader->preface;
    loader->preface = NO_PREFACE;
    if (preface.deadline_ms < loader->source->drop_before_ms) {
        loader->dataset->keys_expired++;
        return true;
    }
    uint64_t hash = keyed_hash(key);
    struct rdb_records *records = &loader->chunk->records[shard_of_key(key, hash, shard_count)];
    ARRAY_RESERVE(records->at, records->capacity, records->count + 1);
    records->at[records->count++] = (struct rdb_record){
        .start = start,
        .len = window->at - start,
        .hash = hash,
        .preface = preface,
        .db = loader->db,
        .type = type,
    };
    loader->has_keys[loader->db] = true;
    return true;
}

/* The other records. */

static bool take_deadline(struct loader *loader, size_t size, int64_t unit_ms)
{
    uint64_t stored;
    if (!rdb_take_number(&loader->window, size, &stored))
        return false;
    int64_t deadline_ms = (int64_t)stored < 0 ? 0 : (int64_t)stored * unit_ms;
    loader->preface.deadline_ms = deadline_ms < DEADLINE_LATEST ? deadline_ms : DEADLINE_LATEST;
    return true;
}

static bool take_select(struct loader *loader)
{
    uint64_t db;
    if (!rdb_take_length(&loader->window, &db))
        return false;
    if (db >= (uint64_t)database_count)
        return FAIL(loader, "it uses database %" PRIu64 ", but 'databases' is only %d", db, database_count);
    loader->db = (int)db;
    return true;
}

static bool take_sizes(struct loader *loader)
{
    uint64_t keys;
    if (!rdb_take_length(&loader->window, &keys) || !rdb_skip_lengths(&loader->window, 1))
        return false;
    if (keys > loader->expectable_keys)
        keys = loader->expectable_keys;
    if (loader->has_keys[loader->db] || keys < shard_count)
        return true;
    loader->expectable_keys -= keys;
    for (size_t shard = 0; shard < shard_count; shard++) {
        struct keyspace *keyspace =
            loader->dataset->keyspaces[shard * (size_t)database_count + (size_t)loader->db];
        table_reserve(&keyspace->table, keys / shard_count);
    }
    return true;
}

/* Only one aux field matters here. */
static bool take_aux(struct loader *loader)
{
    struct slice text;
    if (!take_string(loader, &text))
        return false;
    bool names_database = slice_is(text, "repl-stream-db");
    if (!take_string(loader, &text))
        return false;
    int64_t db;
    if (names_database && int_parse(text, &db) && db >= 0 && db < database_count)
        loader->dataset->replication_db = (int)db;
    return true;
}

static bool take_library(struct loader *loader)
{
    struct slice code;
    if (!take_string(loader, &code))
        return false;
    rdb_write_library(&loader->dataset->libraries, code);
    return true;
}

/* Modules may write such a record merely for being loaded. Their keys, if they have any, are refused. */
static bool skip_module_aux(struct loader *loader)
{
    uint64_t id;
    if (!rdb_take_length(&loader->window, &id) || !rdb_skip_module_fields(&loader->window))
        return false;
    char name[MODULE_NAME_LEN + 1];
    spell_module_name(name, id);
    log_write(LOG_WARNING, "Skipping the data that the module '%s' keeps outside of keys", name);
    return true;
}

static bool take_record(struct loader *loader, uint8_t opcode)
{
    uint64_t number;
    switch (opcode) {
    case RDB_OPCODE_DEADLINE_MS:
        return take_deadline(loader, sizeof(int64_t), 1);
    case RDB_OPCODE_DEADLINE_S:
        return take_deadline(loader, sizeof(int32_t), 1000);
    case RDB_OPCODE_IDLE:
        if (!rdb_take_length(&loader->window, &number))
            return false;
        loader->preface.idle_s = number < INT32_MAX ? (int32_t)number : INT32_MAX;
        return true;
    case RDB_OPCODE_FREQUENCY:
        if (!rdb_take_number(&loader->window, 1, &number))
            return false;
        loader->preface.frequency = (int32_t)number;
        return true;
    case RDB_OPCODE_SELECT:
        return take_select(loader);
    case RDB_OPCODE_SIZES:
        return take_sizes(loader);
    case RDB_OPCODE_SLOT_INFO:
        return rdb_skip_lengths(&loader->window, 3);
    case RDB_OPCODE_AUX:
        return take_aux(loader);
    case RDB_OPCODE_MODULE_AUX:
        return skip_module_aux(loader);
    case RDB_OPCODE_FUNCTION:
        return take_library(loader);
    case RDB_OPCODE_FUNCTION_PRE_RELEASE:
        return FAIL(loader, "a function library is in the form of a Redis 7.0 release candidate");
    case RDB_OPCODE_PRIVATE:
        return loader->version == RDB_VERSION_VALKEY
                   ? FAIL(loader, "it was saved while cluster slots were being imported")
                   : FAIL(loader, "a key has a module's metadata, which sherd cannot read");
    default:
        return take_key(loader, opcode);
    }
}

/* The file. */

/* "REDIS" and four digits, or "VALKEY" and three. */
static bool take_header(struct loader *loader)
{
    if (!rdb_skip_bytes(&loader->window, HEADER_BYTES))
        return false;
    struct slice header = rdb_window_since(&loader->window, 0);
    bool is_valkey = slice_starts_with(header, SLICE("VALKEY"));
    bool valid = is_valkey || slice_starts_with(header, SLICE("REDIS"));
    for (size_t i = strlen(is_valkey ? "VALKEY" : "REDIS"); valid && i < HEADER_BYTES; i++) {
        valid = header.data[i] >= '0' && header.data[i] <= '9';
        loader->version = loader->version * 10 + (unsigned)(header.data[i] - '0');
    }
    if (!valid)
        return FAIL(loader, "it does not start as an RDB does");
    if (is_valkey ? loader->version != RDB_VERSION_VALKEY
                  : loader->version < 1 || loader->version > RDB_VERSION)
        return FAIL(loader, "RDB version %u is unknown; sherd reads Redis's up to %d, and Valkey's %d",
                    loader->version, RDB_VERSION, RDB_VERSION_VALKEY);
    return true;
}

static bool take_checksum(struct loader *loader)
{
    if (loader->version < FIRST_VERSION_WITH_CHECKSUM)
        return true;
    loader->record_offset = position(loader);
    uint64_t actual = checksum_so_far(loader), stored;
    if (!rdb_take_number(&loader->window, sizeof stored, &stored))
        return false;
    return loader->source->skip_checksum || stored == 0 || stored == actual ||
           FAIL(loader, "the checksum is %016" PRIx64 ", but the data gives %016" PRIx64, stored, actual);
}

static bool take_all(struct loader *loader)
{
    if (!take_header(loader))
        return false;
    for (;;) {
        if (loader->window.at >= CHUNK_BYTES && !move_to_next_chunk(loader))
            return false;
        loader->record_offset = position(loader);
        uint64_t opcode;
        if (!rdb_take_number(&loader->window, 1, &opcode))
            return false;
        if (opcode == RDB_OPCODE_END)
            return take_checksum(loader);
        if (!take_record(loader, (uint8_t)opcode))
            return FAIL(loader, "a record of type %" PRIu64 " is malformed", opcode);
    }
}

static uint64_t most_keys_believed(const struct rdb_source *source)
{
    if (source->size)
        return source->size / BYTES_PER_EXPECTED_KEY;
    return machine_usable_memory() / MEMORY_PER_EXPECTED_KEY;
}

bool rdb_load(const struct rdb_source *source, struct rdb_dataset *dataset, struct buffer *error)
{
    size_t share_count = (size_t)shard_count * (size_t)database_count;
    *dataset = (struct rdb_dataset){.replication_db = -1};
    dataset->keyspaces = mem_alloc(share_count * sizeof(struct keyspace *));
    for (size_t i = 0; i < share_count; i++)
        dataset->keyspaces[i] = keyspace_new();

    struct loader loader = {
        .source = source,
        .dataset = dataset,
        .fill = rdb_fill_start(dataset, source),
        .expectable_keys = most_keys_believed(source),
        .preface = NO_PREFACE,
    };
    if (!loader.fill) {
        buffer_printf(error, "at offset 0: cannot start a thread: %m");
        return false;
    }
    loader.has_keys = mem_zalloc((size_t)database_count);
    start_chunk(&loader, 0);
    bool complete = take_all(&loader);
    dataset->consumed = position(&loader);
    submit_chunk(&loader, &dataset->surplus);

    /* A value that was refused lies before whatever stopped this thread. */
    bool filled = rdb_fill_finish(loader.fill, error);
    if (filled && !complete)
        buffer_append(error, buffer_slice(&loader.problem));
    mem_free(loader.has_keys);
    buffer_free(&loader.text);
    buffer_free(&loader.problem);
    return filled && complete;
}
