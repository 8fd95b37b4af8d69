/* Lists. Blocks change their numbers as others come and go, so each unsaved one carries its rank with it. */
#include "storage/rdb/coding.h"
#include "storage/rdb/live_kind.h"
#include "storage/types/list.h"

struct live_list {
    struct rdb_live live;
    size_t next_number; /* It goes round until no block is left unsaved. */
};

static void start(struct rdb_live *live, const struct entry *entry, struct buffer *head)
{
    struct chain *chain = live->box;
    rdb_write_length(head, list_count(entry));
    live->unsaved_parts = chain->block_count;
    for (size_t number = 0; number < chain->block_count; number++)
        chain->blocks[number].unsaved_rank = (uint32_t)number + 1;
}

static size_t save_block(struct rdb_live *live, struct list_block *block)
{
    if (!block->unsaved_rank)
        return LIVE_PASSING_BYTES;
    struct buffer *to = live->receiver(live->context, block->unsaved_rank);
    for (const char *at = block->begin; at < block->end;) {
        struct slice element;
        at = item_read(at, &element);
        rdb_write_data(to, element, live->compress);
    }
    block->unsaved_rank = 0;
    live->unsaved_parts--;
    return list_block_used(block);
}

static void save_part(struct guard *guard, void *block)
{
    save_block((struct rdb_live *)guard, block);
}

static size_t save_next(struct rdb_live *live)
{
    struct live_list *self = (struct live_list *)live;
    const struct chain *chain = live->box;
    if (self->next_number >= chain->block_count)
        self->next_number = 0;
    return save_block(live, &chain->blocks[self->next_number++]);
}

const struct live_kind live_list_kind = {sizeof(struct live_list), start, save_part, save_next};
