/* Invariant checks, left on in every build, and branch hints. */
#pragma once

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

/* Logs the broken invariant and aborts. Never use it for bad input. */
#define CHECK(condition) (likely(condition) ? (void)0 : check_failed(#condition, __FILE__, __LINE__))

/* For the few small functions that every command runs, which the compiler must not leave as calls. */
#define ALWAYS_INLINE __attribute__((always_inline)) inline

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

_Noreturn void check_failed(const char *condition, const char *file, int line) __attribute__((cold));
