/* Copies of members or fields, for work that outlives them in their collection. Add them all, then take them
 * in the same order. A zeroed queue is empty. */
#pragma once

#include "storage/base/buffer.h"
#include "storage/types/packed.h"

struct item_queue {
    struct buffer items;
    size_t taken_bytes;
};

static inline void item_queue_add(struct item_queue *queue, struct slice item)
{
    packed_write(buffer_reserve(&queue->items, packed_size(item)), item);
    queue->items.len += packed_size(item);
}

/* The item is valid until the queue is freed. */
static inline bool item_queue_take(struct item_queue *queue, struct slice *item)
{
    if (queue->taken_bytes == queue->items.len)
        return false;
    queue->taken_bytes =
        (size_t)(packed_read(queue->items.data + queue->taken_bytes, item) - queue->items.data);
    return true;
}

static inline void item_queue_free(struct item_queue *queue)
{
    buffer_free(&queue->items);
}
