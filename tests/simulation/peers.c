#include "tests/simulation/peers.h"

#include "net/loop_backend.h"
#include "server/pipeline/arrivals.h"
#include "server/pipeline/home_clients.h"
#include "tests/simulation/chance.h"
#include "tests/simulation/clock.h"
#include "tests/simulation/fibers.h"
#include "tests/simulation/wrap.h"

/* No real descriptor is this high, so the server's system calls on a peer's just fail. */
enum { FIRST_FD = 1 << 30 };

struct memory_loop {
    struct loop loop;
    bool woken;
    struct peer *peers[PEERS_MAX];
    unsigned peer_count;
};

struct peer peers[PEERS_MAX];

static bool is_choppy;

void peers_connect(unsigned count, bool choppy)
{
    is_choppy = choppy;
    for (unsigned i = 0; i < count; i++)
        homes_accept(FIRST_FD + (int)i, false);
}

bool peers_alarm_rings_by(const struct loop *loop, int64_t at_us)
{
    return loop->alarm_us <= at_us;
}

static struct peer *peer_of(const struct connection *connection)
{
    return &peers[connection->fd - FIRST_FD];
}

static size_t portion_of(size_t len)
{
    return is_choppy && chance_one_in(3) ? 1 + chance_below((unsigned)len) : len;
}

static bool open_loop(struct loop *)
{
    return true;
}

static void do_nothing(struct loop *)
{
}

static void start_receiving(struct connection *connection)
{
    struct memory_loop *memory = (struct memory_loop *)connection->loop;
    memory->peers[memory->peer_count++] = peer_of(connection);
    peer_of(connection)->connection = connection;
    connection->receiving = true;
}

static void send_output(struct connection *connection)
{
    struct peer *peer = peer_of(connection);
    if (peer->state == PEER_RESET) {
        connection->receiving = connection->send_pending = false;
        loop_on_end(connection, true);
        return;
    }
    struct iovec vector;
    CHECK(connection_gather(connection, &vector, 1) == 1);
    size_t len = portion_of(vector.iov_len);
    buffer_append(&peer->received, (struct slice){vector.iov_base, len});
    loop_on_sent(connection, len);
    connection->send_pending = connection_unsent(connection) > 0;
}

static bool forget(struct connection *connection)
{
    peer_of(connection)->connection = nullptr;
    return true;
}

static bool is_readable(const struct peer *peer)
{
    return peer->connection && peer->connection->receiving &&
           (peer->arrived_bytes < peer->sent.len || peer->state != PEER_OPEN);
}

static bool is_writable(const struct peer *peer)
{
    return peer->connection && peer->connection->send_pending;
}

static bool has_events(void *loop)
{
    const struct memory_loop *memory = loop;
    for (unsigned i = 0; i < memory->peer_count; i++) {
        if (is_readable(memory->peers[i]) || is_writable(memory->peers[i]))
            return true;
    }
    return memory->woken || peers_alarm_rings_by(loop, clock_steady_us());
}

static void wait_for_events(struct loop *loop, bool block)
{
    if (block)
        fiber_wait_until(has_events, loop);
    ((struct memory_loop *)loop)->woken = false;
}

static bool poll_for_events(struct loop *loop)
{
    wait_for_events(loop, false);
    return true;
}

static void receive(struct peer *peer)
{
    size_t waiting = peer->sent.len - peer->arrived_bytes;
    if (waiting == 0 || peer->state == PEER_RESET) {
        peer->connection->receiving = false;
        loop_on_end(peer->connection, peer->state == PEER_RESET);
        return;
    }
    struct slice bytes = {peer->sent.data + peer->arrived_bytes, portion_of(waiting)};
    peer->arrived_bytes += bytes.len;
    loop_on_input(peer->connection, bytes);
}

static unsigned dispatch(struct loop *loop)
{
    struct memory_loop *memory = (struct memory_loop *)loop;
    if (peers_alarm_rings_by(loop, clock_steady_us()))
        loop_on_signal(loop, loop->alarm_fd);
    unsigned inputs = 0;
    for (unsigned i = 0; i < memory->peer_count; i++) {
        struct peer *peer = memory->peers[i];
        if (is_readable(peer)) {
            receive(peer);
            inputs++;
        }
        if (is_writable(peer))
            send_output(peer->connection);
    }
    return inputs;
}

const struct loop_operations epoll_operations = {
    .size = sizeof(struct memory_loop),
    .open = open_loop,
    .close = do_nothing,
    .start_receiving = start_receiving,
    .send = send_output,
    .forget = forget,
    .submit = do_nothing,
    .wait = wait_for_events,
    .poll = poll_for_events,
    .dispatch = dispatch,
};

DECLARE_WRAP(loop_wake);

void WRAPPED(loop_wake)(struct loop *loop)
{
    ((struct memory_loop *)loop)->woken = true;
}
