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

/* Use it in order, from index 0: it prefetches the fields that come next. `hash` may be nullptr. */
static inline const struct slice *fields_at(struct fields fields, size_t index, const struct entry *hash)
{
    const struct slice *field = fields.first + index * fields.step;
    if (index % HASH_PREFETCH_GROUP == 0 && fields.count > 1 && hash)
        hash_prefetch(hash, field, fields.count - index, fields.step);
    return field;
}

/* Looks up fields that have no values, for a command that changes nothing. */
struct field_reader {
    name_mask found;
    struct hash_item items[NAME_INDEX_MAX];
};

/* Use it in order, from index 0. `hash` may be nullptr. Returns nullptr for a missing field. */
static inline const struct hash_item *fields_find(struct field_reader *reader, struct fields fields,
                                                  size_t index, const struct entry *hash)
{
    size_t in_group = index % NAME_INDEX_MAX;
    if (in_group == 0) {
        size_t count = fields.count - index < NAME_INDEX_MAX ? fields.count - index : NAME_INDEX_MAX;
        reader->found = hash ? hash_find_group(hash, fields.first + index, count, reader->items) : 0;
    }
    return reader->found >> in_group & 1 ? &reader->items[in_group] : nullptr;
}

/* Expiry. The key is the first argument unless given. Each returns the key's state afterwards. */

enum key_state fields_remove_due(struct call *call, struct slice key, struct fields fields,
                                 struct entry *hash);

/* Passes on any state but KEY_FOUND. */
static inline enum key_state fields_expire(struct call *call, enum key_state state, struct fields fields,
                                           struct entry *hash)
{
    if (state != KEY_FOUND || likely(hash_next_deadline(hash) >= call_expiry_ms(call)))
        return state;
    return fields_remove_due(call, call->argv[1], fields, hash);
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
