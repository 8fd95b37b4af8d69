#include "server/scripting/sha1.h"

#include <openssl/sha.h>

struct sha1 sha1_of(struct slice bytes)
{
    static const char digits[] = "0123456789abcdef";
    unsigned char digest[SHA_DIGEST_LENGTH];
    SHA1((const unsigned char *)bytes.data, bytes.len, digest);

    struct sha1 sha = {0};
    for (size_t i = 0; i < sizeof digest; i++) {
        sha.hex[2 * i] = digits[digest[i] >> 4];
        sha.hex[2 * i + 1] = digits[digest[i] & 0xf];
    }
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
