/* Invariant checks, left on in every build, and branch hints. */
#pragma once

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

/* Logs the broken invariant and aborts. Never use it for bad input. */
#define CHECK(condition) (likely(condition) ? (void)0 : check_failed(#condition, __FILE__, __LINE__))

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

[[noreturn, gnu::cold]] void check_failed(const char *condition, const char *file, int line);
