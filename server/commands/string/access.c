#include "server/commands/string/access.h"

enum key_state string_read_and_reply(struct call *call, struct slice key, struct entry *entry)
{
    enum key_state state = call_read_as(call, key, TYPE_STRING, entry);
    if (likely(state == KEY_FOUND))
        reply_string(call->reply, entry);
    else if (state == KEY_MISSING)
        reply_null(call->reply);
    return state;
}

bool string_length_allowed(struct call *call, uint64_t len)
{
    if (len <= call_string_limit(call))
        return true;
    reply_error(call->reply, "ERR string exceeds maximum allowed size (proto-max-bulk-len)");
    return false;
}

void string_journal(struct call *call, struct slice key, const struct entry *entry)
{
    if (!call_is_journaling(call))
        return;
    int64_t deadline_ms = entry_deadline(entry);
    char digits[INT_TEXT_MAX];
    struct slice argv[] = {
        SLICE("SET"), key, string_bytes(entry), SLICE("PXAT"), {digits, int_format(digits, deadline_ms)},
    };
    call_journal(call, argv, deadline_ms == NO_DEADLINE ? 3 : 5);
}
