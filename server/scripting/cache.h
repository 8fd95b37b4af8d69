/* The cached scripts, by SHA-1 and by body. Those that came with EVAL are evicted, least recently used first,
 * beyond Redis's limit of 500; SCRIPT LOAD pins a script.
 *
 * The cache changes only in commands that hold every shard. So it changes in the one order of commands, and
 * a command that holds any shard reads it without a lock. Only parsers, which hold none, take one. */
#pragma once

#include "server/scripting/script.h"

/* A script is named by its body in EVAL, and by its SHA-1 in EVALSHA. */
enum script_naming { BY_BODY, BY_SHA };

/* For holders of any shard. nullptr if it is not cached. */
struct script *cache_find(enum script_naming naming, struct slice name);
void cache_note_use(struct script *script);

/* For holders of every shard. */
void cache_add(struct script *script, bool pinned);
void cache_pin(struct script *script);
void cache_flush(void);
size_t cache_count(void);
size_t cache_bytes(void);

/* What a parser needs to know of a script. The script may be gone by the time the command runs, but the same
 * name never stands for another, so this stays true. */
struct script_summary {
    unsigned flags;
    bool uses_only_declared_keys; /* False unless it is cached. */
};

/* For parsers, who hold no shard. */
struct script_summary cache_summary(enum script_naming naming, struct slice name);
