"""Bytes in and bytes out: framing, inline commands, protocol errors and the kinds of socket."""

import os
import random
import re
import signal
import socket

import pytest

from harness import Client, Double, Error, Map, Set, encode, wait_until

pytestmark = pytest.mark.engine


def test_a_request_may_be_split_at_any_byte(server, client):
    other = server.connect()
    request = encode("SET", "key", b"a\r\n$1\r\n") + b"GET key\r\n" + encode("ECHO", "")
    for cut in range(1, len(request)):
        client.send_raw(request[:cut])
        # The round trip gives the server time to read the first piece alone.
        assert other("PING") == "PONG"
        client.send_raw(request[cut:])
        assert [client.read() for _ in range(3)] == ["OK", b"a\r\n$1\r\n", b""]


def test_a_long_pipeline_may_arrive_in_pieces_of_any_size(client):
    source = random.Random(1)
    values = [source.randbytes(source.choice([0, 1, 10, 100, 5000, 40000])) for _ in range(200)]
    stream = b"".join(encode("SET", i, value) + encode("GET", i) for i, value in enumerate(values))
    position = 0
    while position < len(stream):
        size = source.choice([1, 2, 7, 100, 4096, 20000])
        client.send_raw(stream[position : position + size])
        position += size
    for value in values:
        assert [client.read(), client.read()] == ["OK", value]


@pytest.mark.parametrize(
    "line, reply",
    [
        (b"ping\n", "PONG"),
        (b"\r\n\r\n \t PiNg  \r\n", "PONG"),
        (b'ECHO "a b\\x41\\n\\""\r\n', b'a bA\n"'),
        (b"ECHO 'it\\'s \\n'\r\n", b"it's \\n"),
        (b'ECHO ""\r\n', b""),
        (b"*0\r\n*-1\r\nPING\r\n", "PONG"),
    ],
)
def test_inline_commands_and_empty_requests(client, line, reply):
    client.send_raw(line)
    assert client.read() == reply
    assert client("ECHO", "next") == b"next"


def test_keys_and_values_are_binary_safe(client):
    every_byte = bytes(range(256))
    assert client("MSET", every_byte, every_byte[::-1], b"", b"\0", b"\0", b"") == "OK"
    assert client("MGET", every_byte, b"", b"\0", b"\0\0") == [every_byte[::-1], b"\0", b"", None]


@pytest.mark.parametrize(
    "request_bytes, complaint",
    [
        (b"*x\r\n", "invalid multibulk length"),
        (b"*99999999999\r\n", "invalid multibulk length"),
        (b"*1\r\n:4\r\n", "expected '$', got ':'"),
        (b"*1\r\n$-1\r\n", "invalid bulk length"),
        (b"*1\r\n$536870913\r\n", "invalid bulk length"),
        (b'ECHO "open\r\n', "unbalanced quotes in request"),
        (b"x" * 65600, "too big inline request"),
        (b"*" + b"1" * 65600, "too big mbulk count string"),
    ],
    ids=range(8),
)
def test_a_protocol_error_closes_that_connection_only(server, client, request_bytes, complaint):
    offender = server.connect()
    offender.send_raw(encode("SET", "before", "kept") + request_bytes)
    assert offender.read() == "OK"
    assert offender.read() == Error(f"ERR Protocol error: {complaint}")
    assert offender.hung_up()
    assert client("GET", "before") == b"kept"


def test_a_command_error_keeps_the_connection_and_its_place_in_the_pipeline(client):
    assert client.pipeline([("SET", "a", 1), ("nosuch", "x\r\ny"), ("GET",), ("GET", "a")]) == [
        "OK",
        Error("ERR unknown command 'nosuch', with args beginning with: 'x  y' "),
        Error("ERR wrong number of arguments for 'get' command"),
        b"1",
    ]


def test_the_protocol_can_change_in_the_middle_of_a_pipeline(client):
    client.pipeline([("HSET", "h", "f", "v"), ("SADD", "s", "m"), ("ZADD", "z", 1.5, "m")])
    reads = [("HGETALL", "h"), ("SMEMBERS", "s"), ("ZSCORE", "z", "m")]
    replies = client.pipeline([*reads, ("HELLO", 3), *reads, ("HELLO", 2), *reads])
    assert replies[:3] == replies[8:] == [[b"f", b"v"], [b"m"], b"1.5"]
    assert replies[4:7] == [Map([(b"f", b"v")]), Set([b"m"]), Double("1.5")]


def test_big_values_keep_their_place_among_small_replies(client):
    value = random.Random(2).randbytes(20 << 20)
    commands = [("SET", "big", value), ("PING",), ("GET", "big"), ("SET", "big", "x"), ("GET", "big")]
    assert client.pipeline(commands) == ["OK", "PONG", value, "OK", b"x"]


def test_long_and_short_requests_may_alternate_on_a_connection(client):
    # Long input is read in another way, which ends again after some dozens of short reads.
    rng = random.Random(5)
    for short_requests in (0, 3, 70, 1, 70):
        values = [rng.randbytes(rng.randrange(20_000, 300_000)) for _ in range(3)]
        assert client.pipeline([("ECHO", value) for value in values]) == values
        for number in range(short_requests):
            assert client("ECHO", number) == b"%d" % number


def test_a_long_argument_that_arrives_late_is_put_back_in_its_place(server, client):
    rng = random.Random(6)
    other = server.connect()
    one, two = rng.randbytes(70_000), rng.randbytes(66_000)
    # Only a client that has sent so much before gets room for a whole argument at once.
    assert client("SET", "a", one * 2) == "OK"
    for commands, replies in [
        (
            [("SET", "a", one, "PX", 90_000), ("SETRANGE", "a", 0, "!"), ("GET", "a")],
            ["OK", 70_000, b"!" + one[1:]],
        ),
        ([("MSET", "a", two, "b", one), ("MGET", "a", "b")], ["OK", [two, one]]),
        ([("MULTI",), ("SET", one, two), ("GET", one), ("EXEC",)], ["OK", "QUEUED", "QUEUED", ["OK", two]]),
        ([("ECHO", one), ("ECHO", two)], [one, two]),
    ]:
        requests = b"".join(encode(*command) for command in commands)
        cuts = sorted([0, 100, *rng.sample(range(101, len(requests)), 3), len(requests) - 1, len(requests)])
        for start, end in zip(cuts, cuts[1:]):
            client.send_raw(requests[start:end])
            assert other("PING") == "PONG"
        assert [client.read() for _ in commands] == replies

    client.send_raw(encode("SET", "partial", one)[:1000])
    wait_until(lambda: re.search(rb"qbuf=1000 .*tot-mem=[7-9]\d{4} ", other("CLIENT", "LIST")))
    client.socket.shutdown(socket.SHUT_WR)
    assert client.hung_up()
    assert other("EXISTS", "partial") == 0


def test_an_end_of_input_right_behind_long_requests_is_noticed(client):
    client.send_raw(encode("SET", "long", b"x" * 400_000) * 5 + encode("STRLEN", "long"))
    client.socket.shutdown(socket.SHUT_WR)
    assert [client.read() for _ in range(6)] == ["OK"] * 5 + [400_000]
    assert client.hung_up()


def test_a_command_may_have_very_many_arguments(client):
    keys = [b"key:%d" % i for i in range(20000)]
    assert client("MSET", *(word for key in keys for word in (key, key))) == "OK"
    assert client("MGET", *keys) == keys


def test_a_client_may_write_everything_before_reading_anything(client):
    # Both directions carry far more than the socket buffers hold.
    values = [b"%04d" % i * 2000 for i in range(3000)]
    replies = client.pipeline(("SET", i % 50, value, "GET") for i, value in enumerate(values))
    assert replies == [None] * 50 + values[:-50]


def test_a_client_that_does_not_read_holds_up_nobody(server, client):
    client("SET", "big", b"x" * (1 << 20))
    server.connect().send_raw(encode("GET", "big") * 30 + encode("SET", "reached", 1))
    wait_until(lambda: client("GET", "reached") == b"1")


def test_replies_still_arrive_after_a_half_close(client):
    client.send_raw(b"".join(encode("INCR", i % 10) for i in range(100)))
    client.socket.shutdown(socket.SHUT_WR)
    assert [client.read() for _ in range(100)] == [i // 10 + 1 for i in range(100)]
    assert client.hung_up()


def test_a_hang_up_runs_whole_commands_and_drops_a_partial_one(server, client):
    with server.connect() as leaver:
        leaver.send_raw(encode("SET", "whole", 1) + encode("SET", "partial", "value")[:-3])
    wait_until(lambda: client("EXISTS", "whole") and client.info("clients")["connected_clients"] == "1")
    assert client("EXISTS", "partial") == 0


def test_nothing_after_quit_runs(server, client):
    assert client("SET", "a", 1) == "OK"
    client.send_raw(encode("INCR", "a") + encode("QUIT") + encode("INCR", "a"))
    assert [client.read(), client.read()] == [2, "OK"]
    assert client.hung_up()
    assert server.connect()("GET", "a") == b"2"


def test_many_connections_are_served_at_once(server):
    clients = [server.connect() for _ in range(200)]
    for each in clients:
        each.send("INCR", "visits")
    assert sorted(each.read() for each in clients) == list(range(1, 201))


def test_a_unix_socket_serves_the_same_data(start_server):
    server = start_server("--unixsocket", "sherd.sock")
    path = server.directory / "sherd.sock"
    with Client(path) as local:
        assert local("SET", "key", "value") == "OK"
    assert server.connect()("GET", "key") == b"value"
    server.stop()
    assert not path.exists()


def test_an_end_of_input_right_behind_a_command_on_a_unix_socket_is_noticed(start_server):
    server = start_server("--unixsocket", "sherd.sock")
    with socket.socket(socket.AF_UNIX) as local:
        local.settimeout(20)
        local.connect(str(server.directory / "sherd.sock"))
        local.sendall(b"PING\r\n")
        assert local.recv(100) == b"+PONG\r\n"
        # Stopped, the server finds both at once.
        server.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, server.process.pid, os.WSTOPPED)
        local.sendall(b"PING\r\n")
        local.shutdown(socket.SHUT_WR)
        server.process.send_signal(signal.SIGCONT)
        assert local.makefile("rb").read() == b"+PONG\r\n"


def test_ipv6_serves_the_same_data(start_server):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback address")
    server = start_server("--bind", "127.0.0.1", "::1")
    with Client(("::1", server.port)) as six:
        assert six("SET", "key", "value") == "OK"
    assert server.connect()("GET", "key") == b"value"
