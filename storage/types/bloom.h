/* Scalable Bloom filters, always boxed. A filter is a chain of layers: items go into the last, and when that
 * is full a new one, `expansion` times as large, is added. Layer i is sized for 1 / ((i + 1) (i + 2)) of the
 * error rate. Those shares add up to 1, so the whole chain keeps to the rate however long it grows.
 *
 * To save a filter, keep bloom_describe() and each layer's bits. To load it, give the description to
 * bloom_from_description() and fill in the bits. The hash is the same in every process. */
#pragma once

#include "storage/base/buffer.h"

enum { BLOOM_CAPACITY_MAX = 1 << 30, BLOOM_EXPANSION_MAX = 1 << 15, BLOOM_LAYERS_MAX = 1024 };

struct bloom_shape {
    double error_rate;  /* Above 0 and below 1. */
    uint64_t capacity;  /* Of the first layer; at least 1. */
    uint32_t expansion; /* Zero if the filter never grows. */
};

struct bloom_layer {
    uint8_t *bits;
    size_t size; /* Of `bits`, in bytes. */
    uint64_t capacity;
    uint64_t items;
    uint32_t probes; /* Bits set for each item. */
};

struct bloom {
    struct bloom_shape shape;
    struct bloom_layer *layers;
    uint32_t layer_count;
    size_t size; /* Of all layers' bits. */
};

/* `max_size` always bounds bloom.size. Returns nullptr if the first layer would pass it. */
struct bloom *bloom_new(struct bloom_shape shape, size_t max_size);
void bloom_free(struct bloom *bloom);

enum bloom_result {
    BLOOM_ADDED,
    BLOOM_PRESENT,
    BLOOM_FULL,      /* And it does not scale. */
    BLOOM_TOO_LARGE, /* Another layer would pass `max_size` or BLOOM_LAYERS_MAX. */
};

enum bloom_result bloom_add(struct bloom *bloom, struct slice item, size_t max_size);
bool bloom_contains(const struct bloom *bloom, struct slice item);

uint64_t bloom_capacity(const struct bloom *bloom);
uint64_t bloom_items(const struct bloom *bloom);
size_t bloom_bytes(const struct bloom *bloom);

/* Appends everything but the bits, in little-endian words of eight bytes:
 *
 *     | "SHBLOOM1" | error rate | capacity | expansion | for each layer: size, probes, items | */
void bloom_describe(const struct bloom *bloom, struct buffer *to);

/* Returns a filter whose bits are clear, or nullptr if the untrusted description is invalid or too large. */
struct bloom *bloom_from_description(struct slice description, size_t max_size);
