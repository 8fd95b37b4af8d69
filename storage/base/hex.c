#include "storage/base/hex.h"

#include "storage/base/random.h"

static const char digits[] = "0123456789abcdef";

void hex_write(char *to, const void *bytes, size_t len)
{
    const unsigned char *from = bytes;
    for (size_t i = 0; i < len; i++) {
        *to++ = digits[from[i] >> 4];
        *to++ = digits[from[i] & 0xf];
    }
}

void hex_write_random(char *to, size_t digit_count)
{
    random_secure(to, digit_count);
    for (size_t i = 0; i < digit_count; i++)
        to[i] = digits[to[i] & 0xf];
}
