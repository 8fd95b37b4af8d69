/* A script of EVAL, and the Lua states that run such scripts. There is one state for each shard, made when
 * first needed and used by whichever thread holds that shard. Each compiles a script when it first runs it.
 */
#pragma once

#include <stdatomic.h>

#include "server/call.h"
#include "server/scripting/proof.h"
#include "server/scripting/sha1.h"

struct script {
    struct sha1 sha;
    struct slice body; /* Its own copy. */
    unsigned flags;
    struct proof proof;

    /* The cache's bookkeeping. */
    uint64_t body_hash;
    bool is_pinned;
    atomic_uint_fast64_t last_used; /* Relaxed: scripts on different shards may race, and either may win. */

    int refs[]; /* For each shard: its function in that state's registry, or zero. */
};

/* The flags that a body declares. One with a faulty shebang line counts as having none. */
unsigned script_flags_of(struct slice body);

/* Compiles in the state of `shard`, which the caller holds. Returns nullptr after replying with an error. */
struct script *script_new(struct slice body, unsigned shard, struct reply *reply);

/* The caller holds the shards in whose states it has been compiled. */
void script_free(struct script *script);

/* Runs it in the state of `shard`, which the call holds, and replies. */
void script_call(struct script *script, unsigned shard, struct call *call, int key_count);

/* These need every shard. Close the states only when no scripts are left. */
void script_states_close(void);
size_t script_states_bytes(void);
