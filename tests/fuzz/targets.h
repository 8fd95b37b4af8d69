/* The fuzzers' targets. Each takes any bytes, and aborts if they show a fault. */
#pragma once

#include "storage/base/slice.h"

struct fuzz_target {
    const char *name; /* Also that of its folder in corpus/. */
    void (*run)(struct slice input);
};

extern const struct fuzz_target fuzz_targets[];
extern const size_t fuzz_target_count;

/* Call once, before any target. */
void fuzz_setup(void);

/* In parsers.c. */
void fuzz_resp(struct slice input);
void fuzz_glob(struct slice input);
void fuzz_config(struct slice input);
void fuzz_acl(struct slice input);
void fuzz_proof(struct slice input);

/* In commands.c. */
void fuzz_commands(struct slice input);
void fuzz_restore(struct slice input);
void fuzz_cmsgpack(struct slice input);
void fuzz_struct(struct slice input);
void fuzz_cjson(struct slice input);
void fuzz_lua_pattern(struct slice text, struct slice pattern); /* A part of fuzz_glob(). */

/* In files.c. The last is a part of fuzz_acl(): a file loads as it would be saved, or changes nothing. */
void fuzz_rdb(struct slice input);
void fuzz_aof(struct slice input);
void fuzz_acl_file(struct slice text);

/* Takes the text up to the first line end, or all of it, from the front of `*input`. */
struct slice fuzz_take_line(struct slice *input);
