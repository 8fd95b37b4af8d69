/* The fields that a hash command names, and their expiry.
 *
 * A command first removes those of its fields that are due, exactly as background expiry would have, so the
 * rest of its handler meets only living ones. The exception is a read for which expiry_may_remove() is false.
 */
#pragma once

#include "server/call.h"
#include "storage/types/hash.h"

#define DIFFERS_ON_DUE_FIELDS                                                                              \
    "A field past its deadline is always missing; Redis may still see it until background expiry removes " \
    "it."

/* Field names among the arguments. `step` is 2 where each is followed by a value. */
struct fields {
    const struct slice *first;
    size_t count;
    size_t step;
};

/* The arguments from `index` to the end. */
static inline struct fields fields_from(const struct call *call, int index, size_t step)
{
    return (struct fields){call->argv + index, (size_t)(call->argc - index) / step, step};
}

static inline struct fields fields_single(const struct call *call)
{
    return (struct fields){call->argv + 2, 1, 1};
}

/* Use it in order, from index 0: it prefetches the fields that come next. `hash` may be NULL. */
static inline const struct slice *fields_at(struct fields fields, size_t index, const struct entry *hash)
{
    const struct slice *field = fields.first + index * fields.step;
    if (index % HASH_PREFETCH_GROUP == 0 && fields.count > 1 && hash)
        hash_prefetch(hash, field, fields.count - index, fields.step);
    return field;
}

/* Expiry. The key is the first argument. Each returns the key's state afterwards. */

enum key_state fields_remove_due(struct call *call, struct fields fields, struct entry *hash);

/* Passes on any state but KEY_FOUND. */
static inline enum key_state fields_expire(struct call *call, enum key_state state, struct fields fields,
                                           struct entry *hash)
{
    if (state != KEY_FOUND || likely(hash_next_deadline(hash) >= call_expiry_ms(call)))
        return state;
    return fields_remove_due(call, fields, hash);
}

/* Removes every field that is due, named or not. */
enum key_state fields_expire_all(struct call *call, enum key_state state, struct entry *hash);

static inline enum key_state fields_read(struct call *call, struct fields fields, struct entry *hash)
{
    return fields_expire(call, call_read_as(call, call->argv[1], TYPE_HASH, hash), fields, hash);
}

static inline enum key_state fields_write(struct call *call, struct fields fields, struct entry *hash)
{
    return fields_expire(call, call_write_as(call, call->argv[1], TYPE_HASH, hash), fields, hash);
}
