/* Lets a large value go on changing while a snapshot writes it as it was (see rdb/live.h).
 *
 * A type that allows this keeps a pointer to a guard in its box, and says where in value_ops.guard_offset. It
 * shows the guard each part before that part changes or goes: a table's record_id, a list's block or a
 * stream's block. Adding a new part needs no call. */
#pragma once

#include "storage/base/check.h"

struct guard {
    void (*save_part)(struct guard *guard, void *part);
    void (*note_owning)(struct guard *guard); /* Called when `owns_box` has been set. */
    bool owns_box; /* The key has let go of the value, so the guard frees it when it ends. */
};

static inline void guard_before_change(struct guard *guard, void *part)
{
    if (unlikely(guard))
        guard->save_part(guard, part);
}
