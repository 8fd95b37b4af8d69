#include "server/memory/ceiling.h"

#include <stdatomic.h>
#include <sys/param.h>

#include "server/config.h"
#include "server/config/machine.h"
#include "server/databases.h"
#include "storage/base/alloc.h"

/* The rest is for the free room among the data, and for what the allocators do not count. */
enum { DEFAULT_PERCENT = 85 };

enum { SPARED_DIVISOR = 16, SPARED_BYTES_MIN = 1 << 20 };

/* Relaxed: it publishes no other data. */
static atomic_size_t ceiling = INT64_MAX;

size_t ceiling_bytes(void)
{
    return atomic_load_explicit(&ceiling, memory_order_relaxed);
}

size_t ceiling_spared_bytes(void)
{
    return MAX(ceiling_bytes() / SPARED_DIVISOR, SPARED_BYTES_MIN);
}

/* Such a reply, as of GET, takes no memory of its own. */
static bool shares_stored_value(const struct call *call)
{
    const struct output *output = &call->reply->output;
    return output->splice_count > call->reply_start.splice &&
           !blob_has_one_holder(output->splices[output->splice_count - 1].blob);
}

void ceiling_check_reply(struct call *call, size_t earlier_bytes)
{
    /* What is not in blobs has yet to be copied to the connections. */
    size_t needed_bytes = mem_used() + call->reply_start.offset;
    if (earlier_bytes <= ceiling_spared_bytes() / shard_count || needed_bytes <= ceiling_bytes())
        return;
    const struct command *command = call->command;
    if (!(command->flags & CMD_READONLY) || command->split || call->flags & CALL_IN_SCRIPT ||
        shares_stored_value(call))
        return;
    output_rewind(&call->reply->output, call->reply_start);
    reply_error(call->reply, "OOM the replies to this pipeline would pass 'memory-ceiling'");
}

/* A command may go as far past the ceiling as buffers may, since much of what it takes is soon freed. A
 * higher maxmemory says that there is more room than the ceiling assumes. */
size_t ceiling_room(const struct call *call)
{
    if (call->flags & CALL_REPLAYED)
        return SIZE_MAX;
    size_t most = MAX(ceiling_bytes(), (size_t)config.maxmemory) + ceiling_spared_bytes(), used = mem_used();
    return MAX(most, used + CEILING_ROOM_MIN) - used;
}

bool ceiling_stops_script(const struct call *call, int64_t stored_bytes)
{
    return stored_bytes > (int64_t)ceiling_spared_bytes() && ceiling_room(call) == CEILING_ROOM_MIN;
}

const char *ceiling_apply(void)
{
    size_t bytes = config.memory_ceiling ? (size_t)config.memory_ceiling
                                         : machine_usable_memory() / 100 * DEFAULT_PERCENT;
    atomic_store_explicit(&ceiling, bytes, memory_order_relaxed);
    return nullptr;
}
