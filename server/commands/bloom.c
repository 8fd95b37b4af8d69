/* The Bloom filter commands, with RedisBloom's replies. Some of its errors have no code, and it publishes no
 * keyspace events. Like a string, a filter may grow to proto-max-bulk-len. */
#include "storage/types/bloom.h"

#include <sys/param.h>

#include "server/args.h"
#include "server/memory/ceiling.h"
#include "storage/base/real.h"

#define ERR_NOT_FOUND "ERR not found"
#define ERR_BAD_DATA "ERR received bad data"

#define DEFAULT_SHAPE ((struct bloom_shape){.error_rate = 0.01, .capacity = 100, .expansion = 2})
/* RedisBloom lowers any higher rate to this. */
static constexpr double ERROR_RATE_CAP = 0.25;

enum { CHUNK_BYTES_MAX = 1 << 20 };

static void store_new(struct call *call, struct bloom *bloom)
{
    struct entry entry;
    call_create(call, call->argv[1], TYPE_BLOOM, &entry);
    entry_set_box(&entry, bloom);
}

static void report_change(struct call *call)
{
    call_changed(call, call->argv[1], EVENT_MODULE, nullptr);
}

/* The most bytes that a filter may have, if it has so many now. */
static size_t size_limit(const struct call *call, size_t size)
{
    size_t limit = call_string_limit(call);
    return MIN(limit, size + MIN(limit, ceiling_room(call)));
}

/* The key must be missing. nullptr after an error reply. */
static struct bloom *create(struct call *call, struct bloom_shape shape)
{
    if (shape.error_rate > ERROR_RATE_CAP)
        shape.error_rate = ERROR_RATE_CAP;
    struct bloom *bloom = bloom_new(shape, size_limit(call, 0));
    if (bloom)
        store_new(call, bloom);
    else
        reply_error(
            call->reply,
            "ERR Insufficient memory to create filter: it would exceed proto-max-bulk-len or memory-ceiling");
    return bloom;
}

/* For commands to which a missing key is an error. nullptr after an error reply. */
static const struct bloom *read_existing(struct call *call)
{
    struct entry entry;
    enum key_state state = call_read_as(call, call->argv[1], TYPE_BLOOM, &entry);
    if (state == KEY_MISSING)
        reply_error(call->reply, ERR_NOT_FOUND);
    return state == KEY_FOUND ? entry_box(&entry) : nullptr;
}

/* BF.RESERVE. */

static bool parse_reserve_options(struct call *call, struct bloom_shape *shape)
{
    bool nonscaling = false, has_expansion = false;
    int64_t expansion = shape->expansion;
    /* RedisBloom passes over words that it does not know. */
    for (int i = 4; i < call->argc; i++) {
        if (slice_is(call->argv[i], "nonscaling")) {
            nonscaling = true;
        } else if (slice_is(call->argv[i], "expansion")) {
            if (++i == call->argc)
                return arg_refuse(call, "ERR no expansion");
            if (!arg_integer(call, call->argv[i], &expansion, "ERR bad expansion"))
                return false;
            has_expansion = true;
        }
    }
    if (nonscaling && has_expansion && expansion != 0)
        return arg_refuse(call, "Nonscaling filters cannot expand");
    if (expansion < 0 || expansion > BLOOM_EXPANSION_MAX)
        return arg_refuse(call, "ERR expansion must be in the range [0, 32768]");
    shape->expansion = nonscaling ? 0 : (uint32_t)expansion;
    return true;
}

static bool parse_reserve(struct call *call, struct bloom_shape *shape)
{
    if (call->argc > 7) {
        reply_wrong_arity(call->reply, call->command);
        return false;
    }
    if (!arg_double(call, call->argv[2], &shape->error_rate, "ERR bad error rate"))
        return false;
    if (shape->error_rate <= 0 || shape->error_rate >= 1)
        return arg_refuse(call, "ERR error rate must be in the range (0.000000, 1.000000)");
    int64_t capacity;
    if (!arg_integer(call, call->argv[3], &capacity, "ERR bad capacity"))
        return false;
    if (capacity < 1 || capacity > BLOOM_CAPACITY_MAX)
        return arg_refuse(call, "ERR capacity must be in the range [1, 1073741824]");
    shape->capacity = (uint64_t)capacity;
    return parse_reserve_options(call, shape);
}

static void cmd_reserve(struct call *call)
{
    struct bloom_shape shape = DEFAULT_SHAPE;
    if (!parse_reserve(call, &shape))
        return;
    struct entry entry;
    enum key_state state = call_write_as(call, call->argv[1], TYPE_BLOOM, &entry);
    if (state == KEY_FOUND) {
        reply_error(call->reply, "ERR item exists");
    } else if (state == KEY_MISSING && create(call, shape)) {
        report_change(call);
        reply_ok(call->reply);
    }
}

/* Adding. */

struct insertion {
    struct bloom_shape shape;
    bool must_exist;
    bool as_array;
    int first_item;
};

/* Returns false if the filter can take no more. */
static bool reply_added(struct reply *reply, enum bloom_result result)
{
    if (result == BLOOM_FULL)
        reply_error(reply, "ERR non scaling filter is full");
    else if (result == BLOOM_TOO_LARGE)
        reply_error(reply, "ERR problem inserting into filter: it would exceed proto-max-bulk-len, "
                           "memory-ceiling or 1024 sub-filters");
    else
        reply_bool(reply, result == BLOOM_ADDED);
    return result == BLOOM_ADDED || result == BLOOM_PRESENT;
}

/* The first item that does not fit ends the reply with its error. */
static void insert(struct call *call, struct insertion insertion)
{
    struct entry entry;
    enum key_state state = call_write_as(call, call->argv[1], TYPE_BLOOM, &entry);
    if (state == KEY_WRONG_TYPE)
        return;
    if (state == KEY_MISSING && insertion.must_exist) {
        reply_error(call->reply, ERR_NOT_FOUND);
        return;
    }
    struct bloom *bloom = state == KEY_FOUND ? entry_box(&entry) : create(call, insertion.shape);
    if (!bloom)
        return;

    struct output_mark opened = insertion.as_array ? reply_open(call->reply) : (struct output_mark){};
    bool changed = false, has_room = true;
    int next = insertion.first_item;
    size_t limit = size_limit(call, bloom->size);
    while (has_room && next < call->argc) {
        enum bloom_result result = bloom_add(bloom, call->argv[next++], limit);
        changed |= result == BLOOM_ADDED;
        has_room = reply_added(call->reply, result);
    }
    if (insertion.as_array)
        reply_close_array(call->reply, opened, (size_t)(next - insertion.first_item));
    if (!changed)
        return;
    report_change(call);
    /* Another server's limit may be higher, so it must not see the items that were refused here. */
    if (!has_room)
        call_journal(call, call->argv, next - 1);
}

static void cmd_add(struct call *call)
{
    insert(call, (struct insertion){.shape = DEFAULT_SHAPE, .first_item = 2});
}

static void cmd_madd(struct call *call)
{
    insert(call, (struct insertion){.shape = DEFAULT_SHAPE, .as_array = true, .first_item = 2});
}

static bool is_shape_option(struct slice word)
{
    return slice_is(word, "error") || slice_is(word, "capacity") || slice_is(word, "expansion");
}

static bool parse_shape_option(struct call *call, struct slice word, struct slice value,
                               struct bloom_shape *shape)
{
    int64_t number;
    if (slice_is(word, "error")) {
        if (!double_parse(value, &shape->error_rate) || shape->error_rate <= 0 || shape->error_rate >= 1)
            return arg_refuse(call, "Bad error rate");
    } else if (slice_is(word, "capacity")) {
        if (!arg_integer_between(call, value, 1, BLOOM_CAPACITY_MAX, &number, "Bad capacity"))
            return false;
        shape->capacity = (uint64_t)number;
    } else {
        if (!arg_integer_between(call, value, 0, BLOOM_EXPANSION_MAX, &number, "Bad expansion"))
            return false;
        shape->expansion = (uint32_t)number;
    }
    return true;
}

static bool parse_insert(struct call *call, struct insertion *insertion)
{
    bool nonscaling = false;
    int at = 2;
    for (; at < call->argc && !slice_is(call->argv[at], "items"); at++) {
        struct slice word = call->argv[at];
        if (slice_is(word, "nocreate"))
            insertion->must_exist = true;
        else if (slice_is(word, "nonscaling"))
            nonscaling = true;
        else if (!is_shape_option(word))
            return arg_refuse(call, "Unknown argument received");
        else if (++at < call->argc && !parse_shape_option(call, word, call->argv[at], &insertion->shape))
            return false;
    }
    if (nonscaling)
        insertion->shape.expansion = 0;
    insertion->first_item = at + 1;
    if (insertion->first_item >= call->argc)
        reply_wrong_arity(call->reply, call->command);
    return insertion->first_item < call->argc;
}

static void cmd_insert(struct call *call)
{
    struct insertion insertion = {.shape = DEFAULT_SHAPE, .as_array = true};
    if (parse_insert(call, &insertion))
        insert(call, insertion);
}

/* Asking. */

/* To these commands a key of another type is an empty filter. */
static void cmd_exists(struct call *call)
{
    struct entry entry;
    bool found = call_read(call, call->argv[1], &entry) && entry_type(&entry) == TYPE_BLOOM;
    for (int i = 2; i < call->argc; i++)
        reply_bool(call->reply, found && bloom_contains(entry_box(&entry), call->argv[i]));
}

static void cmd_mexists(struct call *call)
{
    reply_array(call->reply, (size_t)call->argc - 2);
    cmd_exists(call);
}

static void cmd_card(struct call *call)
{
    struct entry entry;
    enum key_state state = call_read_as(call, call->argv[1], TYPE_BLOOM, &entry);
    if (state != KEY_WRONG_TYPE)
        reply_integer(call->reply, state == KEY_FOUND ? (int64_t)bloom_items(entry_box(&entry)) : 0);
}

struct info_field {
    const char *option;
    const char *label;
    int64_t value; /* Negative for null. */
};

static void reply_field(struct reply *reply, const struct info_field *field, bool labelled)
{
    if (labelled)
        reply_status(reply, field->label);
    if (field->value < 0)
        reply_null(reply);
    else
        reply_integer(reply, field->value);
}

static void cmd_info(struct call *call)
{
    struct reply *reply = call->reply;
    if (call->argc > 3) {
        reply_wrong_arity(reply, call->command);
        return;
    }
    const struct bloom *bloom = read_existing(call);
    if (!bloom)
        return;
    const struct info_field fields[] = {
        {"capacity", "Capacity", (int64_t)bloom_capacity(bloom)},
        {"size", "Size", (int64_t)bloom_bytes(bloom)},
        {"filters", "Number of filters", bloom->layer_count},
        {"items", "Number of items inserted", (int64_t)bloom_items(bloom)},
        {"expansion", "Expansion rate", bloom->shape.expansion ? (int64_t)bloom->shape.expansion : -1},
    };
    if (call->argc == 2) {
        reply_map(reply, COUNT_OF(fields));
        for (size_t i = 0; i < COUNT_OF(fields); i++)
            reply_field(reply, &fields[i], true);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        if (!slice_is(call->argv[2], fields[i].option))
            continue;
        if (reply->protocol == 3)
            reply_map(reply, 1);
        else
            reply_array(reply, 1);
        reply_field(reply, &fields[i], reply->protocol == 3);
        return;
    }
    reply_error(reply, "Invalid information value");
}

/* Dumps. The first chunk is the description, with the iterator 1. The rest are pieces of the layers' bits,
 * laid end to end; a piece's iterator is 1 more than the offset at which it ends. */

/* Makes *offset relative to the layer that holds it. nullptr if it is past the end. */
static const struct bloom_layer *layer_at(const struct bloom *bloom, uint64_t *offset)
{
    for (uint32_t i = 0; i < bloom->layer_count; *offset -= bloom->layers[i++].size) {
        if (*offset < bloom->layers[i].size)
            return &bloom->layers[i];
    }
    return nullptr;
}

static void reply_chunk(struct reply *reply, int64_t iterator, struct slice bytes)
{
    reply_array(reply, 2);
    reply_integer(reply, iterator);
    reply_long_bulk(reply, bytes);
}

static void cmd_scandump(struct call *call)
{
    const struct bloom *bloom = read_existing(call);
    int64_t iterator;
    if (!bloom || !arg_integer(call, call->argv[2], &iterator, "Second argument must be numeric"))
        return;
    if (iterator == 0) {
        struct buffer description = {};
        bloom_describe(bloom, &description);
        reply_chunk(call->reply, 1, buffer_slice(&description));
        buffer_free(&description);
        return;
    }
    uint64_t offset = (uint64_t)iterator - 1;
    const struct bloom_layer *layer = layer_at(bloom, &offset);
    if (!layer) {
        reply_chunk(call->reply, 0, SLICE(""));
        return;
    }
    size_t len = layer->size - offset < CHUNK_BYTES_MAX ? layer->size - offset : CHUNK_BYTES_MAX;
    reply_chunk(call->reply, iterator + (int64_t)len,
                (struct slice){(const char *)layer->bits + offset, len});
}

static bool load_description(struct call *call, int64_t iterator, struct slice chunk)
{
    if (iterator != 1)
        return arg_refuse(call, ERR_NOT_FOUND);
    struct bloom *bloom = bloom_from_description(chunk, size_limit(call, 0));
    if (!bloom)
        return arg_refuse(call, ERR_BAD_DATA);
    store_new(call, bloom);
    return true;
}

static bool load_bits(struct call *call, struct bloom *bloom, int64_t iterator, struct slice chunk)
{
    if (iterator <= (int64_t)chunk.len)
        return arg_refuse(call, ERR_BAD_DATA);
    uint64_t offset = (uint64_t)iterator - 1 - chunk.len;
    const struct bloom_layer *layer = layer_at(bloom, &offset);
    if (!layer)
        return arg_refuse(call, "ERR invalid offset - no link found");
    if (chunk.len > layer->size - offset)
        return arg_refuse(call, "ERR invalid chunk - Too big for current filter");
    slice_copy((char *)layer->bits + offset, chunk);
    return true;
}

static void cmd_loadchunk(struct call *call)
{
    struct slice chunk = call->argv[3];
    int64_t iterator;
    if (!arg_integer(call, call->argv[2], &iterator, "ERR Second argument must be numeric"))
        return;
    struct entry entry;
    enum key_state state = call_write_as(call, call->argv[1], TYPE_BLOOM, &entry);
    if (state == KEY_WRONG_TYPE)
        return;
    if (state == KEY_FOUND ? load_bits(call, entry_box(&entry), iterator, chunk)
                           : load_description(call, iterator, chunk)) {
        report_change(call);
        reply_ok(call->reply);
    }
}

static uint64_t reserve_growth([[maybe_unused]] const struct slice *argv, [[maybe_unused]] int argc)
{
    return UINT64_MAX;
}

/* Without options, a new filter is small. */
static uint64_t insert_growth(const struct slice *argv, [[maybe_unused]] int argc)
{
    return slice_is(argv[2], "items") ? 0 : UINT64_MAX;
}

#define WRITES_FILTER \
    .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_BLOOM, .keys = {KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_UPDATE)}
#define READS_FILTER .flags = CMD_READONLY | CMD_FAST, .acl = ACL_BLOOM, .keys = {KEY_AT(1, KEY_READ)}

static const struct command bloom_rows[] = {
    {"bf.reserve", cmd_reserve, .arity = -4, WRITES_FILTER, .most_growth = reserve_growth, .since = "8.0.0",
     .syntax = "key error_rate capacity [EXPANSION expansion] [NONSCALING]",
     .summary = "Creates an empty Bloom filter.",
     .differs =
         "A filter is limited to proto-max-bulk-len bytes and 1,024 sub-filters. Error rates below 1e-30 "
         "count as 1e-30. The hash differs from RedisBloom's, and so do the false positives."},
    {"bf.add", cmd_add, .arity = 3, WRITES_FILTER, .since = "8.0.0", .syntax = "key item",
     .summary = "Puts an item in a Bloom filter, and tells whether it was new."},
    {"bf.madd", cmd_madd, .arity = -3, WRITES_FILTER, .since = "8.0.0", .syntax = "key item [item ...]",
     .summary = "Puts items in a Bloom filter, and tells which were new."},
    {"bf.insert", cmd_insert, .arity = -4, WRITES_FILTER, .most_growth = insert_growth, .since = "8.0.0",
     .syntax = "key [CAPACITY capacity] [ERROR error] [EXPANSION expansion] [NOCREATE] [NONSCALING] ITEMS "
               "item [item ...]",
     .summary = "Puts items in a Bloom filter, first creating it as described if it is missing.",
     .differs = "Options must be spelled in full."},
    {"bf.exists", cmd_exists, .arity = 3, READS_FILTER, .since = "8.0.0", .syntax = "key item",
     .summary = "Tells whether a Bloom filter may hold an item."},
    {"bf.mexists", cmd_mexists, .arity = -3, READS_FILTER, .since = "8.0.0", .syntax = "key item [item ...]",
     .summary = "Tells which items a Bloom filter may hold."},
    {"bf.card", cmd_card, .arity = 2, READS_FILTER, .since = "8.0.0", .syntax = "key",
     .summary = "Counts the items that a Bloom filter took as new."},
    {"bf.info", cmd_info, .arity = -2, READS_FILTER, .since = "8.0.0",
     .syntax = "key [CAPACITY | SIZE | FILTERS | ITEMS | EXPANSION]", .summary = "Describes a Bloom filter.",
     .differs = "Size is that of sherd's own layout."},
    {"bf.scandump", cmd_scandump, .arity = 3, READS_FILTER, .since = "8.0.0", .syntax = "key iterator",
     .summary = "Returns the next chunk of a Bloom filter, for BF.LOADCHUNK.",
     .differs = "The chunks are in sherd's own format, which RedisBloom cannot load."},
    {"bf.loadchunk", cmd_loadchunk, .arity = 4, WRITES_FILTER, .most_growth = reserve_growth,
     .since = "8.0.0", .syntax = "key iterator data",
     .summary = "Rebuilds a Bloom filter from the chunks of BF.SCANDUMP.",
     .differs = "RedisBloom's chunks are refused."},
};

COMMAND_FAMILY("bf", bloom_rows)
