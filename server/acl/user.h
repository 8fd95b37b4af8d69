/* An ACL user: its passwords, of which only SHA-256 digests are kept, and its selectors. Any thread may read
 * a user; it changes only while the server is frozen. */
#pragma once

#include "server/acl/selector.h"

enum { PASSWORD_DIGEST_BYTES = 32, PASSWORD_HEX_LEN = 2 * PASSWORD_DIGEST_BYTES };

struct password {
    unsigned char digest[PASSWORD_DIGEST_BYTES];
};

struct user {
    bool unrestricted; /* It may run anything, so that no command needs checking. */
    bool enabled;
    bool needs_no_password;
    bool skips_sanitizing; /* Only shown again: payloads are always checked. */
    char *name;

    struct password *passwords;
    size_t password_count;
    size_t password_capacity;

    struct selector *selectors; /* The first is the root selector, which rules outside parentheses change. */
    size_t selector_count;
    size_t selector_capacity;
};

/* Disabled, and allowed nothing. */
void user_init(struct user *user, struct slice name);
void user_init_copy(struct user *user, const struct user *from);
void user_free(struct user *user);

struct rule_error {
    const char *cause;  /* nullptr if a parenthesis is never closed. */
    struct buffer rule; /* The caller frees it. */
};

/* A selector in parentheses may span several words. On failure the earlier rules have been applied. */
bool user_apply(struct user *user, const struct slice *words, size_t count, struct rule_error *error);

/* Makes this its only password. An empty one lets any password in. */
void user_set_password(struct user *user, struct slice password);

/* Takes the same time whichever bytes differ. */
bool user_accepts_password(const struct user *user, struct slice password);

struct denial user_check(const struct user *user, const struct command *command, const struct slice *argv,
                         int argc);
bool user_allows_channel(const struct user *user, struct slice channel, bool is_pattern);

/* Appends the line that would recreate it: "user NAME RULE ...". */
void user_describe(const struct user *user, struct buffer *text);
