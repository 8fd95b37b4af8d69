/* MULTI's queue. It lives on the client's home thread; EXEC turns it into one unit of tasks. */
#pragma once

#include "net/request.h"
#include "server/client.h"
#include "storage/base/buffer.h"

struct transaction {
    struct buffer commands; /* See command_save(). */
    size_t count;
    uint32_t flags;         /* Of all its commands. */
    uint32_t lacking_flags; /* Those that some command does not have. */
    bool refused;           /* One of them was, so EXEC will be too. */

    /* From EXEC on. */
    struct watcher *watcher;
    struct transaction *next_spent;
};

void transaction_queue(struct transaction *transaction, const struct command *command,
                       const struct slice *argv, int argc);
void transaction_free(struct transaction *transaction);

/* Ends the client's transaction and its watches, if it has any. */
void transaction_discard(struct client *client);

bool command_is_exec(const struct command *command);

/* Appends a copy of a command's arguments to `saved`. */
void command_save(struct buffer *saved, const struct command *command, const struct slice *argv, int argc);

/* Appends the arguments of the saved command at `*position`, which point into it, and moves past it. */
const struct command *command_restore(const char **position, struct arguments *arguments);
