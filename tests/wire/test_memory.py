"""What MEMORY reports, and defragmentation."""

import random

import pytest
from harness import wait_until
from harness.files import NO_AOF, stalled_snapshot


def figure(client, name, section="memory"):
    return int(client.info(section)[name])


def test_the_reports_follow_the_data(client):
    before = figure(client, "used_memory")
    client("SETRANGE", "key", 999_999, "x")
    assert 1_000_000 < client("MEMORY", "USAGE", "key") < 1_300_000
    assert client("MEMORY", "USAGE", "missing") is None
    assert 900_000 < figure(client, "used_memory") - before < 1_400_000

    reply = client("MEMORY", "STATS")
    stats = dict(zip(reply[::2], reply[1::2]))
    assert stats[b"keys.count"] == 1 and b"db.0" in stats and b"db.1" not in stats
    assert stats[b"dataset.bytes"] + stats[b"overhead.total"] == stats[b"total.allocated"]
    assert client("MEMORY", "PURGE") == "OK"
    assert b"in chunks" in client("MEMORY", "MALLOC-STATS")


@pytest.mark.config("1-epoll")
@pytest.mark.parametrize("size", [3000, 300_000, 1 << 20])
def test_a_long_string_counts_for_little_more_than_its_length(client, size):
    client("SET", "key", b"x" * size)
    assert size < client("MEMORY", "USAGE", "key") < size + 128


@pytest.mark.config("1-epoll")
@pytest.mark.parametrize("size", [600_000, 3_000_000])
def test_the_memory_of_very_long_strings_goes_back_to_the_system(start_server, size):
    client = start_server(*NO_AOF).connect()
    if client.info("memory")["mem_allocator"] != "mimalloc":
        pytest.skip("a sanitizer keeps freed memory")
    empty, total = figure(client, "used_memory_rss"), 200_000_000
    keys = [f"key{number}" for number in range(total // size)]
    for key in keys:
        client("SETRANGE", key, size - 1, "x")
    client("DEL", *(key for number, key in enumerate(keys) if number % 10))
    wait_until(lambda: figure(client, "used_memory_rss") - empty < total / 4)
    assert client.pipeline([["GETRANGE", key, -2, -1] for key in keys[::10]]) == [b"\0x"] * len(keys[::10])


def test_the_doctor_warns_of_a_full_server_that_cannot_evict(client):
    assert b"noeviction" not in client("MEMORY", "DOCTOR")
    client("CONFIG", "SET", "maxmemory", 1)
    assert b"noeviction" in client("MEMORY", "DOCTOR")


def test_defragmentation_wins_memory_back_and_keeps_every_kind_of_value(start_server):
    client = start_server("--activedefrag", "no", "--active-defrag-ignore-bytes", "1").connect()
    names = [f"{i:050}".encode() for i in range(8000)]
    kept = names[::8]
    gone = [name for i, name in enumerate(names) if i % 8]
    long_values = {b"long%d" % i: b"%04d" % i * 1000 for i in range(2000)}

    client("MSET", *(word for name in names for word in (name, name)))
    client("SADD", "set", *names)
    client("ZADD", "zset", *(word for i, name in enumerate(names) for word in (i // 100, name)))
    client(
        "HSETEX", "hash", "EX", 1000, "FIELDS", len(names), *(word for name in names for word in (name, 1))
    )
    for number, (key, value) in enumerate(long_values.items()):
        client.send("SET", key, value)
        client.send("RPUSH", "list", names[number])
    for _ in range(2 * len(long_values)):
        client.read()
    for command in (["DEL"], ["SREM", "set"], ["ZREM", "zset"], ["HDEL", "hash"]):
        assert client(*command, *gone) == len(gone)
    client("DEL", *(key for i, key in enumerate(long_values) if i % 8))

    wasted = figure(client, "allocator_frag_bytes")
    client("CONFIG", "SET", "activedefrag", "yes")
    wait_until(lambda: figure(client, "allocator_frag_bytes") < wasted / 3)
    wait_until(lambda: not figure(client, "active_defrag_running"))
    assert figure(client, "active_defrag_hits", "stats") > len(kept)

    assert client("MGET", *kept) == kept
    assert client("MGET", *list(long_values)[::8]) == list(long_values.values())[::8]
    assert sorted(client("SMEMBERS", "set")) == kept
    assert client("ZRANGE", "zset", 0, -1) == kept
    assert client.pipeline([["ZRANK", "zset", name] for name in kept]) == list(range(len(kept)))
    assert client("LRANGE", "list", 0, -1) == names[: len(long_values)]
    assert set(client("HPEXPIRE", "hash", 1, "FIELDS", len(kept), *kept)) == {1}
    wait_until(lambda: not client("EXISTS", "hash"))


@pytest.mark.config("1-epoll")
def test_defragmentation_moves_many_small_collections_whole(start_server):
    client = start_server(*NO_AOF, "--activedefrag", "no").connect()
    limits = [word for kind in ("set", "zset", "hash") for word in (f"{kind}-max-listpack-entries", 0)]
    client("CONFIG", "SET", *limits)
    element = b"x" * 2000

    def fill(number):
        return [
            ["SADD", f"set{number}", "member"],
            ["ZADD", f"zset{number}", number, "member"],
            ["HSET", f"hash{number}", "field", number],
            ["RPUSH", f"list{number}", element],
            ["XADD", f"stream{number}", "1-1", "field", number],
            ["XGROUP", "CREATE", f"stream{number}", "group", 0],
        ]

    client.pipeline([command for number in range(3000) for command in fill(number)])
    kinds = ("set", "zset", "hash", "list", "stream")
    client("DEL", *(f"{kind}{number}" for number in range(3000) if number % 10 for kind in kinds))
    wasted = figure(client, "allocator_frag_bytes")
    client("CONFIG", "SET", "active-defrag-ignore-bytes", 1, "active-defrag-threshold-lower", 0)
    client("CONFIG", "SET", "activedefrag", "yes")
    wait_until(lambda: figure(client, "allocator_frag_bytes") < wasted / 3)
    wait_until(lambda: not figure(client, "active_defrag_running"))

    for number in range(0, 3000, 10):
        text, stream = b"%d" % number, f"stream{number}"
        assert client("SMEMBERS", f"set{number}") == [b"member"]
        assert client("ZSCORE", f"zset{number}", "member") == text
        assert client("HGET", f"hash{number}", "field") == text
        assert client("LPOP", f"list{number}") == element
        usage = client("MEMORY", "USAGE", stream)
        [[_, entries]] = client("XREADGROUP", "GROUP", "group", "reader", "STREAMS", stream, ">")
        assert entries == [[b"1-1", [b"field", text]]]
        assert client("MEMORY", "USAGE", stream) > usage


@pytest.mark.config("1-epoll")
def test_defragmentation_moves_bloom_filters(start_server):
    client = start_server(*NO_AOF, "--activedefrag", "no").connect()
    keys = [f"filter{number}" for number in range(400)]
    client.pipeline([["BF.INSERT", key, "CAPACITY", 40_000, "ITEMS", key] for key in keys])
    client("DEL", *(key for number, key in enumerate(keys) if number % 8))
    moves = figure(client, "active_defrag_hits", "stats")
    # A sanitizer's build has no chunks: only vacated records start a pass there, and it moves every block.
    client("CONFIG", "SET", "active-defrag-ignore-bytes", 1, "active-defrag-threshold-lower", 0)
    client("CONFIG", "SET", "activedefrag", "yes")
    wait_until(lambda: figure(client, "allocator_frag_bytes") < 5_000_000)
    wait_until(lambda: figure(client, "active_defrag_hits", "stats") > moves)
    assert client.pipeline([["BF.MEXISTS", key, key, "other"] for key in keys[::8]]) == [[1, 0]] * 50


@pytest.mark.config("4-io_uring")
def test_defragmentation_goes_on_during_a_snapshot_and_loses_it_no_key(start_server, tmp_path):
    flags = ["--activedefrag", "no", "--rdbcompression", "no", "--enable-debug-command", "yes"]
    server = start_server(*NO_AOF, *flags)
    client = server.connect()
    client("DEBUG", "POPULATE", 40_000, "key", 1000)
    keys = [f"key:{number}" for number in range(40_000)]
    random.Random(1).shuffle(keys)
    kept = keys[:24_000]
    client("DEL", *keys[24_000:])

    with stalled_snapshot(server, tmp_path):
        wasted = figure(client, "allocator_frag_bytes")
        client("CONFIG", "SET", "activedefrag", "yes", "active-defrag-cycle-max", 99)
        wait_until(lambda: figure(client, "allocator_frag_bytes") < wasted / 2)
    loaded = start_server(*NO_AOF, directory=tmp_path).connect()
    assert loaded("DBSIZE") == loaded("EXISTS", *kept) == len(kept)
    assert loaded("MGET", *kept[::50]) == client("MGET", *kept[::50])


@pytest.mark.config("1-epoll")
def test_values_that_a_snapshot_has_compressed_wait_in_little_memory(start_server, tmp_path):
    server = start_server(*NO_AOF)
    client = server.connect()
    client("SET", "key", random.Random(1).randbytes(15_000) + bytes(285_000))
    client.pipeline([["COPY", "key", number] for number in range(1200)])
    with stalled_snapshot(server, tmp_path):
        assert figure(client, "mem_not_counted_for_evict") < 20_000_000
