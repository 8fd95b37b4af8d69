/* The enable-* settings, which close dangerous features to some or all connections. */
#pragma once

#include "net/address.h"
#include "server/client.h"

/* `access` is an enum protected_access. */
static inline bool access_allows(int64_t access, const struct client *client)
{
    return access == ACCESS_YES || (access == ACCESS_LOCAL && address_is_local(client->connection.fd));
}
