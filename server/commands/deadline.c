#include "server/commands/deadline.h"

#include <stdckdint.h>

#include "server/args.h"

enum deadline_unit deadline_unit_named(struct slice word)
{
    if (slice_is(word, "ex"))
        return DEADLINE_EX;
    if (slice_is(word, "px"))
        return DEADLINE_PX;
    if (slice_is(word, "exat"))
        return DEADLINE_EXAT;
    return slice_is(word, "pxat") ? DEADLINE_PXAT : DEADLINE_NONE;
}

bool deadline_from(enum deadline_unit unit, int64_t amount, int64_t now_ms, int64_t *deadline_ms)
{
    if ((unit == DEADLINE_EX || unit == DEADLINE_EXAT) && ckd_mul(&amount, amount, 1000))
        return false;
    if ((unit == DEADLINE_EX || unit == DEADLINE_PX) && ckd_add(&amount, amount, now_ms))
        return false;
    *deadline_ms = amount < DEADLINE_LATEST ? amount : DEADLINE_LATEST;
    return true;
}

bool deadline_parse(struct call *call, enum deadline_unit unit, struct slice text, int64_t *deadline_ms)
{
    int64_t amount;
    if (!arg_integer(call, text, &amount, nullptr))
        return false;
    if (amount > 0 && deadline_from(unit, amount, call->now_ms, deadline_ms))
        return true;
    deadline_reply_invalid(call);
    return false;
}

void deadline_reply_invalid(struct call *call)
{
    reply_errorf(call->reply, "ERR invalid expire time in '%s' command", call->command->name);
}

void deadline_apply(struct call *call, struct slice key, struct entry *entry, int64_t deadline_ms)
{
    if (deadline_has_passed(call, deadline_ms)) {
        call_delete_and_report(call, key, entry);
        call_journal(call, (struct slice[]){SLICE("DEL"), key}, 2);
        return;
    }
    entry_set_deadline(entry, deadline_ms);
    call_changed(call, key, EVENT_GENERIC, "expire");
    if (call_is_journaling(call)) {
        char digits[INT_TEXT_MAX];
        struct slice deadline = {digits, int_format(digits, deadline_ms)};
        call_journal(call, (struct slice[]){SLICE("PEXPIREAT"), key, deadline}, 3);
    }
}

bool deadline_remove(struct call *call, struct slice key, struct entry *entry)
{
    if (entry_deadline(entry) == NO_DEADLINE)
        return false;
    entry_set_deadline(entry, NO_DEADLINE);
    call_changed(call, key, EVENT_GENERIC, "persist");
    call_journal(call, (struct slice[]){SLICE("PERSIST"), key}, 2);
    return true;
}
