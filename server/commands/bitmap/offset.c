#include "server/commands/bitmap/offset.h"

#include <stdckdint.h>

bool arg_bit_offset(struct call *call, struct slice text, unsigned field_width, uint64_t *offset)
{
    unsigned unit = 1;
    if (field_width > 0 && text.len > 0 && text.data[0] == '#') {
        unit = field_width;
        text = (struct slice){text.data + 1, text.len - 1};
    }
    int64_t bit;
    if (!int_parse(text, &bit) || ckd_mul(&bit, bit, unit) || bit < 0 ||
        (uint64_t)bit / 8 >= call_string_limit(call)) {
        reply_error(call->reply, "ERR bit offset is not an integer or out of range");
        return false;
    }
    *offset = (uint64_t)bit;
    return true;
}
