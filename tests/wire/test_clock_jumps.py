"""Deadlines follow the wall clock when it jumps; timeouts and background work do not."""

import struct
import subprocess
import time
from pathlib import Path

import harness
import pytest
from harness import NULL_ARRAY, wait_until
from harness.replication import catch_up, follow, sync_counts

DAY_S = 24 * 3600


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    built = tmp_path_factory.mktemp("clock") / "shifted_clock.so"
    source = Path(harness.__file__).with_name("shifted_clock.c")
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", built, source], check=True)
    return built


@pytest.fixture
def shift_clock(library, tmp_path, monkeypatch):
    """Moves the clock of the servers that the test starts."""
    with open(tmp_path / "shift", "wb", buffering=0) as file:

        def shift(seconds):
            file.seek(0)
            file.write(struct.pack("q", seconds))

        shift(0)
        monkeypatch.setenv("SHERD_CLOCK_FILE", file.name)
        monkeypatch.setenv("LD_PRELOAD", str(library))
        monkeypatch.setenv("ASAN_OPTIONS", "verify_asan_link_order=0", prepend=":")
        yield shift


def test_a_jump_forward_expires_keys_but_ends_no_wait_or_link(shift_clock, start_server):
    server, replica = start_server("--timeout", 600), start_server()
    follow(replica, server)
    client, waiter, idler = server.connect(), server.connect(), server.connect()
    client.pipeline([("SET", "brief", 1, "EX", 3600), ("SET", "lasting", 1, "EX", 2 * DAY_S)])
    waiter.send("BLPOP", "jobs", 600)
    server.wait_for_blocked(1)

    shift_clock(DAY_S)
    wait_until(lambda: client("DBSIZE") == 1)
    assert DAY_S - 600 < client("TTL", "lasting") <= DAY_S
    assert idler.quiet(1.1)  # Idle clients and links are checked once a second.
    assert client("RPUSH", "jobs", "a") == 1 and waiter.read() == [b"jobs", b"a"]
    catch_up(replica, server)
    assert sync_counts(server) == (1, 0)


def test_a_jump_back_holds_nothing_up(shift_clock, start_server):
    server = start_server("--save", "1 1")
    client, waiter = server.connect(), server.connect()
    first_id = client("XADD", "stream", "*", "a", 1)
    waiter.send("BLPOP", "jobs", 0.2)
    assert client("CLIENT", "PAUSE", 200, "WRITE") == "OK"

    shift_clock(-DAY_S)
    assert int(client("TIME")[0]) < time.time() - DAY_S + 600
    assert waiter.read() == NULL_ARRAY
    assert client("XADD", "stream", "*", "a", 2) == first_id[:-1] + b"1"
    assert client("SET", "brief", 1, "PX", 20) == "OK"
    wait_until(lambda: client("DBSIZE") == 1)
    wait_until(lambda: client.info("persistence")["rdb_changes_since_last_save"] == "0")
    assert int(client.info("server")["uptime_in_seconds"]) in range(600)
