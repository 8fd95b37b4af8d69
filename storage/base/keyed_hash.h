/* The hash of keys and members. Its secret differs in each process, so clients cannot craft collisions. */
#pragma once

#include "storage/base/slice.h"

/* The secret is random from the start. Tests may fix it, before anything is hashed. */
void keyed_hash_seed(uint64_t seed);

[[gnu::pure]] uint64_t keyed_hash(struct slice bytes);
