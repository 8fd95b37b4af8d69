/* Naming, describing and closing clients, for CLIENT and for the logs that mention them. */
#pragma once

#include "server/call.h"
#include "server/client.h"

/* Whether a name is free of spaces and special characters. If not, it replies with an error about `what`. */
bool client_check_label(struct call *call, struct slice text, const char *what);

/* An empty name removes it. */
void client_set_name(struct client *client, struct slice name);

/* Appends its name, if it has one. Any thread that runs one of its commands may call this. */
void client_append_name(const struct client *client, struct buffer *text);

/* Appends its line of CLIENT LIST, without the line break. On its own thread, or while frozen. */
void client_describe(const struct client *client, struct buffer *text);

/* Appends those fields of that line which any thread that runs one of its commands may read. */
void client_describe_briefly(const struct client *client, struct buffer *text);

/* Heap bytes that it holds. While frozen. */
size_t client_bytes(const struct client *client);

/* Closes a client, while frozen. If it is `current`, whose command is running, it gets its reply first. */
void client_dismiss(struct client *client, const struct client *current);
