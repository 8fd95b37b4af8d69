/* All the users. Any thread may look; changes happen before the server starts, or while it is frozen.
 * A user stays at its address until it is deleted, so clients point at theirs. */
#pragma once

#include "server/acl/user.h"

extern struct user default_user;

/* Leaves only the default user, as requirepass describes it. The command table must have been built. */
void users_setup(void);

/* What the default user is until something says otherwise. */
void users_init_default(struct user *user);

/* The apply hook of requirepass. */
const char *users_apply_requirepass(void);

/* In order of name. */
size_t users_count(void);
struct user *user_at(size_t index);
struct user *user_named(struct slice name);

/* Moves `user` in, in place of any other with its name. */
void users_store(struct user *user);

/* Its clients are closed; `current`, if it is one of them, gets its reply first. */
struct client;
void users_delete(struct user *user, struct client *current);

/* After users have changed: closes the clients that are subscribed to what they may no longer hear. */
void users_close_forbidden_subscribers(struct client *current);
