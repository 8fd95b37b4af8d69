/* Redis's glob patterns: *, ?, [a-z], [^a] and backslash. Time is at most pattern length times text length.
 * As in Redis, the empty text matches only the empty pattern, and not even "*". */
#pragma once

#include "storage/base/slice.h"

bool glob_match(struct slice pattern, struct slice text);
bool glob_match_nocase(struct slice pattern, struct slice text);
