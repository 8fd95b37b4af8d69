"""Streams: blocking reads, ids and claims that depend on the clock, and the boundaries of blocks."""

import random
import time

import pytest

from harness import NULL_ARRAY, Error, Map, run_together, wait_until

TOP = 2**64 - 1
ITEM = [b"item", b"pen"]


def add(client, key, entry_id):
    return client("XADD", key, entry_id, *ITEM)


def info(client, key):
    reply = client("XINFO", "STREAM", key)
    return dict(zip(reply[::2], reply[1::2]))


def block(server, *words, already=0, protocol=2):
    reader = server.connect(protocol=protocol)
    reader.send(*words)
    server.wait_for_blocked(already + 1)
    return reader


def block_in_group(server, consumer, *options, group="g", already=0):
    words = ["XREADGROUP", "GROUP", group, consumer, "BLOCK", 0, *options, "STREAMS", "s", ">"]
    return block(server, *words, already=already)


def test_generated_ids_follow_the_clock_and_always_grow(client):
    before = int(time.time() * 1000)
    ids = [tuple(map(int, text.split(b"-"))) for text in client.pipeline([["XADD", "s", "*", *ITEM]] * 300)]
    assert ids == sorted(set(ids))
    assert before <= ids[0][0] and ids[-1][0] <= time.time() * 1000


def test_ids_carry_into_the_next_millisecond_and_then_run_out(client):
    add(client, "s", f"{TOP - 1}-{TOP}")
    assert add(client, "s", f"{TOP - 1}-*").code == "ERR"
    assert add(client, "s", "*") == f"{TOP}-0".encode()
    last = add(client, "s", f"{TOP}-{TOP}")
    assert "exhausted" in add(client, "s", "*").text
    assert client("XREVRANGE", "s", "+", "-", "COUNT", 1) == [[last, ITEM]]
    assert client("XREAD", "STREAMS", "s", last) == NULL_ARRAY


def test_ids_of_trimmed_entries_can_be_used_again_after_xsetid(client):
    for ms in (5, 6, 7):
        add(client, "s", ms)
    assert client("XTRIM", "s", "MAXLEN", 1) == 2
    assert client("XDEL", "s", 7) == 1
    for ms in (8, 9):
        add(client, "s", ms)
    assert client("XDEL", "s", 9) == 1
    assert client("XSETID", "s", 9, "MAXDELETEDID", 1) == "OK"
    assert client("XSETID", "s", 8) == "OK"
    assert add(client, "s", "8-1") == b"8-1"
    assert client("XRANGE", "s", "8-1", "+") == [[b"8-1", ITEM]]


def test_one_entry_wakes_every_reader_that_wants_it(server, client):
    add(client, "s", 1)
    later = block(server, "XREAD", "BLOCK", 0, "STREAMS", "s", 5)
    several = block(server, "XREAD", "BLOCK", 0, "STREAMS", "a", "s", "b", "$", "$", "$", already=1)
    newest = block(server, "XREAD", "BLOCK", 0, "STREAMS", "s", "$", already=2, protocol=3)
    add(client, "s", 2)
    assert several.read() == [[b"s", [[b"2-0", ITEM]]]]
    assert newest.read() == Map([(b"s", [[b"2-0", ITEM]])])
    add(client, "s", 6)
    assert later.read() == [[b"s", [[b"6-0", ITEM]]]]


def test_a_read_times_out_and_never_blocks_in_a_transaction(client):
    assert client("XREAD", "BLOCK", 5, "STREAMS", "s", "$") == NULL_ARRAY
    assert client.pipeline([["MULTI"], ["XREAD", "BLOCK", 0, "STREAMS", "s", "$"], ["EXEC"]])[-1] == [
        NULL_ARRAY
    ]


def test_a_group_serves_its_oldest_waiter_and_other_groups_too(server, client):
    for group in "gh":
        client("XGROUP", "CREATE", "s", group, "$", "MKSTREAM")
    first = block_in_group(server, "first")
    second = block_in_group(server, "second", already=1)
    other = block_in_group(server, "other", group="h", already=2)
    add(client, "s", 1)
    add(client, "s", 2)
    assert first.read() == other.read() == [[b"s", [[b"1-0", ITEM]]]]
    assert second.read() == [[b"s", [[b"2-0", ITEM]]]]
    assert client("XPENDING", "s", "g")[3] == [[b"first", b"1"], [b"second", b"1"]]


@pytest.mark.parametrize(
    "command, code",
    [
        (["DEL", "s"], "NOGROUP"),
        (["FLUSHALL"], "NOGROUP"),
        (["RENAME", "s", "t"], "NOGROUP"),
        (["XGROUP", "DESTROY", "s", "g"], "NOGROUP"),
        (["SET", "s", "text"], "WRONGTYPE"),
    ],
)
def test_losing_the_group_ends_its_readers_but_not_plain_ones(server, client, command, code):
    client("XGROUP", "CREATE", "s", "g", "$", "MKSTREAM")
    in_group = block_in_group(server, "c")
    plain = block(server, "XREAD", "BLOCK", 0, "STREAMS", "s", "$", already=1)
    assert not isinstance(client(*command), Error)
    assert in_group.read().code == code
    client("DEL", "s")
    add(client, "s", 3)
    assert plain.read() == [[b"s", [[b"3-0", ITEM]]]]


def test_moving_a_group_back_leaves_its_readers_waiting_for_the_next_entry(server, client):
    add(client, "s", 1)
    client("XGROUP", "CREATE", "s", "g", "$")
    reader = block_in_group(server, "c")
    client("XGROUP", "SETID", "s", "g", 0)
    add(client, "s", 2)
    assert reader.read() == [[b"s", [[b"1-0", ITEM], [b"2-0", ITEM]]]]


def deliver_one(client):
    add(client, "s", 1)
    client("XGROUP", "CREATE", "s", "g", 0)
    client("XREADGROUP", "GROUP", "g", "first", "STREAMS", "s", ">")


def test_a_waiting_claim_gets_an_entry_once_it_has_been_idle(client):
    deliver_one(client)
    [[_, [[entry_id, _, idle_ms, deliveries]]]] = client(
        "XREADGROUP", "GROUP", "g", "second", "BLOCK", 0, "CLAIM", 40, "STREAMS", "s", ">"
    )
    assert (entry_id, deliveries) == (b"1-0", 1) and idle_ms >= 40


def test_a_waiting_claim_gets_a_released_entry(server, client):
    deliver_one(client)
    reader = block_in_group(server, "second", "CLAIM", 3_600_000)
    assert (
        client("XNACK", "s", "g", "FAIL", "IDS", 2**31, 1).text == "ERR numids must be a positive integer"
    )
    assert client("XNACK", "s", "g", "FAIL", "IDS", 1, 1) == 1
    assert reader.read()[0][1][0][0] == b"1-0"


def test_an_idempotent_id_is_forgotten_after_its_time(client):
    old = add(client, "s", 1)
    again = ["XADD", "s", "IDMP", "producer", "token", "*", *ITEM]
    assert client.pipeline([["XIDMPRECORD", "s", "producer", "token", old], again]) == ["OK", old]
    wait_until(lambda: info(client, "s")[b"pids-tracked"] == 0)
    assert client(*again) != old


def test_defragmentation_wins_memory_back_from_streams_and_keeps_all_their_parts(start_server):
    client = start_server("--activedefrag", "no", "--active-defrag-ignore-bytes", "1").connect()
    keys = [f"s{number}" for number in range(8)]
    client.pipeline([["XGROUP", "CREATE", key, "g", 0, "MKSTREAM"] for key in keys])
    for turn in range(30):
        tokens = [f"token {turn} {number}" for number in range(40)]
        commands = [["XADD", key, "IDMP", turn, text, "*", "f", text * 70] for text in tokens for key in keys]
        commands += [
            ["XREADGROUP", "GROUP", "g", turn, "CLAIM", 10**9, "STREAMS", key, ">"] for key in keys
        ]
        last_id = client.pipeline(commands)[(len(tokens) - 1) * len(keys)]
    before = client("XINFO", "STREAM", "s0", "FULL", "COUNT", 0)
    # In a build with a sanitizer, only vacated records count as waste and start a pass.
    fillers = [f"filler:{number}" for number in range(4000)]
    client.pipeline([["SET", filler, "x" * 60] for filler in fillers])
    client("DEL", *keys[1:], *fillers[::2])
    wait_until(lambda: int(client.info("memory")["lazyfree_pending_objects"]) == 0)

    def wasted():
        return int(client.info("memory")["allocator_frag_bytes"])

    wasted_before = wasted()
    client("CONFIG", "SET", "activedefrag", "yes", "active-defrag-threshold-lower", 0)
    wait_until(lambda: int(client.info("stats")["active_defrag_hits"]) > 0)
    wait_until(lambda: client.info("memory")["active_defrag_running"] == "0")
    # A build with a sanitizer moves every block, but has no chunks to return.
    if client.info("memory")["mem_allocator"] != "libc":
        wait_until(lambda: wasted() < wasted_before / 2)
    assert client("XINFO", "STREAM", "s0", "FULL", "COUNT", 0) == before
    assert client("XREVRANGE", "s0", "+", "-") == client("XRANGE", "s0", "-", "+")[::-1]
    assert client("XADD", "s0", "IDMP", turn, tokens[-1], "*", *ITEM) == last_id
    [[_, claimed]] = client("XREADGROUP", "GROUP", "g", turn, "CLAIM", 0, "STREAMS", "s0", ">")
    assert len(claimed) == 30 * len(tokens)


@pytest.mark.engine
def test_racing_consumers_get_every_entry_exactly_once(server, client):
    keys, per_key, seen = ["a", "b", "c"], 60, []
    for key in keys:
        client("XGROUP", "CREATE", key, "g", "$", "MKSTREAM")

    def produce():
        for ms in range(1, per_key + 1):
            client.pipeline([["XADD", key, ms, *ITEM] for key in keys])

    def consume():
        reader = server.connect()
        while len(seen) < len(keys) * per_key:
            reply = reader("XREADGROUP", "GROUP", "g", id(reader), "BLOCK", 2, "STREAMS", *keys, *">>>")
            for key, entries in [] if reply == NULL_ARRAY else reply:
                assert reader("XACK", key, "g", *(entry[0] for entry in entries)) == len(entries)
                seen.extend([(key, entry[0]) for entry in entries])

    run_together(produce, consume, consume, consume)
    assert len(set(seen)) == len(seen) == len(keys) * per_key


@pytest.mark.parametrize("entries, size", [(100, 4096), (0, 9000), (300, 0)])
def test_blocks_end_where_those_of_redis_do(client, redis, entries, size):
    choose = random.Random(entries)
    values = ["", "7", "-5000", "70000", str(2**40), "x" * 63, "x" * 64, "x" * 126]
    commands = [["CONFIG", "SET", "stream-node-max-entries", entries, "stream-node-max-bytes", size]]
    ms = 1
    for _ in range(1500):
        ms += choose.choice([1, 1, 200, 10**5])
        value = "x" * 4100 if choose.random() < 0.003 else choose.choice(values)
        entry_id = f"{ms}-{choose.choice([0, 5, TOP])}"
        commands.append(["XADD", "s", entry_id, choose.choice("aaab"), value])
        if choose.random() < 0.1:
            commands.append(["XDEL", "s", entry_id])
    commands += [["XTRIM", "s", "MAXLEN", "~", length] for length in range(1400, -1, -10)]
    assert client.pipeline(commands) == redis.connect().pipeline(commands)
