#include "storage/types/bloom.h"

#include <endian.h>
#include <math.h>
#include <xxhash.h>

#include "storage/base/alloc.h"
#include "storage/value.h"

#define MAGIC "SHBLOOM1"
static constexpr uint64_t HASH_SEED = 0x626c6f6f6d;

/* A layer aims this far below its share, so that the rate is a bound rather than an average. */
static constexpr double ERROR_MARGIN = 0.8;
/* A hash of 128 bits can promise no less. */
static constexpr double ERROR_RATE_MIN = 1e-30;
/* No layer is larger, which keeps all sums of sizes and capacities far from overflow. */
static constexpr size_t LAYER_SIZE_MAX = (size_t)1 << 40;

enum { PROBES_MAX = 128, WORD = 8, SHAPE_BYTES = 4 * WORD, LAYER_BYTES = 3 * WORD };

/* Layers. */

static uint64_t next_capacity(const struct bloom *bloom)
{
    if (bloom->layer_count == 0)
        return bloom->shape.capacity;
    return bloom->layers[bloom->layer_count - 1].capacity * bloom->shape.expansion;
}

static bool append_layer(struct bloom *bloom, struct bloom_layer layer, size_t max_size)
{
    if (bloom->layer_count == BLOOM_LAYERS_MAX || layer.size > LAYER_SIZE_MAX ||
        bloom->size + layer.size > max_size)
        return false;
    layer.bits = mem_zalloc_movable(layer.size);
    bloom->layers = mem_realloc_movable(bloom->layers, (bloom->layer_count + 1) * sizeof layer);
    bloom->layers[bloom->layer_count++] = layer;
    bloom->size += layer.size;
    return true;
}

static bool grow(struct bloom *bloom, size_t max_size)
{
    double place = bloom->layer_count;
    double share = bloom->shape.expansion ? 1 / ((place + 1) * (place + 2)) : 1;
    double rate = fmax(bloom->shape.error_rate, ERROR_RATE_MIN) * share * ERROR_MARGIN;
    double probes = fmax(1, round(-log2(rate)));

    /* With m bits and n items, a stranger passes k probes with the chance (1 - e^(-kn/m))^k. How many bits
     * the items happen to set varies, most in small layers; 3 sqrt(m) more covers over three deviations. */
    uint64_t capacity = next_capacity(bloom);
    double bits = -probes * (double)capacity / log1p(-pow(rate, 1 / probes));
    double size = ceil((bits + 3 * sqrt(bits)) / 64) * WORD;
    if (size > (double)LAYER_SIZE_MAX)
        return false;
    struct bloom_layer layer = {.size = (size_t)size, .capacity = capacity, .probes = (uint32_t)probes};
    return append_layer(bloom, layer, max_size);
}

static struct bloom *without_layers(struct bloom_shape shape)
{
    struct bloom *bloom = mem_alloc_movable(sizeof *bloom);
    *bloom = (struct bloom){.shape = shape};
    return bloom;
}

struct bloom *bloom_new(struct bloom_shape shape, size_t max_size)
{
    struct bloom *bloom = without_layers(shape);
    if (grow(bloom, max_size))
        return bloom;
    bloom_free(bloom);
    return nullptr;
}

/* Items. */

/* Scrambling each step of the usual double hashing keeps a small layer's probes independent. */
static uint64_t probe_bit(const struct bloom_layer *layer, XXH128_hash_t hash, uint32_t probe)
{
    uint64_t mixed = hash.low64 + probe * (hash.high64 | 1);
    mixed = (mixed ^ mixed >> 32) * 0x9e3779b97f4a7c15;
    return (uint64_t)((unsigned __int128)mixed * layer->size * 8 >> 64);
}

static bool layer_contains(const struct bloom_layer *layer, XXH128_hash_t hash)
{
    for (uint32_t probe = 0; probe < layer->probes; probe++) {
        uint64_t bit = probe_bit(layer, hash, probe);
        if (!(layer->bits[bit / 8] >> bit % 8 & 1))
            return false;
    }
    return true;
}

/* The newest layer is the largest, and so the likeliest. */
static bool contains_hash(const struct bloom *bloom, XXH128_hash_t hash)
{
    for (uint32_t i = bloom->layer_count; i-- > 0;) {
        if (layer_contains(&bloom->layers[i], hash))
            return true;
    }
    return false;
}

static XXH128_hash_t hash_item(struct slice item)
{
    return XXH3_128bits_withSeed(item.data, item.len, HASH_SEED);
}

bool bloom_contains(const struct bloom *bloom, struct slice item)
{
    return contains_hash(bloom, hash_item(item));
}

enum bloom_result bloom_add(struct bloom *bloom, struct slice item, size_t max_size)
{
    XXH128_hash_t hash = hash_item(item);
    if (contains_hash(bloom, hash))
        return BLOOM_PRESENT;

    struct bloom_layer *layer = &bloom->layers[bloom->layer_count - 1];
    if (layer->items == layer->capacity) {
        if (bloom->shape.expansion == 0)
            return BLOOM_FULL;
        if (!grow(bloom, max_size))
            return BLOOM_TOO_LARGE;
        layer = &bloom->layers[bloom->layer_count - 1];
    }
    for (uint32_t probe = 0; probe < layer->probes; probe++) {
        uint64_t bit = probe_bit(layer, hash, probe);
        layer->bits[bit / 8] |= (uint8_t)(1 << bit % 8);
    }
    layer->items++;
    return BLOOM_ADDED;
}

uint64_t bloom_capacity(const struct bloom *bloom)
{
    uint64_t capacity = 0;
    for (uint32_t i = 0; i < bloom->layer_count; i++)
        capacity += bloom->layers[i].capacity;
    return capacity;
}

uint64_t bloom_items(const struct bloom *bloom)
{
    uint64_t items = 0;
    for (uint32_t i = 0; i < bloom->layer_count; i++)
        items += bloom->layers[i].items;
    return items;
}

size_t bloom_bytes(const struct bloom *bloom)
{
    return sizeof *bloom + bloom->layer_count * sizeof *bloom->layers + bloom->size;
}

/* Descriptions. */

static void write_word(struct buffer *to, uint64_t value)
{
    uint64_t stored = htole64(value);
    buffer_append(to, (struct slice){(const char *)&stored, WORD});
}

static uint64_t read_word(const char **from)
{
    *from += WORD;
    return le64toh(load_u64(*from - WORD));
}

void bloom_describe(const struct bloom *bloom, struct buffer *to)
{
    buffer_append(to, SLICE(MAGIC));
    write_word(to, load_u64(&bloom->shape.error_rate));
    write_word(to, bloom->shape.capacity);
    write_word(to, bloom->shape.expansion);
    for (uint32_t i = 0; i < bloom->layer_count; i++) {
        write_word(to, bloom->layers[i].size);
        write_word(to, bloom->layers[i].probes);
        write_word(to, bloom->layers[i].items);
    }
}

static bool read_shape(const char **from, struct bloom_shape *shape)
{
    uint64_t rate_bits = read_word(from);
    memcpy(&shape->error_rate, &rate_bits, sizeof rate_bits);
    shape->capacity = read_word(from);
    uint64_t expansion = read_word(from);
    shape->expansion = (uint32_t)expansion;
    return shape->error_rate > 0 && shape->error_rate < 1 && shape->capacity >= 1 &&
           shape->capacity <= BLOOM_CAPACITY_MAX && expansion <= BLOOM_EXPANSION_MAX;
}

/* Sizes are read, not worked out again, because another maths library might round them differently. */
static bool read_layer(const char **from, struct bloom *bloom, bool is_last, size_t max_size)
{
    uint64_t size = read_word(from);
    uint64_t probes = read_word(from);
    uint64_t items = read_word(from);
    uint64_t capacity = next_capacity(bloom);
    bool has_a_bit_per_item = capacity >= 1 && (capacity + 7) / 8 <= size;
    bool filled_in_order = is_last ? items <= capacity : items == capacity;
    if (!has_a_bit_per_item || !filled_in_order || probes < 1 || probes > PROBES_MAX)
        return false;
    struct bloom_layer layer = {
        .size = size, .capacity = capacity, .items = items, .probes = (uint32_t)probes};
    return append_layer(bloom, layer, max_size);
}

struct bloom *bloom_from_description(struct slice description, size_t max_size)
{
    if (description.len <= SHAPE_BYTES || (description.len - SHAPE_BYTES) % LAYER_BYTES != 0 ||
        memcmp(description.data, MAGIC, WORD) != 0)
        return nullptr;
    const char *at = description.data + WORD, *end = description.data + description.len;
    struct bloom_shape shape;
    if (!read_shape(&at, &shape))
        return nullptr;

    struct bloom *bloom = without_layers(shape);
    while (at < end) {
        if (!read_layer(&at, bloom, end - at == LAYER_BYTES, max_size)) {
            bloom_free(bloom);
            return nullptr;
        }
    }
    return bloom;
}

/* The value type. */

static bool release_box(void *box, [[maybe_unused]] unsigned form, size_t *budget)
{
    struct bloom *bloom = box;
    for (; bloom->layer_count > 0; --*budget) {
        if (*budget == 0)
            return false;
        mem_free(bloom->layers[--bloom->layer_count].bits);
    }
    mem_free(bloom->layers);
    mem_free(bloom);
    return true;
}

void bloom_free(struct bloom *bloom)
{
    size_t budget = SIZE_MAX;
    release_box(bloom, 0, &budget);
}

static void *copy_box(const void *box, [[maybe_unused]] unsigned form)
{
    const struct bloom *from = box;
    struct bloom *copy = without_layers(from->shape);
    for (uint32_t i = 0; i < from->layer_count; i++) {
        CHECK(append_layer(copy, from->layers[i], SIZE_MAX));
        memcpy(copy->layers[i].bits, from->layers[i].bits, from->layers[i].size);
    }
    return copy;
}

static size_t box_bytes(const void *box, [[maybe_unused]] unsigned form)
{
    return bloom_bytes(box);
}

static bool box_defragment(struct entry *entry, struct defrag *defrag, struct defrag_cursor *cursor)
{
    struct bloom *bloom = entry_box(entry);
    for (; cursor->place < bloom->layer_count; cursor->place++) {
        if (defrag->budget == 0)
            return false;
        struct bloom_layer *layer = &bloom->layers[cursor->place];
        layer->bits = defrag_relocate(defrag, layer->bits);
    }
    bloom->layers = defrag_relocate(defrag, bloom->layers);
    entry_relocate_box(entry, defrag);
    return true;
}

static const char *bloom_encoding(const struct entry *)
{
    return "raw";
}

static const struct value_ops bloom_ops = {
    .name = "MBbloom--", /* RedisBloom's, which tools look for. */
    .encoding = bloom_encoding,
    .copy = copy_box,
    .release = release_box,
    .bytes = box_bytes,
    .defragment = box_defragment,
};

VALUE_TYPE(TYPE_BLOOM, bloom_ops)
