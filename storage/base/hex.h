/* Bytes as hexadecimal digits, in lower case. Nothing here writes a terminator. */
#pragma once

#include <stddef.h>

/* Writes two digits for each byte. */
void hex_write(char *to, const void *bytes, size_t len);

/* Writes so many random digits, fit for secrets. */
void hex_write_random(char *to, size_t digit_count);
