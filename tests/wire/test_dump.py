"""DUMP and RESTORE: exchange with real servers, the forms that only old ones write, and hostile payloads."""

import math
import random
import struct

import pytest

from harness import Error, rdb
from harness.rdb import FAR_MS, length, listpack, payload, string, ziplist

BAD_DATA = Error("ERR Bad data format")
pytestmark = pytest.mark.config("4-io_uring")


def copy_all(source, target):
    for key in source("KEYS", "*"):
        deadline = max(source("PEXPIRETIME", key), 0)
        assert target("RESTORE", key, deadline, source("DUMP", key), "ABSTTL") == "OK", key


def test_payloads_of_other_servers_are_restored(client, start_peer):
    peer = start_peer().connect()
    rdb.fill(peer)
    copy_all(peer, client)
    rdb.assert_same_contents(rdb.contents(client), rdb.contents(peer))


@pytest.mark.parametrize("compression", ["yes", "no"])
def test_redis_restores_our_payloads(client, start_redis, compression):
    peer = start_redis("--sanitize-dump-payload", "yes").connect()
    assert client("CONFIG", "SET", "rdbcompression", compression) == "OK"
    rdb.fill(client)
    assert (len(client("DUMP", "list:long")) < 10_000) == (compression == "yes")
    copy_all(client, peer)
    assert rdb.contents(peer) == rdb.contents(client)
    # Redis reads the items' trailers only when it walks backwards.
    assert peer("XREVRANGE", "stream", "+", "-") == client("XREVRANGE", "stream", "+", "-")


def test_claim_order_and_idempotency_survive_a_trip_through_redis(client, redis):
    peer = redis.connect()
    rdb.fill(client)
    copy_all(client, peer)
    first_id = client("XRANGE", "stream:once", "(1-1", "+")[0][0]
    client("FLUSHALL")
    copy_all(peer, client)
    for each in (peer, client):
        assert each("XADD", "stream:once", "IDMP", "p0", 0, "*", "a", "b") == first_id
        claimed = each(
            "XREADGROUP", "GROUP", "busy", "c", "COUNT", 3, "CLAIM", 10**9, "STREAMS", "stream", ">"
        )
        assert [entry[0] for entry in claimed[0][1]] == [b"5-995", b"2-998", b"3-998"]


def test_a_bloom_filter_is_restored_here_and_refused_by_redis(client, redis):
    items = list(range(500))
    client("BF.RESERVE", "filter", 1e-9, 100, "EXPANSION", 200)
    client("BF.MADD", "filter", *items)
    dumped = client("DUMP", "filter")
    assert client("RESTORE", "copy", 0, dumped) == "OK"
    assert client("BF.INFO", "copy") == client("BF.INFO", "filter")
    assert client("BF.MEXISTS", "copy", *items, "absent") == [1] * len(items) + [0]
    assert redis.connect()("RESTORE", "copy", 0, dumped) == BAD_DATA


def whole_id(ms, seq=0):
    return struct.pack(">QQ", ms, seq)


def node(*entries):
    """Each entry is its flags and its id's milliseconds."""
    items = [item for flags, ms in entries for item in (flags, ms, 0, b"v", 4)]
    live = sum(flags == 2 for flags, _ in entries)
    return string(whole_id(0)) + listpack(live, len(entries) - live, 1, b"f", 0, *items)


def old_stream(nodes, count, last_ms, groups=b"\0"):
    return b"\x0f" + length(len(nodes)) + b"".join(nodes) + bytes([count, last_ms, 0]) + groups


def one_group(pending, *consumers):
    """Pending entries are milliseconds, and each consumer is a name and its own."""
    time = struct.pack("<q", 1000)
    parts = [b"\1", string(b"g"), b"\1\0", length(len(pending))]
    parts += [whole_id(ms) + time + b"\2" for ms in pending] + [length(len(consumers))]
    parts += [
        string(name) + time + length(len(held)) + b"".join(map(whole_id, held)) for name, held in consumers
    ]
    return b"".join(parts)


ZIPLIST_ITEMS = [b"\1a", b"\x40\1b", b"\x80\0\0\0\1c", b"\xf1", b"\xfd", b"\xfe\x80", b"\xc0\0\x80"]
ZIPLIST_ITEMS += [b"\xf0\0\0\x80", b"\xd0\0\0\0\x80", b"\xe0" + bytes(7) + b"\x80"]
OLD_FORMS = {
    "list as a ziplist": b"\x0a" + ziplist(*ZIPLIST_ITEMS),
    "list of ziplists, one empty": b"\x0e\3" + ziplist(b"\1a") + ziplist() + ziplist(b"\xf2"),
    "list with a plain node": b"\x12\2\1" + string(b"plain") + b"\2" + listpack(b"a", 1),
    "hash as a zipmap": b"\x09" + string(b"\2\1a\1\2x..\1b\0\0\xff"),
    "hash as a ziplist": b"\x0d" + ziplist(*ZIPLIST_ITEMS),
    "zset as a ziplist": b"\x0c" + ziplist(b"\1a", b"\x04-inf", b"\1b", b"\x031.5", b"\1c", b"\xf5"),
    "zset with scores as text": b"\x03\3\1a\xfe\1b\xff\1c\x030.1",
    "early timed hash": b"\x16\2" + length(FAR_MS) + b"\1a\1x\0\1b\1y",
    "early timed listpack": b"\x17" + listpack(b"a", b"x", 0),
    "first stream form": old_stream([node((2, 1), (3, 2), (2, 3))], 2, 5, one_group([1], (b"c", [1]))),
}


@pytest.mark.parametrize("form", OLD_FORMS)
def test_old_forms_read_as_in_redis(client, redis, form):
    peer = redis.connect()
    for each in (peer, client):
        assert each("RESTORE", "key", 0, payload(OLD_FORMS[form])) == "OK"
    assert rdb.contents(client) == rdb.contents(peer)


def test_deleted_stream_entries_may_be_out_of_order(client):
    nodes = [node((2, 1), (3, 9), (2, 2), (3, 8)), node((3, 1), (2, 3), (3, 7))]
    assert client("RESTORE", "key", 0, payload(old_stream(nodes, 3, 3))) == "OK"
    assert client("XADD", "key", "4-0", "f", "v") == b"4-0"
    assert [entry[0] for entry in client("XREVRANGE", "key", "+", "-")] == [b"4-0", b"3-0", b"2-0", b"1-0"]
    assert client("XRANGE", "key", 3, 3) == [[b"3-0", [b"f", b"v"]]]


HUGE = length(2**40)
ONE = struct.pack("<d", 1)
INVALID = {
    "no value": b"",
    "unknown type": b"\x40\1a",
    "empty list": b"\x01\0",
    "empty set": b"\x14" + listpack(),
    "empty hash": b"\x04\0",
    "empty zset": b"\x05\0",
    "huge string": b"\x00" + HUGE,
    "huge LZF string": b"\x00\xc3\2" + length(2**31) + b"\0z",
    **{f"huge count in type {kind}": bytes([kind]) + HUGE + b"\1a" for kind in (1, 2, 3, 4, 5, 14, 18, 27)},
    "repeated member": b"\x02\2\1a\1a",
    "repeated member, spelt in two ways": b"\x14" + listpack(b"1", 1),
    "repeated field": b"\x10" + listpack(b"a", 1, b"a", 2),
    "repeated zset member": b"\x05\2\1a" + ONE + b"\1a" + bytes(8),
    "field without a value": b"\x10" + listpack(b"a", 1, b"b"),
    "negative field deadline": b"\x17" + listpack(b"a", b"x", b"-5"),
    "unsorted intset": b"\x0b" + string(struct.pack("<IIhh", 2, 2, 5, 4)),
    "NaN score": b"\x05\1\1a" + struct.pack("<d", math.nan),
    "NaN score as text": b"\x11" + listpack(b"a", b"nan"),
    "unordered stream ids": old_stream([node((2, 2), (2, 1))], 2, 5),
    "overlapping stream nodes": old_stream([node((2, 2)), node((2, 2))], 2, 5),
    "wrong stream length": old_stream([node((2, 1))], 2, 5),
    "entry beyond the last id": old_stream([node((2, 6))], 1, 5),
    "pending entry twice": old_stream([], 0, 5, one_group([1, 1], (b"c", [1]))),
    "pending entry without an owner": old_stream([], 0, 5, one_group([1], (b"c", []))),
    "pending entry with two owners": old_stream([], 0, 5, one_group([1], (b"c", [1]), (b"d", [1]))),
    "owned entry that is not pending": old_stream([], 0, 5, one_group([], (b"c", [1]))),
    "consumer twice": old_stream([], 0, 5, one_group([], (b"c", []), (b"c", []))),
}


def test_invalid_values_are_refused_and_replace_nothing(client):
    client("SET", "key", "kept")
    replies = {
        name: client("RESTORE", "key", 0, payload(value), "REPLACE") for name, value in INVALID.items()
    }
    assert replies == dict.fromkeys(INVALID, BAD_DATA)
    assert client("GET", "key") == b"kept"


def test_the_footer_is_checked(client):
    client("SET", "key", "value")
    dumped = client("DUMP", "key")
    for bad in [b"", dumped[:-1], dumped.replace(b"value", b"valve"), payload(b"\0\1a", version=15)]:
        assert client("RESTORE", "new", 0, bad) == Error("ERR DUMP payload version or checksum are wrong")


def test_restore_sets_the_idle_time_and_wakes_waiters(server, client):
    assert client("RESTORE", "old", 0, payload(b"\0\1a"), "IDLETIME", 5000) == "OK"
    assert 5000 <= client("OBJECT", "IDLETIME", "old") < 5100
    waiter = server.connect()
    waiter.send("BLPOP", "jobs", 0)
    server.wait_for_blocked(1)
    assert client("RESTORE", "jobs", 0, payload(b"\1\1\1a")) == "OK"
    assert waiter.read() == [b"jobs", b"a"]


def corrupted(generator, value):
    value = bytearray(value)
    for _ in range(generator.choice([1, 1, 2, 5])):
        at = generator.randrange(len(value))
        edits = [[value[at] ^ 1 << generator.randrange(8)], [generator.choice(b"\0\1\x7f\x80\x81\xff")], []]
        value[at : at + 1] = generator.choices(edits, [6, 3, 1])[0]
    return bytes(value)


def test_a_corrupted_payload_is_refused_or_gives_a_sound_value(client, start_redis):
    peer = start_redis("--rdbcompression", "no").connect()
    rdb.fill(peer)
    peer("XTRIM", "stream", "MAXLEN", 3)
    client("BF.RESERVE", "filter", 0.1, 10)
    keys = ["list:odd", "set:odd", "set:32-bit", "hash:few", "zset:edges", "stream", "stream:once"]
    values = [peer("DUMP", key)[:-10] for key in keys] + [client("DUMP", "filter")[:-10], *OLD_FORMS.values()]
    generator = random.Random(1)
    accepted = 0
    for value in values:
        trials = [["RESTORE", i, 0, payload(corrupted(generator, value)), "REPLACE"] for i in range(120)]
        replies = client.pipeline(trials)
        assert all(reply in ("OK", BAD_DATA) for reply in replies)
        dumps = client.pipeline([["DUMP", i] for i, reply in enumerate(replies) if reply == "OK"])
        again = [["RESTORE", "again", 0, dumped, "REPLACE"] for dumped in dumps if dumped]
        assert client.pipeline(again) == ["OK"] * len(again)
        accepted += len(again)
    assert 100 < accepted < 100 * len(values)
