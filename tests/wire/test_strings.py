"""Strings, bitmaps and HyperLogLogs: expiry, sharing of large values, limits and damaged input."""

import random

import pytest

from harness import Error, wait_until

TOO_LONG = Error("ERR string exceeds maximum allowed size (proto-max-bulk-len)")
DAMAGED = Error("INVALIDOBJ Corrupted HLL object detected")
SPARSE_HEADER = b"HYLL\x01" + bytes(10) + b"\x80"


def test_a_past_deadline_does_not_bypass_the_conditions_of_set(client):
    client("SET", "owner", "ann")
    client("SADD", "crew", "bob")
    assert client("SET", "owner", "eve", "NX", "EXAT", 1) is None
    assert client("SET", "owner", "eve", "IFEQ", "bob", "PXAT", 1) is None
    assert client("SET", "crew", "eve", "GET", "EXAT", 1).code == "WRONGTYPE"
    assert client("EXISTS", "owner", "crew") == 2
    assert client("SET", "owner", "eve", "GET", "PXAT", 1) == b"ann"
    assert client("EXISTS", "owner") == 0


def test_a_write_to_an_expired_key_starts_afresh(client):
    client("MSETEX", 5, "a", "77", "b", "77", "c", "77", "d", "77", "e", "77", "PXAT", 1)
    writes = [["APPEND", "a", "x"], ["DECR", "b"], ["SETRANGE", "c", 1, "x"], ["SETBIT", "d", 7, 1]]
    assert client.pipeline([*writes, ["SET", "e", "x", "KEEPTTL"]]) == [1, -1, 2, 0, "OK"]
    assert client("MGET", *"abcde") == [b"x", b"-1", b"\x00x", b"\x01", b"x"]
    assert client.pipeline([["TTL", key] for key in "abcde"]) == [-1] * 5


def test_a_string_that_changes_size_still_expires_in_the_background(client):
    client("SET", "log", "x", "PX", 30)
    client("APPEND", "log", "y" * 5000)
    client("PEXPIRE", "log", 30)
    wait_until(lambda: client("DBSIZE") == 0)


def test_conditional_writes_of_many_keys_are_all_or_nothing(client):
    pairs = [word for number in range(16) for word in (f"room:{number}", "free")]
    client("HSET", "room:11", "guest", "ann")
    assert client("MSETNX", *pairs) == 0
    assert client("MSETEX", 16, *pairs, "NX") == 0
    assert client("MSETEX", 16, *pairs, "XX") == 0
    assert client("KEYS", "*") == [b"room:11"]


def test_a_pending_reply_and_a_copy_keep_their_bytes_when_a_large_value_changes(client):
    old = random.Random(1).randbytes(100_000)
    client("SET", "big", old)
    edits = [["SETRANGE", "big", 0, "new"], ["GET", "big"], ["APPEND", "big", "!"], ["SET", "big", "x"]]
    replies = client.pipeline([["GET", "big"], ["COPY", "big", "twin"], *edits, ["GET", "twin"]])
    assert replies == [old, 1, 100_000, b"new" + old[3:], 100_001, "OK", old]


def test_strings_cannot_grow_past_the_bulk_limit(client):
    limit = 1 << 20
    client("CONFIG", "SET", "proto-max-bulk-len", limit)
    assert client("SETRANGE", "wide", limit - 1, "x") == limit
    assert client("SETRANGE", "wide", limit, "x") == TOO_LONG
    assert client("APPEND", "wide", "x") == TOO_LONG
    assert client("SETBIT", "wide", limit * 8, 1) == Error("ERR bit offset is not an integer or out of range")
    assert client("BITFIELD", "wide", "GET", "i64", f"#{2**58}").code == "ERR"
    assert client("LCS", "wide", "wide").text.startswith("ERR Insufficient memory")
    assert client("STRLEN", "wide") == limit


def test_a_malformed_digest_gets_exactly_one_reply(client):
    client("SET", "page", "text")
    replies = client.pipeline([["SET", "page", "new", "IFDEQ", "abc", "GET"], ["GET", "page"]])
    assert replies == [Error("ERR must be exactly 16 hexadecimal characters"), b"text"]


def test_hyperloglog_runs_that_miss_the_register_count_are_refused(client):
    all_zero = b"\x7f\xff"
    for runs in (b"", b"\x7f", b"\x00", all_zero + b"\x83", all_zero * 300_000 + b"\x80"):
        client("SET", "bad", SPARSE_HEADER + runs)
        assert client("PFCOUNT", "bad") == DAMAGED
        assert client("PFMERGE", "union", "bad") == DAMAGED
        assert client("PFDEBUG", "GETREG", "bad") == DAMAGED
    assert client("EXISTS", "union") == 0


def test_hyperloglog_commands_survive_random_registers(client):
    source = random.Random(2)
    for _ in range(40):
        sparse = SPARSE_HEADER + source.randbytes(source.randrange(40))
        dense = b"HYLL" + bytes(11) + b"\x80" + source.choice([source.randbytes(12288), b"\xff" * 12288])
        client("MSET", "sparse", sparse, "dense", dense)
        assert client("PFADD", "sparse", *range(20)) in (0, 1, DAMAGED)
        assert isinstance(client("PFCOUNT", "dense"), int)
        assert client("PFMERGE", "dense", "sparse") in ("OK", DAMAGED)


def test_hyperloglog_merges_agree_with_and_without_vector_code(client):
    client("PFADD", "monday", *range(6000))
    client("PFADD", "tuesday", *range(3000, 9000))
    estimates = []
    for choice in ("OFF", "ON"):
        client("SET", "saturated", b"HYLL" + bytes(11) + b"\x80" + random.Random(3).randbytes(12288))
        client("PFDEBUG", "SIMD", choice)
        assert client("PFMERGE", choice, "monday", "tuesday") == "OK"
        estimates.append([client("PFCOUNT", key) for key in (choice, "saturated")])
    assert client("GET", "ON") == client("GET", "OFF")
    assert estimates[0] == estimates[1]
    assert abs(client("PFCOUNT", "ON") - 9000) < 200


def test_the_hyperloglog_self_test_passes(client):
    assert client("PFSELFTEST") == "OK"


@pytest.mark.parametrize("destination", ["out", "b"])
def test_bitop_replaces_a_long_value_that_others_still_hold(client, destination):
    old, a, b = (random.Random(size).randbytes(size) for size in (9000, 9000 - 7, 5003))
    client("MSET", "a", a, "b", b, "out", old)
    before = client("GET", destination)
    client("EXPIRE", destination, 1000)
    replies = client.pipeline(
        [("COPY", destination, "copy"), ("GET", destination), ("BITOP", "XOR", destination, "a", "b")]
    )
    assert replies == [1, before, len(a)]
    result = bytes(x ^ y for x, y in zip(a, b.ljust(len(a), b"\0")))
    assert client("MGET", destination, "copy") == [result, before]
    assert client("TTL", destination) == -1
    assert client("BITCOUNT", destination) == sum(bin(byte).count("1") for byte in result)
