#include "net/listeners.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "storage/base/alloc.h"
#include "storage/base/log.h"

static void set_option(int fd, int level, int option, int value)
{
    setsockopt(fd, level, option, &value, sizeof value);
}

/* Returns 0 or an errno value. */
static int listen_at(struct listeners *listeners, const struct sockaddr *address, socklen_t len, int backlog)
{
    if (listeners->count == LISTENERS_MAX)
        return EMFILE;
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return errno;
    if (address->sa_family != AF_UNIX) {
        set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
        set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1); /* Accepted sockets inherit it. */
    }
    if (address->sa_family == AF_INET6)
        set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 1);
    if (bind(fd, address, len) != 0 || listen(fd, backlog) != 0) {
        int error = errno;
        close(fd);
        return error;
    }
    listeners->fds[listeners->count++] = fd;
    return 0;
}

static bool listen_on_host(struct listeners *listeners, const char *host, int port, int backlog)
{
    bool optional = host[0] == '-';
    host += optional;
    bool everywhere = strcmp(host, "*") == 0 || strcmp(host, "::*") == 0;
    struct addrinfo hints = {.ai_family = strchr(host, ':') ? AF_INET6 : AF_INET,
                             .ai_socktype = SOCK_STREAM,
                             .ai_flags = AI_PASSIVE};
    char service[16];
    snprintf(service, sizeof service, "%d", port);

    struct addrinfo *found;
    int lookup_error = getaddrinfo(everywhere ? nullptr : host, service, &hints, &found);
    if (lookup_error) {
        log_write(LOG_WARNING, "Cannot listen on %s: %s", host, gai_strerror(lookup_error));
        return optional;
    }
    int error = listen_at(listeners, found->ai_addr, found->ai_addrlen, backlog);
    freeaddrinfo(found);
    if (!error)
        return true;
    bool unavailable = error == EADDRNOTAVAIL || error == EAFNOSUPPORT || error == EPROTONOSUPPORT;
    log_write(optional && unavailable ? LOG_VERBOSE : LOG_WARNING, "Cannot listen on %s port %d: %s", host,
              port, strerror(error));
    return optional && unavailable;
}

bool listeners_open_tcp(struct listeners *listeners, const char *addresses, int port, int backlog)
{
    char *hosts = mem_strndup(addresses, strlen(addresses));
    bool listening = true;
    char *rest;
    for (char *host = strtok_r(hosts, " ", &rest); host && listening; host = strtok_r(nullptr, " ", &rest))
        listening = listen_on_host(listeners, host, port, backlog);
    mem_free(hosts);
    return listening;
}

bool listeners_open_unix(struct listeners *listeners, const char *path, unsigned permissions, int backlog)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int error = ENAMETOOLONG;
    if (strlen(path) < sizeof address.sun_path) {
        memcpy(address.sun_path, path, strlen(path) + 1);
        /* A socket left by an earlier run is replaced, but no other kind of file. */
        struct stat existing;
        if (lstat(path, &existing) == 0 && S_ISSOCK(existing.st_mode))
            unlink(path);
        error = listen_at(listeners, (struct sockaddr *)&address, sizeof address, backlog);
    }
    if (!error) {
        listeners->unix_path = mem_strndup(path, strlen(path));
        if (permissions && chmod(path, permissions) != 0)
            error = errno;
    }
    if (error)
        log_write(LOG_WARNING, "Cannot listen on the Unix socket %s: %s", path, strerror(error));
    return !error;
}

void listeners_close(struct listeners *listeners)
{
    for (int i = 0; i < listeners->count; i++)
        close(listeners->fds[i]);
    if (listeners->unix_path)
        unlink(listeners->unix_path);
    mem_free(listeners->unix_path);
    *listeners = (struct listeners){};
}

void socket_keep_alive(int fd, int idle_seconds)
{
    const int probes = 3;
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, idle_seconds);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, idle_seconds > probes ? idle_seconds / probes : 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, probes);
}
