"""The server ends promptly and cleanly, whatever its clients are doing."""

import signal

import pytest

from harness import Error, encode

pytestmark = pytest.mark.engine


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=["SIGTERM", "SIGINT"])
def test_a_signal_ends_the_server_whatever_clients_are_doing(start_server, number):
    server = start_server()
    blocked, in_multi, mid_request, not_reading, busy = (server.connect() for _ in range(5))
    blocked.send("BLPOP", "a", "b", "c", 0)
    server.wait_for_blocked(1)
    assert in_multi.pipeline([("WATCH", "a"), ("MULTI",), ("SET", "a", 1)]) == ["OK", "OK", "QUEUED"]
    mid_request.send_raw(b"*2\r\n$3\r\nGET\r\n$5\r\nab")
    assert not_reading("SET", "big", b"x" * (1 << 20)) == "OK"
    not_reading.send_raw(encode("GET", "big") * 20)
    busy.send_raw(encode("MSET", "x", 1, "y", 2, "z", 3) * 2000)
    server.process.send_signal(number)
    assert server.wait() == 0
    assert blocked.hung_up()


def test_shutdown_ends_the_server_without_a_reply(start_server):
    server = start_server()
    client, bystander = server.connect(), server.connect()
    client.send("SHUTDOWN", "NOSAVE")
    assert client.hung_up()
    assert bystander.hung_up()
    assert server.wait() == 0


def test_a_malformed_shutdown_leaves_the_server_running(client):
    assert client("SHUTDOWN", "SOON") == Error("ERR syntax error")
    assert client("SHUTDOWN", "SAVE", "NOSAVE") == Error("ERR syntax error")
    assert client("PING") == "PONG"


def test_a_new_server_can_take_the_port_at_once(start_server):
    first = start_server()
    assert first.connect()("QUIT") == "OK"
    first.stop()
    assert start_server(port=first.port).connect()("PING") == "PONG"
