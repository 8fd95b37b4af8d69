/* Prefetching for the types whose large form is a table of members. */
#pragma once

#include "storage/table.h"
#include "storage/value.h"

/* A table with fewer records is likely to be in cache once a command has started on it. */
enum { TABLE_PREFETCH_COUNT_MIN = 64 };

/* Serves as value_ops.prefetch for a box that starts with its table. */
static inline void table_prefetch_member(const void *box, unsigned form, struct slice member,
                                         enum prefetch_stage stage)
{
    (void)form;
    if (!member.data)
        return;
    if (stage == PREFETCH_INDEX)
        table_prefetch_bucket(box, keyed_hash(member));
    else
        table_prefetch_record(box, keyed_hash(member));
}
