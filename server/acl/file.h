/* Users in files: the ACL file, and the `user` lines of the config file. */
#pragma once

#include "storage/base/buffer.h"

struct client;

/* Adds the user that a line's words after "user" declare. Before the server starts. On failure it appends the
 * cause to `error`. */
bool acl_declare_user(const struct slice *words, size_t count, struct buffer *error);

/* Replaces all users by those in config.aclfile. On failure it changes nothing, and appends the file, line
 * and cause to `error`. `current` is nullptr before the server starts. */
bool acl_file_load(struct client *current, struct buffer *error);

/* Why the users would not load as they are from the file that they are saved in, or nullptr. Ask before the
 * next two. */
const char *acl_saving_refusal(void);

/* On failure errno says why. */
bool acl_file_save(void);

/* Appends a `user` line for each user, quoted as the config file needs it. */
void acl_append_config_lines(struct buffer *text);
