#include "server/scripting/sha1.h"

#include <openssl/sha.h>

#include "storage/base/hex.h"

struct sha1 sha1_of(struct slice bytes)
{
    unsigned char digest[SHA_DIGEST_LENGTH];
    SHA1((const unsigned char *)bytes.data, bytes.len, digest);

    struct sha1 sha = {};
    hex_write(sha.hex, digest, sizeof digest);
    return sha;
}

bool sha1_from_name(struct slice name, struct sha1 *sha)
{
    if (name.len != SHA1_HEX_LEN)
        return false;
    memcpy(sha->hex, name.data, SHA1_HEX_LEN);
    sha->hex[SHA1_HEX_LEN] = '\0';
    for (size_t i = 0; i < SHA1_HEX_LEN; i++)
        sha->hex[i] = (char)(sha->hex[i] + (sha->hex[i] >= 'A' && sha->hex[i] <= 'Z' ? 'a' - 'A' : 0));
    return true;
}
