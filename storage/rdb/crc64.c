#include "storage/rdb/crc64.h"

#include <isa-l/crc64.h>

/* Polynomials are reflected: the top bit is the constant term. */
static constexpr uint64_t JONES_POLYNOMIAL = 0x95ac9329ac4bc9b5;
#define X_TO_THE(power) (UINT64_C(1) << (63 - (power)))

uint64_t crc64_update(uint64_t crc, struct slice bytes)
{
    /* ISA-L inverts the remainder on the way in and out, and Redis does not. */
    return ~crc64_jones_refl(~crc, (const unsigned char *)bytes.data, bytes.len);
}

/* ISA-L picks its code for this processor on the first call, which must not happen on two threads at once. */
[[gnu::constructor]] static void choose_crc64_code(void)
{
    crc64_update(0, SLICE("-"));
}

static uint64_t multiply(uint64_t a, uint64_t b)
{
    uint64_t product = 0;
    for (; a; a <<= 1) {
        product ^= a & X_TO_THE(0) ? b : 0;
        b = b >> 1 ^ (b & 1 ? JONES_POLYNOMIAL : 0);
    }
    return product;
}

/* The checksum is linear, and each byte that follows multiplies it by x^8. */
uint64_t crc64_combine(uint64_t first_crc, uint64_t second_crc, uint64_t second_len)
{
    for (uint64_t factor = X_TO_THE(8); second_len; second_len >>= 1) {
        if (second_len & 1)
            first_crc = multiply(first_crc, factor);
        factor = multiply(factor, factor);
    }
    return first_crc ^ second_crc;
}
