/* The arguments that LMPOP, ZMPOP and their blocking forms share. */
#pragma once

#include "server/call.h"

struct multi_pop {
    const struct slice *keys;
    int key_count;
    bool from_second_end;
    int64_t count;
};

/* Reads "numkeys key [key ...] <first_end | second_end> [COUNT count]" from argument `at` on. The names of
 * the ends are in lower case. Returns false after an error reply. */
bool multi_pop_parse(struct call *call, int at, const char *first_end, const char *second_end,
                     struct multi_pop *pop);
