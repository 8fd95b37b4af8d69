/* The conditions on a key's present value that SET and DELEX take, and the digests that two of them use. */
#pragma once

#include "server/call.h"

enum condition_kind { IF_NOTHING, IF_EQUAL, IF_NOT_EQUAL, IF_DIGEST_EQUAL, IF_DIGEST_NOT_EQUAL };

struct condition {
    enum condition_kind kind;
    struct slice operand;
};

enum { DIGEST_TEXT_LEN = 16 };

/* IF_NOTHING if the word is none of IFEQ, IFNE, IFDEQ and IFDNE. */
enum condition_kind condition_named(struct slice word);

/* False after an error reply. Redis asks this only when the key exists. */
bool condition_is_valid(struct call *call, struct condition condition);

/* The condition must be valid. */
bool condition_holds(struct condition condition, struct slice value);

static inline bool condition_holds_for_missing_key(struct condition condition)
{
    return condition.kind != IF_EQUAL && condition.kind != IF_DIGEST_EQUAL;
}

/* The 64-bit XXH3 of the value, in hexadecimal, with a terminator. */
void digest_format(char to[DIGEST_TEXT_LEN + 1], struct slice value);
