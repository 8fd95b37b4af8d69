/* SHA-1 in hexadecimal, by which scripts are named. */
#pragma once

#include "storage/base/slice.h"

enum { SHA1_HEX_LEN = 40 };

struct sha1 {
    char hex[SHA1_HEX_LEN + 1]; /* In lower case, and terminated. */
};

struct sha1 sha1_of(struct slice bytes);

/* Takes a name in either letter case. Returns false if it has the wrong length. */
bool sha1_from_name(struct slice name, struct sha1 *sha);

static inline struct slice sha1_slice(const struct sha1 *sha)
{
    return (struct slice){sha->hex, SHA1_HEX_LEN};
}
