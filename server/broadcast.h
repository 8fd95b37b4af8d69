/* Pushing one pub/sub message to many clients. The cost of a command does not grow with their number: the
 * push holds on to the list of receivers as it stands, and each home later serves its own. Messages that
 * follow one another to the same receivers are joined, and copied or shared once for each. */
#pragma once

#include "server/runner.h"

/* An audience is a blob, so that pushes can share it; it is copied if it changes meanwhile. nullptr is empty.
 * Members are numbered from zero, and removing one moves the last into its place. */
void audience_add(struct blob **audience, struct client *client);
void audience_remove(struct blob **audience, size_t place);

/* Every home that has a member, and perhaps a few more. */
shard_set audience_homes(const struct blob *audience);

/* Sends `parts` as a push of bulk strings. The rules of push_send() hold for every member. */
void broadcast_send(struct call *call, struct blob *audience, const struct slice *parts, size_t part_count);

/* On a home's thread, for its own members of the push's audience. */
void broadcast_deliver(const struct push *push, unsigned home_index);
