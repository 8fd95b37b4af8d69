#include "tests/simulation/clock.h"

static int64_t steady_us = INT64_C(1000000000);
static int64_t unix_us = INT64_C(1800000000000000);

int64_t clock_unix_us(void)
{
    return unix_us;
}

int64_t clock_unix_ms(void)
{
    return unix_us / 1000;
}

int64_t clock_steady_us(void)
{
    return steady_us;
}

void clock_advance_us(int64_t us)
{
    steady_us += us;
    unix_us += us;
}

void clock_set_unix_ms(int64_t ms)
{
    unix_us = ms * 1000;
}
