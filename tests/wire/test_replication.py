"""Replication's commands, rules and failures. differential/test_replicas.py compares whole data sets."""

import contextlib
import signal
import socket
import time

import pytest

from harness import Error, encode, free_port, run_together, wait_until
from harness.certificates import Authority
from harness.replication import (
    Relay,
    StandIn,
    catch_up,
    fields,
    follow,
    full_sync,
    sync_counts,
    take_snapshot,
    wait_for_link,
)

pytestmark = pytest.mark.config("4-io_uring")

READ_ONLY = Error("READONLY You can't write against a read only replica.")
NO_REPLICAS = Error("NOREPLICAS Not enough good replicas to write.")
SET_IN_SCRIPT = "return redis.call('SET', KEYS[1], 1)"


@pytest.fixture
def primary(start_server):
    return start_server("--shutdown-timeout", 0, "--appendonly", "no")


@pytest.fixture
def replica(start_server, primary):
    flags = ["--shards", 3, "--io-backend", "epoll", "--appendonly", "no"]
    started = start_server("--replicaof", *primary.address, *flags)
    wait_for_link(started)
    wait_until(lambda: "state=online" in fields(primary)["slave0"])
    return started


@pytest.fixture
def nowhere():
    """A loopback address that refuses connections."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()


@pytest.fixture
def stand_in():
    made = StandIn()
    yield made
    made.close()


def test_both_sides_describe_their_roles(primary, replica):
    writer, reader = primary.connect(), replica.connect()
    assert writer.pipeline([("SET", "k", 1), ("WAIT", 1, 0)]) == ["OK", 1]
    role, offset, [(host, port, confirmed)] = writer("ROLE")
    assert (role, host, int(port)) == (b"master", b"127.0.0.1", replica.port) and 0 < int(confirmed) <= offset
    assert reader("ROLE")[:4] == [b"slave", b"127.0.0.1", primary.port, b"connected"]
    assert b"replica" in reader("HELLO") and b"master" in writer("HELLO")
    assert b"flags=S" in writer("CLIENT", "LIST", "TYPE", "replica")
    assert b"flags=M" in reader("CLIENT", "LIST", "TYPE", "master")
    assert reader("REPLICAOF", *primary.address) == "OK Already connected to specified master"
    assert reader("CONFIG", "GET", "replicaof") == [b"replicaof", b"127.0.0.1 %d" % primary.port]

    assert reader("CONFIG", "SET", "replica-announce-ip", "db2.test", "replica-announce-port", 7) == "OK"
    assert reader("CLIENT", "KILL", "TYPE", "master") == 1
    wait_until(lambda: fields(primary).get("slave0", "").startswith("ip=db2.test,port=7,state=online"))
    assert writer("CLIENT", "KILL", "TYPE", "replica") == 1
    wait_until(lambda: sync_counts(primary) == (1, 2))


def test_the_stream_has_effects_in_transactions_and_messages(primary):
    link, file = take_snapshot(primary)
    assert file.startswith(b"REDIS")
    script = "redis.call('SADD', 's', 'a'); redis.call('SPOP', 's')"
    primary.connect().pipeline([("GET", "k"), ("EVAL", script, 0), ("PUBLISH", "news", "x")])
    names = [link.read()[0].upper() for _ in range(6)]
    assert names.count(b"SELECT") == 1
    assert [name for name in names if name != b"SELECT"] == [b"MULTI", b"SADD", b"SREM", b"EXEC", b"PUBLISH"]


def test_a_listener_can_do_without_the_data(primary):
    primary.connect()("SET", "secret", 1)
    link, file = take_snapshot(primary, "rdb-filter-only", "")
    assert b"secret" not in file
    primary.connect()("SET", "k", 1)
    assert [link.read(), link.read()] == [[b"SELECT", b"0"], [b"SET", b"k", b"1"]]


def test_an_unused_backlog_is_freed(primary):
    primary.connect()("CONFIG", "SET", "repl-backlog-ttl", 1)
    link, _ = take_snapshot(primary)
    before = fields(primary)
    link.close()
    wait_until(lambda: fields(primary)["repl_backlog_active"] == "0")
    assert (
        before["repl_backlog_active"] == "1" and before["master_replid"] != fields(primary)["master_replid"]
    )


def test_messages_reach_the_subscribers_of_a_replica(primary, replica):
    listener = replica.connect()
    listener.pipeline([("SUBSCRIBE", "a"), ("SSUBSCRIBE", "b")])
    assert primary.connect().pipeline([("PUBLISH", "a", 1), ("SPUBLISH", "b", 2)]) == [0, 0]
    assert [listener.read(), listener.read()] == [[b"message", b"a", b"1"], [b"smessage", b"b", b"2"]]


def test_a_replica_refuses_writes_also_in_scripts(start_server, nowhere):
    client = start_server("--replicaof", *nowhere).connect()
    assert client("SET", "k", 1) == READ_ONLY
    assert client("EVAL", SET_IN_SCRIPT, 1, "k").code == "READONLY"
    assert client("EVAL", "#!lua\nreturn 1", 0) == READ_ONLY
    assert client("EVAL", "#!lua flags=no-writes\nreturn redis.call('EXISTS', 'k')", 0) == 0
    assert client("PUBLISH", "a", "b") == 0
    assert client("WAIT", 0, 0).text.startswith("ERR WAIT cannot be used with replica")
    assert client("PSYNC", "?", -1).code == "NOMASTERLINK"

    assert client("CONFIG", "SET", "replica-read-only", "no") == "OK"
    assert client("SET", "k", 5, "PX", 1) == "OK"
    wait_until(lambda: client("GET", "k") is None)
    assert client.pipeline([("INCR", "k"), ("DBSIZE",)]) == [1, 1]


def test_stale_data_can_be_withheld(start_server, nowhere):
    server = start_server("--replica-serve-stale-data", "no")
    client, queuer = server.connect(), server.connect()
    queuer.pipeline([("MULTI",), ("GET", "k")])
    assert client("REPLICAOF", *nowhere) == "OK"
    assert "MASTERDOWN" in queuer("EXEC").text
    assert client("GET", "k").code == "MASTERDOWN"
    assert client("EVAL", "return 1", 0).code == "MASTERDOWN"
    allowed = "#!lua flags=no-writes,allow-stale\nreturn redis.call(ARGV[1], 'k')"
    assert client("EVAL", allowed, 0, "ECHO") == b"k"
    assert "stale replica" in client("EVAL", allowed, 0, "GET").text
    assert client.info()["master_link_down_since_seconds"] == "-1"
    assert client.pipeline([("REPLICAOF", "NO", "ONE"), ("SET", "k", 1)]) == ["OK", "OK"]


def test_becoming_a_replica_ends_waits_and_transactions(primary, nowhere):
    popper, waiter, queuer = primary.connect(), primary.connect(), primary.connect()
    popper.send("BLPOP", "jobs", 0)
    waiter.send("WAIT", 1, 0)
    primary.wait_for_blocked(2)
    queuer.pipeline([("MULTI",), ("SET", "k", 1)])
    assert primary.connect()("REPLICAOF", *nowhere) == "OK"
    for blocked in popper, waiter:
        assert blocked.read().code == "UNBLOCKED" and blocked.hung_up()
    assert queuer("EXEC") == Error(f"EXECABORT Transaction discarded because of: {READ_ONLY.text}")


def test_config_rewrite_records_each_role(start_server, nowhere, tmp_path):
    file = tmp_path / "sherd.conf"
    file.touch()
    server = start_server(config_file=file)
    for target, role in (nowhere, "slave"), (("NO", "ONE"), "master"):
        steps = [("MULTI",), ("SLAVEOF", *target), ("CONFIG", "REWRITE"), ("EXEC",)]
        assert server.connect().pipeline(steps)[-1] == ["OK", "OK"]
        server.stop()
        server = start_server(config_file=file)
        assert fields(server)["role"] == role


def test_writes_need_enough_replicas(primary, replica):
    client = primary.connect()
    assert client.pipeline([("CONFIG", "SET", "min-replicas-to-write", 1), ("SET", "k", 1)]) == ["OK", "OK"]
    replica.stop()
    wait_until(lambda: client("SET", "k", 1) == NO_REPLICAS)
    assert client("EVAL", SET_IN_SCRIPT, 1, "k").code == "NOREPLICAS"
    assert client("GET", "k") == b"1"


def test_wait_counts_only_replicas_that_have_the_write(primary, start_server):
    replica, writer, idler = start_server(), primary.connect(), primary.connect()
    with Relay(primary) as relay:
        follow(replica, relay)
        assert idler.pipeline([("SET", "early", 1), ("WAIT", 1, 0)]) == ["OK", 1]
        relay.is_frozen = True
        assert writer.pipeline([("SET", "late", 1), ("WAIT", 1, 30)]) == ["OK", 0]
        assert writer.pipeline([("MULTI",), ("WAIT", 1, 0), ("EXEC",)])[-1] == [0]
        assert idler("WAIT", 1, 0) == 1
        writer.send("WAIT", 1, 0)
        primary.wait_for_blocked(1)
        relay.is_frozen = False
        assert writer.read() == 1
        assert replica.connect()("GET", "late") == b"1"


def test_waitaof_has_the_local_file_synced(start_server):
    client = start_server("--appendonly", "yes", "--appendfsync", "no").connect()
    assert client.pipeline([("SET", "k", 1), ("WAITAOF", 1, 0, 0), ("PING",)]) == ["OK", [1, 0], "PONG"]
    assert client("CONFIG", "SET", "appendonly", "no") == "OK"
    wait_until(lambda: client("WAITAOF", 0, 0, 0) == [0, 0])
    assert "appendonly is disabled" in client("WAITAOF", 1, 0, 0).text


def test_a_replica_restarts_with_the_data_of_a_full_sync(primary, start_server, tmp_path):
    client, replica = primary.connect(), start_server("--appendonly", "yes", directory=tmp_path)
    replica.connect()("SET", "old", 1)
    client("SET", "synced", 1)
    follow(replica, primary)
    assert client.pipeline([("SET", "streamed", 1), ("WAITAOF", 0, 1, 0)]) == ["OK", [0, 1]]
    replica.kill()
    restarted = start_server("--appendonly", "yes", directory=tmp_path)
    assert sorted(restarted.connect()("KEYS", "*")) == [b"streamed", b"synced"]


def test_waitaof_counts_replicas_with_the_write_on_disk(primary, replica, start_server):
    follow(start_server("--appendonly", "yes", "--appendfsync", "always"), primary)
    client = primary.connect()
    assert client.pipeline([("SET", "k", 1), ("WAIT", 2, 0), ("WAITAOF", 0, 1, 0)]) == ["OK", 2, [0, 1]]
    assert client("WAITAOF", 0, 2, 30) == [0, 1]


def test_what_is_due_is_hidden_but_only_the_primary_removes_it(start_server, stand_in):
    replica = start_server("--replicaof", *stand_in.address)
    link = stand_in.await_psync()[0]
    past = int(time.time() * 1000) - 1000
    commands = [
        ("SET", "count", 5, "PXAT", past),
        ("HSET", "h", "due", 1, "live", 2),
        ("HPEXPIREAT", "h", past, "FIELDS", 1, "due"),
    ]
    link.sendall(full_sync(take_snapshot(start_server())[1]) + b"".join(encode(*each) for each in commands))
    client = replica.connect()
    wait_until(lambda: client("HGETALL", "h") == [b"live", b"2"])
    assert client.pipeline([("GET", "count"), ("HGET", "h", "due"), ("KEYS", "*")]) == [None, None, [b"h"]]
    assert client("HRANDFIELD", "h", 5) == [b"live"]
    assert {client("RANDOMKEY") for _ in range(20)} == {b"h"}
    assert client("CONFIG", "SET", "maxmemory", 1, "maxmemory-policy", "allkeys-random") == "OK"
    time.sleep(0.25)
    assert client("DBSIZE") == 2

    commands = [("HPERSIST", "h", "FIELDS", 1, "due"), ("INCR", "count"), ("PERSIST", "count")]
    link.sendall(b"".join(encode(*each) for each in commands))
    wait_until(lambda: client("GET", "count") == b"6")
    assert client("HGET", "h", "due") == b"1"


def test_a_command_that_fails_is_logged_and_counted(start_server, stand_in, primary):
    replica = start_server("--replicaof", *stand_in.address)
    stream = encode("SET", "k", "text") + encode("LPUSH", "k", 1) + encode("JSON.SET", "j", "$", 1)
    link = stand_in.await_psync()[0]
    link.sendall(full_sync(take_snapshot(primary)[1]) + stream)
    wait_until(lambda: fields(replica, "stats")["unexpected_error_replies"] == "2")
    assert "WRONGTYPE" in replica.log() and "JSON.SET" in replica.log()


def test_a_link_that_breaks_inside_a_transaction_resumes_before_it(start_server, stand_in, primary):
    replica = start_server("--replicaof", *stand_in.address)
    whole, half = encode("SELECT", 2) + encode("INCR", "n"), encode("MULTI") + encode("INCR", "n")
    link = stand_in.await_psync()[0]
    link.sendall(full_sync(take_snapshot(primary)[1]) + whole + half)
    link.shutdown(socket.SHUT_WR)
    link, stream_id, next_byte = stand_in.await_psync()
    assert (stream_id, next_byte) == (b"a" * 40, 101 + len(whole))
    client = replica.connect()
    assert client.pipeline([("SELECT", 2), ("GET", "n")]) == ["OK", b"1"]
    link.sendall(b"+CONTINUE\r\n" + half + encode("EXEC"))
    wait_until(lambda: client("GET", "n") == b"2")


@pytest.mark.parametrize("fault", ["cut", "corrupt", "not a snapshot"])
def test_a_failed_full_sync_leaves_the_earlier_data(start_server, stand_in, primary, fault):
    primary.connect()("SET", "theirs", "x" * 10)
    answer = full_sync(take_snapshot(primary)[1])
    replica = start_server()
    client = replica.connect()
    client.pipeline([("SET", "ours", 1), ("REPLICAOF", *stand_in.address)])
    link = stand_in.await_psync()[0]
    damaged = {
        "cut": answer[:-12],
        "corrupt": answer.replace(b"theirs", b"theirz"),
        "not a snapshot": answer.replace(b"\r\n$", b"\r\n-"),
    }
    link.sendall(damaged[fault])
    with contextlib.suppress(OSError):  # The replica may have hung up already.
        link.shutdown(socket.SHUT_WR)
    wait_until(lambda: "Cannot sync" in replica.log())
    assert client("KEYS", "*") == [b"ours"]


def test_every_phase_times_out(start_server, primary):
    answer = full_sync(take_snapshot(primary)[1])

    servers = []
    with contextlib.ExitStack() as stack:
        # The primary falls silent in the handshake, in the snapshot and in the stream.
        for said in b"", answer[:-12], answer:
            stand_in = stack.enter_context(contextlib.closing(StandIn()))
            servers.append(start_server("--replicaof", *stand_in.address, "--repl-timeout", 1))
            link = stand_in.await_psync()[0] if said else stand_in.accept()
            link.sendall(said)
        # The replica never confirms a small snapshot, and never reads a large one.
        for value_bytes in 1, 20_000_000:
            servers.append(start_server("--repl-timeout", 1, "--rdbcompression", "no"))
            request = [("SETRANGE", "k", value_bytes, "x"), ("REPLCONF", "capa", "eof"), ("PSYNC", "?", -1)]
            servers[-1].connect().send_raw(b"".join(encode(*each) for each in request))
        wait_until(lambda: all("no progress for repl-timeout" in server.log() for server in servers))


def test_a_frozen_replica_is_dropped_at_its_limit(primary):
    client = primary.connect()
    assert client("CONFIG", "SET", "client-output-buffer-limit", "replica 2mb 0 0") == "OK"
    take_snapshot(primary)
    for _ in range(40):
        assert client("SET", "k", "x" * 1_000_000) == "OK"
    wait_until(lambda: fields(primary)["connected_slaves"] == "0")
    assert client.info("stats")["client_output_buffer_limit_disconnections"] == "1"
    wait_until(lambda: int(fields(primary)["repl_backlog_histlen"]) < 1_100_000)


def test_keys_that_change_ahead_of_a_stalled_snapshot_wait_on_disk(primary, start_server, tmp_path):
    client, link = primary.connect(), primary.connect()
    client("CONFIG", "SET", "rdbcompression", "no")
    keys = [f"key:{number}" for number in range(500)]
    client.pipeline([step for key in keys for step in (("SET", key, key), ("SETRANGE", key, 100_000, "x"))])
    link("REPLCONF", "capa", "eof", "rdb-only", 1)
    link.send("PSYNC", "?", -1)
    with link.socket.makefile("rb") as stream:
        header = next(line for line in stream if line.startswith(b"$EOF:"))
        client.pipeline([("SETRANGE", key, 0, "changed") for key in keys])
        assert int(client.info("memory")["mem_not_counted_for_evict"]) < 20_000_000
        file = bytearray()
        while not file.endswith(header[5:45]):
            file += stream.read1() or pytest.fail("the snapshot broke off")

    (tmp_path / "dump.rdb").write_bytes(file[:-40])
    loaded = start_server("--appendonly", "no", directory=tmp_path).connect()
    wait_until(lambda: loaded("DBSIZE") == len(keys))
    assert loaded.pipeline([("GETRANGE", key, 0, len(key) - 1) for key in keys]) == [
        key.encode() for key in keys
    ]


def test_a_replica_beyond_the_backlog_gets_a_full_sync(primary, start_server):
    replica, client = start_server(), primary.connect()
    client("CONFIG", "SET", "repl-backlog-size", "16kb")
    with Relay(primary) as relay:
        follow(replica, relay)
        relay.cut_after(1)
        client("SET", "k", "x" * 100_000)
        catch_up(replica, primary)
    assert sync_counts(primary) == (2, 0) and replica.connect()("STRLEN", "k") == 100_000


def test_readers_of_a_replica_never_see_half_a_change(primary, replica):
    keys = [f"k{number}" for number in range(8)]

    def write():
        client = primary.connect()
        for number in range(0, 1000, 2):
            mset = ("MSET", *(word for key in keys for word in (key, number)))
            client.pipeline([mset, ("MULTI",), *(("INCR", key) for key in keys), ("EXEC",)])

    def read():
        client, seen = replica.connect(), None
        while seen != {b"999"}:
            seen = set(client("MGET", *keys))
            assert len(seen) == 1

    run_together(write, read)


def test_the_link_logs_in(start_server):
    primary = start_server(*"--requirepass other --user mirror on >secret +psync +replconf".split())
    replica = start_server("--replicaof", *primary.address, "--masteruser", "mirror", "--masterauth", "wrong")
    wait_until(lambda: "WRONGPASS" in replica.log())
    assert replica.connect()("CONFIG", "SET", "masterauth", "secret") == "OK"
    wait_for_link(replica)


def test_the_link_uses_tls(start_server, tmp_path):
    authority, port = Authority(tmp_path), free_port()
    flags = authority.server_flags(authority.issue("server"))
    primary = start_server("--tls-port", port, *flags)
    client = primary.connect()
    client("SET", "before", "x" * 100_000)
    replica = start_server("--replicaof", "127.0.0.1", port, "--tls-replication", "yes", *flags)
    wait_for_link(replica)
    assert client.pipeline([("SET", "after", "y" * 100_000), ("WAIT", 1, 0)]) == ["OK", 1]
    assert replica.connect()("MGET", "before", "after") == [b"x" * 100_000, b"y" * 100_000]


def test_failover_swaps_roles_without_losing_a_write(primary, replica):
    def count_up():
        client, count = primary.connect(), 0
        while (reply := client("INCR", "n")) != READ_ONLY:
            count = reply
        return count

    def fail_over():
        client = primary.connect()
        wait_until(lambda: int(client("GET", "n") or 0) > 50)
        assert client("FAILOVER", "TO", "127.0.0.1", replica.port) == "OK"

    count = run_together(count_up, fail_over)[0]
    assert replica.connect()("INCR", "n") == count + 1
    catch_up(primary, replica)
    assert int(primary.connect()("GET", "n")) == count + 1 and sync_counts(replica) == (0, 1)


def test_failover_holds_writers_until_the_replica_has_taken_over(primary, replica):
    client, writer = primary.connect(), primary.connect()
    assert client.pipeline([("SET", "n", 1), ("WAIT", 1, 0)]) == ["OK", 1]
    replica.process.send_signal(signal.SIGSTOP)
    try:
        assert client("FAILOVER", "TO", "127.0.0.1", replica.port, "FORCE", "TIMEOUT", 1) == "OK"
        wait_until(lambda: client.info("replication")["master_failover_state"] == "failover-in-progress")
        writer.send("INCR", "n")
        primary.wait_for_blocked(1)
    finally:
        replica.process.send_signal(signal.SIGCONT)
    assert writer.read() == READ_ONLY
    assert replica.connect()("INCR", "n") == 2


def test_failover_can_time_out_or_be_aborted(primary, start_server):
    client, writer = primary.connect(), primary.connect()
    assert client("FAILOVER") == Error("ERR FAILOVER requires connected replicas.")
    with Relay(primary) as relay:
        follow(start_server(), relay)
        relay.is_frozen = True
        assert client.pipeline([("INCR", "n"), ("FAILOVER", "TIMEOUT", 20), ("INCR", "n")]) == [1, "OK", 2]
        assert client("FAILOVER") == "OK"
        writer.send("INCR", "n")
        primary.wait_for_blocked(1)
        assert client("REPLICAOF", "NO", "ONE") == Error("ERR REPLICAOF not allowed while failing over.")
        assert client("FAILOVER", "ABORT") == "OK" and writer.read() == 3


def test_a_shutdown_waits_for_a_lagging_replica(start_server):
    primary, replica = start_server(), start_server()
    with Relay(primary) as relay:
        follow(replica, relay)
        client = primary.connect()
        assert client("WAIT", 1, 0) == 1
        relay.is_frozen = True
        client("SET", "k", "x" * 20_000_000)
        primary.process.terminate()
        time.sleep(0.1)
        relay.is_frozen = False
        assert primary.wait() == 0
    assert replica.connect()("STRLEN", "k") == 20_000_000
