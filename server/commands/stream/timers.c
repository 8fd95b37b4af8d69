/* The work that falls due inside a stream as time passes. */
#include "server/expiry.h"
#include "storage/types/stream/stream.h"

static void run_timers(struct call *call, struct slice key, struct entry *entry)
{
    struct stream *stream = stream_of(entry);
    if (stream->idempotency.sweep_ms <= call->now_ms)
        idempotency_sweep(&stream->idempotency, call->now_ms);
    if (stream->claim_wake_ms <= call->now_ms) {
        /* Readers that still find nothing to claim set it again. */
        stream->claim_wake_ms = NO_DEADLINE;
        call_wake(call, key);
    }
}

[[gnu::constructor]] static void register_timers(void)
{
    expiry_register_inner(TYPE_STREAM, run_timers);
}
