/* Bit offsets, as SETBIT, GETBIT and BITFIELD take them. */
#pragma once

#include "server/call.h"

/* With a `field_width` other than 0, "#n" means the nth field of that width. The offset must fall inside the
 * longest string allowed. False after an error reply. */
bool arg_bit_offset(struct call *call, struct slice text, unsigned field_width, uint64_t *offset);
