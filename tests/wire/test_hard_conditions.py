"""Thousands of connections, clients that misbehave, huge requests, and a starved or stopped process.

The sizes are small unless SHERD_FULL_SIZE is set. Then they need 3 GB of memory and 11,000 descriptors.
"""

import os
import resource
import signal
import socket
import struct
import time

import pytest
from harness import NULL_ARRAY, Error, run_together, wait_until
from harness.client import Client, encode
from harness.files import NO_AOF

MEGABYTE = 1 << 20


def sized(quick, full):
    return full if os.environ.get("SHERD_FULL_SIZE") else quick


def connected(client):
    return int(client.info("clients")["connected_clients"])


def used_memory(client):
    return int(client.info("memory")["used_memory"])


def reset(client):
    client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    client.close()


def test_thousands_of_connections_can_all_wait_and_be_served(start_server):
    count = sized(400, 10_000)
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    server = start_server("--maxclients", count + 10, "--tcp-backlog", 4096)
    client = server.connect()
    waiters = [server.connect() for _ in range(count)]
    for number, waiter in enumerate(waiters):
        waiter.send("BLPOP", f"own{number}", "shared", 0)
    server.wait_for_blocked(count)
    assert client("RPUSH", "shared", *range(count)) == count
    assert sorted(int(waiter.read()[1]) for waiter in waiters) == list(range(count))
    for waiter in waiters:
        waiter.close()
    wait_until(lambda: connected(client) == 1)


def test_a_storm_of_short_connections_leaves_nothing_behind(start_server):
    server = start_server()
    client = server.connect()
    wait_until(lambda: connected(client) == 1)
    before = server.descriptors()
    openings = [
        b"",
        b"*2\r\n$3\r\nGET",
        encode("BLPOP", "a", "b", "c", 0),
        encode("SUBSCRIBE", "news") + encode("PSUBSCRIBE", "*"),
        encode("WATCH", "a", "b") + encode("MULTI") + encode("SET", "a", 1),
        encode("CLIENT", "TRACKING", "ON") + encode("GET", "a"),
        encode("PUBLISH", "news", "x") * 20,
    ]

    def storm():
        for number in range(sized(70, 5000)):
            visitor = Client(server.address)
            visitor.send_raw(openings[number % len(openings)])
            (reset if number % 3 else Client.close)(visitor)

    run_together(*[storm] * 4)
    assert server.connect()("QUIT") == "OK"  # All earlier connections have now been accepted.
    wait_until(lambda: connected(client) == 1 and server.descriptors() <= before)
    left = client.info("clients")
    assert [left[name] for name in ("blocked_clients", "tracking_clients", "watching_clients")] == ["0"] * 3
    assert client("PUBLISH", "news", "x") == 0
    assert client("DBSIZE") == 0


def test_without_descriptors_old_clients_are_served_and_new_ones_wait(start_server):
    server = start_server()
    client = server.connect()
    wait_until(lambda: connected(client) == 1)
    limits = resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (server.descriptors() + 5, limits[1]))
    newcomers = [server.connect() for _ in range(20)]
    wait_until(lambda: "Cannot accept connections for now" in server.log())
    assert client("PING") == "PONG"
    newcomers[-1].send("PING")
    assert newcomers[-1].quiet()
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, limits)
    assert newcomers[-1].read() == "PONG"


def test_a_client_past_maxclients_is_told_so(start_server):
    server = start_server()
    client = server.connect()
    wait_until(lambda: connected(client) == 1)
    client("CONFIG", "SET", "maxclients", 1)
    assert server.connect().read() == Error("ERR max number of clients reached")


def test_clients_that_never_read_are_dropped_at_their_limit(server, client):
    client("CONFIG", "SET", "client-output-buffer-limit", "normal 4mb 0 0")
    client("SET", "big", "x" * 100_000)
    for _ in range(sized(5, 200)):
        server.connect().send_raw(encode("GET", "big") * 500)
    wait_until(
        lambda: int(client.info("stats")["client_output_buffer_limit_disconnections"]) == sized(5, 200)
    )
    wait_until(lambda: connected(client) == 1)


def test_a_client_without_the_password_cannot_pile_up_refusals(start_server):
    server = start_server("--requirepass", "secret")
    stranger = server.connect()
    with pytest.raises(ConnectionError):
        for _ in range(400):
            stranger.send_raw(b"GET k\n" * 10_000)
    wait_until(lambda: "client-output-buffer-limit" in server.log())


def test_input_that_piles_up_behind_a_blocked_command_is_limited(server, client):
    client("CONFIG", "SET", "client-query-buffer-limit", "1mb")
    waiter = server.connect()
    waiter.send("BLPOP", "jobs", 0)
    server.wait_for_blocked(1)
    with pytest.raises(ConnectionError):
        for _ in range(1000):
            waiter.send_raw(b"PING\r\n" * 10_000)
    server.wait_for_blocked(0)


def test_a_half_closed_client_gets_more_than_the_socket_holds(server, client):
    value = os.urandom(MEGABYTE)
    client("SET", "big", value)
    reader = server.connect()
    reader.send_raw(encode("GET", "big") * sized(12, 200) + encode("INCR", "done"))
    reader.socket.shutdown(socket.SHUT_WR)
    wait_until(lambda: client("GET", "done") == b"1")
    assert all(reader.read() == value for _ in range(sized(12, 200)))
    assert reader.read() == 1
    assert reader.hung_up()


@pytest.mark.parametrize("command", [("BLPOP", "a", "b", 0), ("SUBSCRIBE", "news"), ("MONITOR",)], ids=str)
def test_a_half_closed_client_is_not_kept_waiting(server, client, command):
    listener = server.connect()
    listener.send(*command)
    listener.socket.shutdown(socket.SHUT_WR)
    while not listener.hung_up():
        listener.read()
    assert client("RPUSH", "a", "kept") == client("LLEN", "a") == 1


def test_commands_of_a_million_arguments(server, client):
    keys = [b"k%d" % number for number in range(sized(10_000, 1_000_000))]
    assert client("MSET", *[word for key in keys for word in (key, b"v")]) == "OK"
    assert client("MGET", *keys) == [b"v"] * len(keys)
    assert client("WATCH", *keys) == "OK"
    assert client.pipeline([("MULTI",), ("DEL", *keys), ("EXEC",)]) == ["OK", "QUEUED", [len(keys)]]
    assert client("BLPOP", *keys, 0.01) == NULL_ARRAY
    assert client("RPUSH", "list", *keys) == len(keys)


def test_a_value_of_the_largest_size(server, client):
    size = sized(4, 512) * MEGABYTE
    client("CONFIG", "SET", "proto-max-bulk-len", size)
    value = os.urandom(MEGABYTE) * (size // MEGABYTE)
    client.send_raw(b"*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$%d\r\n" % size)
    client.socket.sendall(value)
    client.send_raw(b"\r\n")
    assert client.read() == "OK"
    intact = client("GET", "k") == value  # Apart, so that a failure does not print the value.
    assert intact
    assert client("APPEND", "k", "x").text.startswith("ERR string exceeds maximum allowed size")
    client.send_raw(b"*2\r\n$4\r\nECHO\r\n$%d\r\n" % (size + 1))
    assert client.read() == Error("ERR Protocol error: invalid bulk length")


def test_a_declared_length_takes_no_memory(server, client):
    start = b"*2000000000\r\n$3\r\nSET\r\n$500000000\r\n"
    before = used_memory(client)
    boasters = [server.connect() for _ in range(20)]
    for boaster in boasters:
        boaster.send_raw(encode("PING") + start)
    assert [boaster.read() for boaster in boasters] == ["PONG"] * len(boasters)
    assert used_memory(client) - before < 10 * MEGABYTE


def test_a_stopped_process_catches_up_when_it_is_resumed(start_server):
    server = start_server()
    client, waiter, leaver = server.connect(), server.connect(), server.connect()
    leaver.send("BLPOP", "jobs", "other", 0)
    server.wait_for_blocked(1)
    assert waiter("SET", "brief", "x", "PX", 100) == "OK"
    waiter.send("BLPOP", "nothing", 0.1)

    server.process.send_signal(signal.SIGSTOP)
    try:
        status = server.proc / "status"
        wait_until(lambda: "T (stopped)" in status.read_text())
        leaver.close()
        newcomer = server.connect()
        assert newcomer.quiet(sized(0.2, 5))
        newcomer.send("PING")
        client.send("GET", "brief")
    finally:
        server.process.send_signal(signal.SIGCONT)
    assert [client.read(), waiter.read(), newcomer.read()] == [None, NULL_ARRAY, "PONG"]
    server.wait_for_blocked(0)


def test_a_monitor_that_never_reads_is_dropped_and_holds_up_nobody(server, client):
    client("CONFIG", "SET", "client-output-buffer-limit", "pubsub 1mb 0 0")
    assert server.connect()("MONITOR") == "OK"

    def is_dropped():
        assert client.pipeline([("SET", "key", "x" * 100_000)] * 10) == ["OK"] * 10
        return client.info("stats")["client_output_buffer_limit_disconnections"] == "1"

    wait_until(is_dropped)


def test_unread_replies_are_counted_as_memory(server, client):
    client("RPUSH", "list", *["x" * 100] * 1000)
    before = used_memory(client)
    server.connect().send_raw(encode("LRANGE", "list", 0, -1) * 300)
    wait_until(lambda: int(client.info("memory")["mem_clients_normal"]) > 10 * MEGABYTE)
    assert used_memory(client) - before > 10 * MEGABYTE


def test_a_few_deadlines_among_many_keys_are_met_without_a_reader(client):
    client("MSET", *[word for number in range(20_000) for word in (number, "v")])
    client.pipeline([("PEXPIRE", number, 20) for number in range(0, 20_000, 1000)])
    wait_until(lambda: client("DBSIZE") == 19_980)


def test_sigterm_cuts_through_a_pause_and_saves(start_server, tmp_path):
    server = start_server(*NO_AOF, "--save", "3600 1", directory=tmp_path)
    client, paused = server.connect(), server.connect()
    server.connect().send("BLPOP", "jobs", 0)
    server.wait_for_blocked(1)
    assert client.pipeline([("SET", "key", "saved"), ("CLIENT", "PAUSE", 600_000, "ALL")]) == ["OK", "OK"]
    paused.send("SET", "key", "late")
    assert paused.quiet()
    server.process.terminate()
    assert server.wait() == 0
    assert start_server(*NO_AOF, directory=tmp_path).connect()("GET", "key") == b"saved"


def test_a_full_server_loads_its_own_snapshot_with_more_shards(start_server, tmp_path):
    flags = (*NO_AOF, "--maxmemory", "4mb")
    server = start_server(*flags, directory=tmp_path)
    client = server.connect()
    count = next(number for number in range(6000) if client("SET", number, "x" * 5000) != "OK")
    assert client("SET", "more", "x" * 5000).code == "OOM"
    started = int(time.time())
    assert client("SAVE") == "OK"
    assert int(client.info("persistence")["rdb_last_save_time"]) >= started
    server.stop()
    assert start_server(*flags, "--shards", 16, directory=tmp_path).connect()("DBSIZE") == count
