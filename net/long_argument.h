/* A long argument is read into a blob of its own, which a command can store as it is. That spares the copy
 * which would otherwise be a third of its cost. Its request has a gap meanwhile:
 *
 *     input   | *3 $3 SET $3 key $100000 | \r\n ...
 *     blob                               ^ 100000 bytes
 *
 * A request has at most one gap. */
#pragma once

#include "net/connection.h"
#include "net/request.h"

/* After the request at the connection's `parsed_bytes` was found incomplete. Sets the argument that it ends
 * in aside, if that is worth it. Returns the bytes allocated for it. */
size_t long_argument_begin(struct connection *connection, struct request_progress *progress,
                           const struct request *request);

/* After a complete request that had a gap or is at least REQUEST_LONG_BYTES long. Returns the blob with its
 * reference, or nullptr if there was no gap. */
struct blob *long_argument_end(struct connection *connection, struct request_progress *progress,
                               const struct request *request);

/* Where the bytes that have yet to come belong. It is empty if none are missing. */
static inline struct iovec long_argument_room(const struct connection *connection)
{
    const struct long_argument *argument = &connection->long_argument;
    if (likely(!argument->blob))
        return (struct iovec){};
    return (struct iovec){argument->blob->data + argument->filled,
                          blob_len(argument->blob) - argument->filled};
}
