/* The flags that a script declares in its shebang line, or a function when it is registered. */
#pragma once

#include "net/reply.h"
#include "net/request.h"

enum script_flag {
    SCRIPT_NO_WRITES = 1 << 0,
    SCRIPT_ALLOW_OOM = 1 << 1,
    SCRIPT_ALLOW_STALE = 1 << 2,
    SCRIPT_NO_CLUSTER = 1 << 3,
    SCRIPT_ALLOW_CROSS_SLOT_KEYS = 1 << 4,

    /* It has no shebang line, so nothing is refused in advance: each command is judged when it is called. */
    SCRIPT_UNDECLARED = 1 << 5,
};

/* Zero if there is no such flag. */
unsigned script_flag_named(struct slice name, bool any_case);

/* What a command that runs such a script is taken for, by CLIENT PAUSE and maxmemory, before it runs. */
uint32_t script_flags_for_command(unsigned flags);

/* The names of the flags, as a set. */
void script_flags_reply(struct reply *reply, unsigned flags);

enum shebang_status { SHEBANG_FOUND, SHEBANG_ABSENT, SHEBANG_UNENDED, SHEBANG_MALFORMED };

struct shebang {
    struct arguments words; /* If it was found: at least one, which starts with "#!". */
    char *line;
};

/* Call shebang_free() whatever this returns. */
enum shebang_status shebang_parse(struct slice source, struct shebang *shebang);
void shebang_free(struct shebang *shebang);

/* The source without its shebang, but with the line break after it. */
struct slice shebang_skip(struct slice source);
