#include "server/config/network.h"

#include <inttypes.h>
#include <sys/resource.h>

#include "net/acceptor.h"
#include "server/config.h"
#include "server/config/setting.h"
#include "server/http/http.h"
#include "storage/base/alloc.h"
#include "storage/base/log.h"

enum { PORT_COUNT = ENTRANCE_TLS + 1 };

static bool has_started;

/* What the acceptor has now. */
static int64_t ports_in_use[PORT_COUNT];
static char *addresses_in_use;

/* Descriptors. */

static int64_t most_clients(void)
{
    /* Each thread has four descriptors, and the listeners and files need a few more. */
    int64_t reserved = 32 + 4 * config.shards + (config.http_port ? 2 * HTTP_CONNECTIONS_MAX : 0);
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur > INT64_MAX)
        return INT64_MAX;
    return (int64_t)limit.rlim_cur > reserved ? (int64_t)limit.rlim_cur - reserved : 1;
}

void network_raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
    if (config.maxclients > most_clients()) {
        config.maxclients = most_clients();
        log_write(LOG_WARNING, "maxclients is lowered to %" PRId64 " by the limit on open files",
                  config.maxclients);
    }
}

const char *network_apply_maxclients(void)
{
    if (!has_started || config.maxclients <= most_clients())
        return nullptr;
    return setting_reason(
        "The operating system is not able to handle the specified number of clients, try with %" PRId64,
        most_clients());
}

/* Certificates. */

static bool load_certificates(void)
{
    return (!config.tls_port && !config.tls.replication) || tls_context_load(&config.tls);
}

const char *network_apply_tls(void)
{
    return !has_started || load_certificates() ? nullptr
                                               : "Unable to update TLS configuration. Check server logs.";
}

/* Listening. */

/* Returns how many sockets it opened, or -1. */
static int open_port(enum entrance entrance, const char *addresses, int64_t port)
{
    struct listeners listeners = {};
    if (port && !listeners_open_tcp(&listeners, addresses, (int)port, (int)config.tcp_backlog)) {
        listeners_close(&listeners);
        return -1;
    }
    acceptor_replace(entrance, listeners);
    return listeners.count;
}

/* The old sockets close first, since the new ones may need their addresses. Returns as open_port() does. */
static int reopen_ports(const bool chosen[PORT_COUNT], const char *addresses, const int64_t ports[PORT_COUNT])
{
    for (int entrance = 0; entrance < PORT_COUNT; entrance++) {
        if (chosen[entrance])
            acceptor_replace(entrance, (struct listeners){});
    }
    int total = 0;
    for (int entrance = 0; entrance < PORT_COUNT; entrance++) {
        int count = chosen[entrance] ? open_port(entrance, addresses, ports[entrance]) : 0;
        if (count < 0)
            return -1;
        total += count;
    }
    return total;
}

static void note_ports_in_use(void)
{
    ports_in_use[ENTRANCE_TCP] = config.port;
    ports_in_use[ENTRANCE_TLS] = config.tls_port;
    mem_free(addresses_in_use);
    addresses_in_use = mem_strndup(config.bind, strlen(config.bind));
}

/* Follows port, tls-port and bind together, as one CONFIG SET may change them all. A failure changes nothing.
 */
static bool follow_settings(void)
{
    if (!has_started)
        return true;
    const int64_t ports[PORT_COUNT] = {[ENTRANCE_TCP] = config.port, [ENTRANCE_TLS] = config.tls_port};
    bool moved[PORT_COUNT];
    for (int entrance = 0; entrance < PORT_COUNT; entrance++)
        moved[entrance] =
            ports[entrance] != ports_in_use[entrance] || strcmp(config.bind, addresses_in_use) != 0;

    /* No connection may arrive on a TLS port before there are certificates. */
    if (config.tls_port && !ports_in_use[ENTRANCE_TLS] && !load_certificates())
        return false;
    if (reopen_ports(moved, config.bind, ports) < 0) {
        reopen_ports(moved, addresses_in_use, ports_in_use);
        return false;
    }
    note_ports_in_use();
    return true;
}

const char *network_apply_port(void)
{
    return follow_settings() ? nullptr : "Unable to listen on this port. Check server logs.";
}

const char *network_apply_bind(void)
{
    return follow_settings() ? nullptr : "Failed to bind to specified addresses.";
}

const char *network_apply_tls_port(void)
{
    const char *error = network_apply_tls();
    return error ? error : network_apply_port();
}

static bool open_unix_socket(void)
{
    struct listeners listeners = {};
    bool opened = listeners_open_unix(&listeners, config.unixsocket, (unsigned)config.unixsocketperm,
                                      (int)config.tcp_backlog);
    acceptor_replace(ENTRANCE_UNIX, listeners);
    return opened;
}

bool network_start(void)
{
    has_started = true;
    note_ports_in_use();
    if (!load_certificates())
        return false;
    int count = reopen_ports((bool[PORT_COUNT]){true, true}, addresses_in_use, ports_in_use);
    if (count >= 0 && *config.unixsocket)
        return open_unix_socket();
    if (count == 0)
        log_write(LOG_WARNING, "There is nowhere to listen: set a port or a Unix socket");
    return count > 0;
}

void network_stop(void)
{
    for (int entrance = 0; entrance < ENTRANCE_COUNT; entrance++)
        acceptor_replace(entrance, (struct listeners){});
}
