"""memory-ceiling: what gives way before the system would kill the server."""

import contextlib
import random
import socket

import pytest

from harness import Error, encode, wait_until
from harness.files import NO_AOF, wait_for_files
from harness.replication import StandIn, catch_up, fields, follow, full_sync, take_snapshot, wait_for_link

MEGABYTE = 1 << 20
VALUE = random.Random(1).randbytes(100_000)
DROPPED = "Dropping the earlier data"


def used(client):
    return int(client.info("memory")["used_memory"])


def set_ceiling(client, room):
    assert client("CONFIG", "SET", "memory-ceiling", used(client) + room) == "OK"


def fill(client, prefix, count):
    for number in range(count):
        assert client("SET", f"{prefix}{number}", VALUE) == "OK"


def test_a_client_that_never_reads_is_closed_and_the_others_stay(start_server):
    server = start_server(*NO_AOF)
    client, hoarder, modest = server.connect(), server.connect(), server.connect()
    client("RPUSH", "list", *[VALUE[:100]] * 1000)
    set_ceiling(client, 20 * MEGABYTE)
    modest.send_raw(b"*2\r\n$4\r\nECHO\r\n$100000\r\n" + VALUE)
    for _ in range(100):
        with contextlib.suppress(OSError):
            hoarder.send_raw(encode("LRANGE", "list", 0, -1) * 10)
    wait_until(lambda: client.info("stats")["evicted_clients"] == "1")
    assert "the server passed memory-ceiling" in server.log()
    modest.send_raw(b"\r\n")
    assert modest.read() == VALUE


def test_one_pipeline_cannot_pile_up_replies_past_the_ceiling(start_server):
    client, items = start_server(*NO_AOF).connect(), [VALUE[:1000]] * 500
    client("RPUSH", "list", *items)
    client("CLIENT", "NO-EVICT", "ON")
    set_ceiling(client, 20 * MEGABYTE)
    replies = client.pipeline(
        [["MULTI"], *[["LRANGE", "list", 0, -1]] * 200, ["LPOP", "list", 500], ["EXEC"]]
    )[-1]
    refusal = Error("OOM the replies to this pipeline would pass 'memory-ceiling'")
    assert 10 < replies.count(items) < 45 and replies.count(items) + replies.count(refusal) == 201
    assert replies[0] == replies[-1] == items


def test_data_past_the_ceiling_harms_no_ordinary_client(start_server):
    client = start_server(*NO_AOF).connect()
    set_ceiling(client, 20 * MEGABYTE)
    fill(client, "key", 400)
    client("CLIENT", "NO-EVICT", "ON")
    keys = [f"key{number}" for number in range(100)]
    assert client.pipeline([["MGET", *keys], *(["GET", key] for key in keys)]) == [
        [VALUE] * 100,
        *[VALUE] * 100,
    ]
    assert client.info("stats")["evicted_clients"] == "0"


NO_ROOM = Error("OOM command not allowed when it would take used memory past 'memory-ceiling'.")


@pytest.fixture
def crowded(start_server):
    """A client of a server with 5 MB of room, and values of 10 MB."""
    client = start_server(*NO_AOF).connect()
    client("SETRANGE", "{a}long", 10 * MEGABYTE, "x")
    client("COPY", "{a}long", "{a}shared")
    client("SETRANGE", "{a}own", 10 * MEGABYTE, "x")
    client("RPUSH", "{a}list", *[VALUE] * 100)
    client("SADD", "{a}set", VALUE)
    client("BF.RESERVE", "{a}filter", 1e-9, 100, "EXPANSION", 32768)
    wait_until(lambda: used(client) < 40 * MEGABYTE)
    client("CLIENT", "NO-EVICT", "ON")
    set_ceiling(client, 2 * MEGABYTE)
    return client


def test_a_short_request_cannot_take_more_than_the_room_left(crowded):
    sizes = [["DBSIZE"], ["STRLEN", "{a}own"], ["BITCOUNT", "{a}shared"]]
    before = crowded.pipeline(sizes)
    for command in [
        ["SETBIT", "{a}new", 2**32 - 1, 1],
        ["SETRANGE", "{a}new", 20 * MEGABYTE, "x"],
        ["BITFIELD", "{a}new", "SET", "u8", f"#{20 * MEGABYTE}", 1],
        ["SETRANGE", "{a}own", 11 * MEGABYTE, "x"],
        ["APPEND", "{a}shared", "x"],
        ["SETBIT", "{a}shared", 0, 1],
        ["BITOP", "NOT", "{a}new", "{a}long"],
        ["COPY", "{a}list", "{a}new"],
        ["SRANDMEMBER", "{a}set", -4000],
    ]:
        assert crowded(*command) == NO_ROOM, command
    assert "memory-ceiling" in crowded("BF.RESERVE", "{a}new", 0.01, 100_000_000).text
    assert "memory-ceiling" in crowded("BF.MADD", "{a}filter", *range(200))[-1].text
    assert crowded.pipeline(sizes) == before


def test_what_fits_or_needs_no_copy_is_not_refused(crowded):
    assert crowded("SETBIT", "{a}new", 8 * 2 * MEGABYTE, 1) == 0
    set_ceiling(crowded, -20 * MEGABYTE)
    assert crowded("SETBIT", "{a}own", 0, 1) == 0
    assert crowded("COPY", "{a}long", "{a}third") == 1
    assert crowded("SETRANGE", "{a}short", 100_000, "x") == 100_001
    assert crowded("EVAL", "redis.call('SET', 'a', 1) return redis.call('INCR', 'a')", 0) == 2
    crowded("CONFIG", "SET", "maxmemory", "1gb")
    assert crowded("SETBIT", "{a}shared", 0, 1) == 0


def test_a_script_that_keeps_storing_is_stopped_and_its_writes_stay(start_server, tmp_path):
    server = start_server(directory=tmp_path)
    client = server.connect()
    client("CLIENT", "NO-EVICT", "ON")
    set_ceiling(client, 20 * MEGABYTE)
    script = "for n = 1, 4000 do redis.call('SET', n, ARGV[1]) end"
    assert client("EVAL", script, 0, VALUE).text.startswith(NO_ROOM.text)
    stored = client("DBSIZE")
    assert 20 < stored < 250
    server.kill()
    assert start_server(directory=tmp_path).connect()("DBSIZE") == stored


def test_a_replica_applies_what_would_pass_its_own_ceiling(start_server):
    primary, replica = start_server(*NO_AOF), start_server(*NO_AOF)
    follow(replica, primary)
    set_ceiling(replica.connect(), 2 * MEGABYTE)
    primary.connect().pipeline([["SETRANGE", "long", 20 * MEGABYTE, "x"], ["BF.RESERVE", "f", 0.01, 10**7]])
    catch_up(replica, primary)
    assert replica.connect()("EXISTS", "long", "f") == 2


def test_a_frozen_replica_is_dropped_before_its_own_limit(start_server):
    primary = start_server(*NO_AOF, "--shutdown-timeout", 0)
    client = primary.connect()
    link, _ = take_snapshot(primary)
    set_ceiling(client, 10 * MEGABYTE)
    for _ in range(400):
        assert client("SET", "key", VALUE) == "OK"
    wait_until(lambda: fields(primary)["connected_slaves"] == "0")
    assert client.info("stats")["evicted_clients"] == "1"
    link.close()


@pytest.fixture
def primary(start_server):
    server = start_server(*NO_AOF, "--shutdown-timeout", 0)
    fill(server.connect(), "theirs", 200)
    return server


@pytest.fixture
def start_replica(start_server, tmp_path):
    """It has 20 MB of its own, and so much room beside that."""

    def start(room, *flags):
        server = start_server("--shutdown-timeout", 0, *flags, directory=tmp_path)
        client = server.connect()
        fill(client, "ours", 200)
        set_ceiling(client, room)
        return server, client

    return start


@pytest.mark.parametrize("room, drops", [(8 * MEGABYTE, True), (60 * MEGABYTE, False)])
def test_a_full_sync_drops_the_earlier_data_only_if_both_do_not_fit(
    start_server, primary, start_replica, tmp_path, room, drops
):
    replica, client = start_replica(room, "--maxmemory", "1gb")
    client("REPLICAOF", *primary.address)
    wait_for_link(replica)
    primary.connect()("SET", "later", 1)
    catch_up(replica, primary)
    assert (DROPPED in replica.log()) == drops
    expected = [201, [VALUE, b"1", None]]
    check = [["DBSIZE"], ["MGET", "theirs199", "later", "ours0"]]
    assert client.pipeline(check) == expected

    wait_until(lambda: wait_for_files(client)["aof_rewrites"] != "0")
    replica.kill()
    assert start_server(directory=tmp_path).connect().pipeline(check) == expected


def test_readers_get_whole_data_or_loading_while_room_is_made(primary, start_replica):
    replica, client = start_replica(4 * MEGABYTE)
    readers = [replica.connect() for _ in range(8)]
    for reader in readers:
        assert reader.pipeline([["MULTI"], ["DBSIZE"]]) == ["OK", "QUEUED"]
    client("REPLICAOF", *primary.address)

    def has_new_data():
        reply = client("EXISTS", "ours0", "theirs0", "theirs199")
        if reply not in (1, 2):
            assert reply.code == "LOADING"
            result = readers.pop()("EXEC") if readers else [200]
            assert result == [200] or "LOADING" in result.text
        return reply == 2

    for _ in range(1_000_000):
        if has_new_data():
            break
    assert has_new_data() and DROPPED in replica.log()


@pytest.mark.parametrize("fault, keys", [("cut", 200), ("corrupt", 0)])
def test_the_earlier_data_goes_only_when_the_snapshot_has_arrived(primary, start_replica, fault, keys):
    answer = full_sync(take_snapshot(primary)[1])
    replica, client = start_replica(4 * MEGABYTE)
    with contextlib.closing(StandIn()) as stand_in:
        client("REPLICAOF", *stand_in.address)
        link = stand_in.await_psync()[0]
        link.sendall(answer[:-12] if fault == "cut" else answer.replace(b"theirs199", b"theirz199"))
        link.shutdown(socket.SHUT_WR)
        wait_until(lambda: "Cannot sync" in replica.log())
        assert client("DBSIZE") == keys
        # Without its data, it must not offer to continue a stream.
        assert keys or stand_in.await_psync()[1] == b"?"
