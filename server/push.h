/* Sending something to another client from a command: a message, an invalidation, a blocked command's reply.
 *
 * A push takes the place in the order of the command that made it. Each client gets its pushes and replies
 * in that order, and a push that its own command caused comes after that command's reply. */
#pragma once

#include "server/call.h"

/* Runs on the client's home thread, which writes with client_send() and client_send_blob(). It is not called
 * for a client that is being closed. */
typedef void push_delivery(struct client *client, struct blob *payload);

/* `client` must be registered somewhere that its closing, which is also an entry in the order, will clear.
 * Pushes to many clients in a row share `payload`, and keep it alive themselves. */
void push_send(struct call *call, struct client *client, push_delivery *deliver, struct blob *payload);

void client_send(struct client *client, struct slice bytes);
void client_send_blob(struct client *client, struct blob *blob);

/* For pub/sub messages, which may wait a moment for others to leave with. */
void client_send_messages(struct client *client, struct blob *messages);
