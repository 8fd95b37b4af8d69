/* What the list commands share. */
#pragma once

#include "server/args.h"
#include "server/call_notify.h"
#include "server/commands/bulks.h"
#include "storage/types/list.h"

enum {
    LIST_KEY_PUSH = KEY_RW | KEY_INSERT,
    LIST_KEY_POP = KEY_RW | KEY_ACCESS | KEY_DELETE,
};

/* Reads LEFT or RIGHT. False after an error reply. */
static inline bool list_parse_end(struct call *call, struct slice text, enum list_end *end)
{
    *end = slice_is(text, "left") ? LIST_HEAD : LIST_TAIL;
    if (*end == LIST_HEAD || slice_is(text, "right"))
        return true;
    reply_error(call->reply, ERR_SYNTAX);
    return false;
}

static inline const char *list_push_event(enum list_end end)
{
    return end == LIST_HEAD ? "lpush" : "rpush";
}

static inline const char *list_pop_event(enum list_end end)
{
    return end == LIST_HEAD ? "lpop" : "rpop";
}

/* Replies with an array of the walk's next `count` elements. */
static inline void list_reply_elements(struct reply *reply, struct list_walk walk, size_t count)
{
    reply_array(reply, count);
    struct bulks bulks = bulks_begin(reply, count);
    while (bulks.left > 0)
        bulks_add(&bulks, list_walk_next(&walk));
    bulks_end(bulks);
}

/* Removes elements that have been replied with, and reports that. The key goes with the last of them. */
static inline void list_finish_pop(struct call *call, struct slice key, struct entry *list, enum list_end end,
                                   size_t count)
{
    bool emptied = count == list_count(list);
    if (emptied) {
        call_delete(call, list);
    } else {
        list_drop(list, end, count);
        list_settle(list);
    }
    call_changed_many(call, key, EVENT_LIST, list_pop_event(end), count);
    if (emptied)
        call_notify(call, key, EVENT_GENERIC, "del");
}
