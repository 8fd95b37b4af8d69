#include "server/commands/string/condition.h"

#include <xxhash.h>
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h> /* Makes XXH3_64bits() pick the widest vectors at run time. */
#endif

#include "storage/base/hex.h"

enum condition_kind condition_named(struct slice word)
{
    if (slice_is(word, "ifeq"))
        return IF_EQUAL;
    if (slice_is(word, "ifne"))
        return IF_NOT_EQUAL;
    if (slice_is(word, "ifdeq"))
        return IF_DIGEST_EQUAL;
    return slice_is(word, "ifdne") ? IF_DIGEST_NOT_EQUAL : IF_NOTHING;
}

static bool uses_digest(struct condition condition)
{
    return condition.kind == IF_DIGEST_EQUAL || condition.kind == IF_DIGEST_NOT_EQUAL;
}

bool condition_is_valid(struct call *call, struct condition condition)
{
    if (!uses_digest(condition) || condition.operand.len == DIGEST_TEXT_LEN)
        return true;
    reply_error(call->reply, "ERR must be exactly 16 hexadecimal characters");
    return false;
}

bool condition_holds(struct condition condition, struct slice value)
{
    if (!uses_digest(condition))
        return slice_equal(condition.operand, value) == (condition.kind == IF_EQUAL);
    char digest[DIGEST_TEXT_LEN + 1];
    digest_format(digest, value);
    return slice_is(condition.operand, digest) == (condition.kind == IF_DIGEST_EQUAL);
}

void digest_format(char to[DIGEST_TEXT_LEN + 1], struct slice value)
{
    XXH64_canonical_t hash;
    XXH64_canonicalFromHash(&hash, XXH3_64bits(value.data, value.len));
    hex_write(to, hash.digest, sizeof hash.digest);
    to[DIGEST_TEXT_LEN] = '\0';
}
