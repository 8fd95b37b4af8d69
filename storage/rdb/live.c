#include "storage/rdb/live.h"

#include "storage/base/alloc.h"
#include "storage/rdb/live_kind.h"
#include "storage/rdb/write_parts.h"
#include "storage/types/stream/stream.h"
#include "storage/value.h"

/* Writing a stream's groups takes a few milliseconds at this size. */
enum { STREAM_REST_BYTES_MAX = 2 << 20 };

static const struct live_kind *const kinds[TYPE_COUNT] = {
    [TYPE_HASH] = &live_table_kind, [TYPE_SET] = &live_table_kind,     [TYPE_ZSET] = &live_table_kind,
    [TYPE_LIST] = &live_list_kind,  [TYPE_STREAM] = &live_stream_kind,
};

bool rdb_live_suits(const struct entry *entry)
{
    if (!entry_is_boxed(entry) || !kinds[entry_type(entry)])
        return false;
    if (entry_type(entry) != TYPE_STREAM)
        return true;
    const struct stream *stream = stream_of(entry);
    return entry_bytes(entry) - stream->of_blocks.bytes < STREAM_REST_BYTES_MAX;
}

static void note_owning(struct guard *guard)
{
    struct rdb_live *live = (struct rdb_live *)guard;
    live->on_orphan(live->context);
}

struct rdb_live *rdb_live_start(const struct entry *entry, bool compress, rdb_receiver *receiver,
                                rdb_orphan_hook *on_orphan, void *context)
{
    const struct live_kind *kind = kinds[entry_type(entry)];
    struct rdb_live *live = mem_zalloc(kind->size);
    *live = (struct rdb_live){
        .guard = {kind->save_part, note_owning},
        .kind = kind,
        .box = entry_box(entry),
        .type = entry_type(entry),
        .form = entry_form(entry),
        .compress = compress,
        .receiver = receiver,
        .on_orphan = on_orphan,
        .context = context,
    };
    struct guard **place = value_guard_place(live->type, live->box);
    CHECK(!*place);
    *place = &live->guard;

    struct buffer *head = receiver(context, 0);
    rdb_write_head(head, entry, compress);
    kind->start(live, entry, head);
    return live;
}

bool rdb_live_step(struct rdb_live *live, size_t bytes)
{
    for (size_t spent = 0; live->unsaved_parts > 0 && spent < bytes;)
        spent += live->kind->save_next(live);
    return live->unsaved_parts == 0;
}

void rdb_live_free(struct rdb_live *live)
{
    if (live->kind->end)
        live->kind->end(live);
    value_end_guard(live->type, live->box, live->form);
    mem_free(live);
}

void *rdb_live_context(const struct entry *entry)
{
    struct guard **place =
        entry_is_boxed(entry) ? value_guard_place(entry_type(entry), entry_box(entry)) : nullptr;
    return place && *place ? ((struct rdb_live *)*place)->context : nullptr;
}
