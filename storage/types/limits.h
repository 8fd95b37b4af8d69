/* The sizes at which small collections leave their compact forms, named as the settings are.
 * They change only while no command runs. */
#pragma once

#include <stdint.h>

struct type_limits {
    int64_t hash_max_listpack_entries;
    int64_t hash_max_listpack_value;
    int64_t set_max_intset_entries;
    int64_t set_max_listpack_entries;
    int64_t set_max_listpack_value;
    int64_t zset_max_listpack_entries;
    int64_t zset_max_listpack_value;
    int64_t list_max_listpack_size;
    int64_t stream_node_max_bytes;
    int64_t stream_node_max_entries;
    int64_t stream_idmp_duration;
    int64_t stream_idmp_maxsize;
    int64_t hll_sparse_max_bytes;
};

/* Zero until the settings' defaults are applied; a unit test sets the limits that it needs. */
extern struct type_limits type_limits;
