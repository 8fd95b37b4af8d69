/* An address as records hold it: unaligned, and without the top bytes, which Linux leaves zero. */
#pragma once

#include <stdint.h>

#include "storage/base/check.h"

struct [[gnu::packed, gnu::may_alias]] short_address {
    uint32_t low;
#ifdef SHERD_SYSTEM_MALLOC
    uint32_t high; /* The leak checker finds only whole pointers. */
#else
    uint16_t high;
#endif
};

static inline void *address_read(const void *place)
{
    const struct short_address *address = place;
    return (void *)((uintptr_t)address->high << 32 | address->low);
}

static inline void address_write(void *place, const void *pointer)
{
    struct short_address *address = place;
    address->low = (uint32_t)(uintptr_t)pointer;
    address->high = (uintptr_t)pointer >> 32;
    CHECK(address_read(place) == pointer);
}
