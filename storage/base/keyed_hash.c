#include "storage/base/keyed_hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "storage/base/random.h"

static alignas(64) uint8_t secret[XXH3_SECRET_DEFAULT_SIZE];

[[gnu::constructor]] static void choose_secret(void)
{
    random_secure(secret, sizeof secret);
}

void keyed_hash_seed(uint64_t seed)
{
    XXH3_generateSecret_fromSeed(secret, seed);
}

[[gnu::flatten]] uint64_t keyed_hash(struct slice bytes)
{
    return XXH3_64bits_withSecret(bytes.data, bytes.len, secret, sizeof secret);
}
