/* Deadlines as commands give them: EX, PX, EXAT and PXAT, and the EXPIRE family's times. */
#pragma once

#include "server/call.h"

enum deadline_unit { DEADLINE_NONE, DEADLINE_EX, DEADLINE_PX, DEADLINE_EXAT, DEADLINE_PXAT };

/* NO_DEADLINE is taken, so the very last millisecond is stored as the one before it. */
constexpr int64_t DEADLINE_LATEST = NO_DEADLINE - 1;

/* DEADLINE_NONE if the word is none of the four options. */
enum deadline_unit deadline_unit_named(struct slice word);

/* To Unix milliseconds. Returns false on overflow, and writes no reply. */
bool deadline_from(enum deadline_unit unit, int64_t amount, int64_t now_ms, int64_t *deadline_ms);

/* Reads the amount after an option of SET, which must be positive. False after an error reply. */
bool deadline_parse(struct call *call, enum deadline_unit unit, struct slice text, int64_t *deadline_ms);

/* "ERR invalid expire time in '...' command". */
void deadline_reply_invalid(struct call *call);

/* Whether a key that is given this deadline is to be deleted at once. */
static inline bool deadline_has_passed(const struct call *call, int64_t deadline_ms)
{
    return deadline_ms <= call_expiry_ms(call);
}

/* These change a key that call_write() found, and report and journal that as EXPIRE and PERSIST do. */

/* Deletes the key if the deadline has passed. */
void deadline_apply(struct call *call, struct slice key, struct entry *entry, int64_t deadline_ms);
/* Returns false if there was no deadline. */
bool deadline_remove(struct call *call, struct slice key, struct entry *entry);
