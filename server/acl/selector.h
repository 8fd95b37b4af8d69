/* A selector: one set of commands with the keys and channels that they may use. A user may run a command if
 * any one of its selectors allows all of it. The command table must have been built. */
#pragma once

#include "server/command.h"
#include "storage/base/buffer.h"

enum key_permission { MAY_READ = 1, MAY_WRITE = 2, MAY_READ_AND_WRITE = 3 };

struct pattern {
    char *text;
    unsigned detail; /* What the list that holds it says. */
};

struct patterns {
    struct pattern *items;
    size_t count;
    size_t capacity;
};

struct selector {
    bool all_keys;
    bool all_channels;
    bool starts_with_all; /* Its command rules follow +@all rather than -@all. */
    bool *allowed;        /* By command id. */
    struct patterns keys; /* With their enum key_permission. */
    struct patterns channels;
    struct patterns first_args; /* From rules such as +select|0, with their command's id. */
    struct patterns rules;      /* The command rules as given, to be shown again; with their sign. */
};

/* Ordered so that the greater says more about why a command is refused. */
enum denial_reason {
    DENIED_NOTHING,
    DENIED_COMMAND,
    DENIED_KEY,
    DENIED_AUTH,
    DENIED_CHANNEL,
    DENIED_CERTIFICATE
};

struct denial {
    enum denial_reason reason;
    int argument; /* The index of the key or channel. */
};

/* Allows nothing, except all channels if acl-pubsub-default says so. */
void selector_init(struct selector *selector);
void selector_init_copy(struct selector *selector, const struct selector *from);
void selector_free(struct selector *selector);

/* Returns nullptr, or Redis's words for what is wrong with the rule. */
const char *selector_apply(struct selector *selector, struct slice rule);

struct denial selector_check(const struct selector *selector, const struct command *command,
                             const struct slice *argv, int argc);
bool selector_allows_channel(const struct selector *selector, struct slice channel, bool is_pattern);
bool selector_reads_all_keys(const struct selector *selector);
bool selector_is_unrestricted(const struct selector *selector);

/* Each appends rules, every one of them followed by a space. */
void selector_describe(const struct selector *selector, struct buffer *text);
void selector_describe_commands(const struct selector *selector, struct buffer *text);
void selector_describe_keys(const struct selector *selector, struct buffer *text);
void selector_describe_channels(const struct selector *selector, struct buffer *text);
