/* The arguments that XREAD and XREADGROUP share, and what both do around the reading itself. */
#pragma once

#include "server/commands/stream/common.h"

struct read_request {
    const struct slice *keys;
    const struct slice *ids; /* One for each key. */
    int key_count;
    uint64_t limit; /* Entries per key. */
    bool blocks;
    int64_t timeout_ms;

    /* The rest is for XREADGROUP. */
    const struct slice *group;
    const struct slice *consumer;
    bool no_ack;
    bool claims;
    int64_t min_idle_ms;
};

/* Returns false after an error reply. The ids are not checked. */
bool read_request_parse(struct call *call, bool for_group, struct read_request *request);

// clang-format off
#define READ_KEYS_FROM(first) \
    {"STREAMS", KEY_READ, .search = KEYS_IN_RANGE, .index = (first), .last = -1, .step = 1, .share = 2}
// clang-format on

/* For struct command. A group or a consumer may be called "streams", so the options must be followed. */
void read_request_find_keys(const struct slice *argv, int argc, key_visitor *visit, void *context);

/* The reply, a map from keys to entries (in RESP2, an array of pairs). Start with a zeroed one. */
struct read_reply {
    struct output_mark opened;
    size_t key_count;
};

/* Writes the key, which the caller follows with an array of entries. */
void read_reply_add_key(struct call *call, struct read_reply *reply, struct slice key);

/* Returns false if no key was added, and so nothing has been written. */
bool read_reply_close(struct call *call, const struct read_reply *reply);

/* For when there is nothing to read: blocks if asked and allowed to, or else replies with a null.
 * `argv` is as in struct wait_request. Returns whether it blocked. */
bool read_request_wait(struct call *call, const struct read_request *request, const struct slice *argv);
