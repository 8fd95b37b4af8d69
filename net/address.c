#include "net/address.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct sockaddr_un local;
};

/* The family is AF_UNSPEC if the socket has no such address any more. */
static union address read_address(int fd, bool of_peer)
{
    union address address = {};
    socklen_t len = sizeof address;
    if ((of_peer ? getpeername(fd, &address.any, &len) : getsockname(fd, &address.any, &len)) != 0)
        address.any.sa_family = AF_UNSPEC;
    return address;
}

static void format_address(const union address *address, char text[ADDRESS_TEXT_MAX])
{
    char host[INET6_ADDRSTRLEN];
    switch (address->any.sa_family) {
    case AF_INET:
        inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof host);
        snprintf(text, ADDRESS_TEXT_MAX, "%s:%u", host, ntohs(address->v4.sin_port));
        break;
    case AF_INET6:
        inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof host);
        snprintf(text, ADDRESS_TEXT_MAX, "[%s]:%u", host, ntohs(address->v6.sin6_port));
        break;
    case AF_UNIX:
        snprintf(text, ADDRESS_TEXT_MAX, "%.*s:0", (int)sizeof address->local.sun_path,
                 address->local.sun_path);
        break;
    default:
        snprintf(text, ADDRESS_TEXT_MAX, "?:0");
    }
}

bool address_is_unix(int fd)
{
    return read_address(fd, false).any.sa_family == AF_UNIX;
}

void address_of_peer(int fd, char text[ADDRESS_TEXT_MAX])
{
    union address address = read_address(fd, !address_is_unix(fd));
    format_address(&address, text);
}

void address_of_local(int fd, char text[ADDRESS_TEXT_MAX])
{
    union address address = read_address(fd, false);
    format_address(&address, text);
}

bool address_is_local(int fd)
{
    union address peer = read_address(fd, true);
    if (peer.any.sa_family == AF_INET)
        return ntohl(peer.v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    if (peer.any.sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&peer.v6.sin6_addr);
    return peer.any.sa_family == AF_UNIX;
}
