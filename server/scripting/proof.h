/* What a script's source proves about every run of it. Whatever is in doubt counts as not proved.
 *
 * The sandbox lets a script reach `redis`, KEYS and ARGV only by those names, or through _G and code
 * compiled at run time. So it is enough to rule those out and then look at each use of the names. */
#pragma once

#include "storage/base/slice.h"

struct proof {
    /* Every command is called by a literal name, and each of its keys is an element of KEYS. */
    bool uses_only_declared_keys;
    /* The tables KEYS and ARGV are only read, so the next run may have the same two. */
    bool leaves_arguments_alone;
};

/* The source must compile. */
struct proof proof_of(struct slice source);
