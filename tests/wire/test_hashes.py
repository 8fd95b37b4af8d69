"""Hashes: order, random picks, and fields that really expire."""

import time

import pytest
from harness import Error, wait_until

FAR_MS = 4102444800000


def fill(client, key, count):
    fields = [b"f%d" % i for i in range(count)]
    client("HSET", key, *(word for field in fields for word in (field, b"v" + field)))
    return fields


def expire_shortly(client, key, *fields):
    assert client("HPEXPIRE", key, 1, "FIELDS", len(fields), *fields) == [1] * len(fields)
    time.sleep(0.004)


@pytest.fixture
def lazy_server(start_server):
    """A server that expires nothing in the background."""
    server = start_server("--enable-debug-command", "yes")
    assert server.connect()("DEBUG", "SET-ACTIVE-EXPIRE", 0) == "OK"
    return server


@pytest.fixture
def lazy(lazy_server):
    return lazy_server.connect()


def test_small_hashes_keep_the_order_of_redis(client):
    client("HSET", "h", "a", 1, "b", 2, "c", 3, "d", 4, "a", "longer")
    assert client("HKEYS", "h") == [b"a", b"b", b"c", b"d"]
    client("HPEXPIREAT", "h", FAR_MS, "FIELDS", 2, "b", "c")
    client("HPEXPIREAT", "h", FAR_MS - 1, "FIELDS", 1, "d")
    assert client("HKEYS", "h") == [b"d", b"c", b"b", b"a"]
    client("HSET", "h", "c", 0)
    assert client("HKEYS", "h") == [b"d", b"b", b"a", b"c"]


def test_a_field_named_twice_keeps_its_last_value(client):
    assert client("HSETEX", "h", "FNX", "PXAT", FAR_MS, "FIELDS", 2, "pin", "old", "pin", "new") == 1
    assert client("HGETALL", "h") == [b"pin", b"new"]
    assert client("HPEXPIRETIME", "h", "FIELDS", 1, "pin") == [FAR_MS]


@pytest.mark.parametrize("size", [5, 600])
def test_random_fields_come_with_their_values(client, client3, size):
    fields = fill(client, "h", size)
    flat = client("HRANDFIELD", "h", 4, "WITHVALUES")
    assert len(set(flat[::2]) & set(fields)) == 4
    assert flat[1::2] == [b"v" + field for field in flat[::2]]
    pairs = client3("HRANDFIELD", "h", -9, "WITHVALUES")
    assert len(pairs) == 9 and all(value == b"v" + field for field, value in pairs)
    assert isinstance(client("HRANDFIELD", "h", -(2**61), "WITHVALUES"), Error)


@pytest.mark.parametrize("size", [5, 600])
def test_no_command_shows_a_field_that_is_due(lazy, size):
    fields = fill(lazy, "h", size)
    expire_shortly(lazy, "h", *fields[1:])
    assert lazy("HGETALL", "h") == [b"f0", b"vf0"]
    assert lazy("HSCAN", "h", 0, "COUNT", 10_000, "NOVALUES") == [b"0", [b"f0"]]
    assert lazy("HTTL", "h", "FIELDS", 2, "f0", "f1") == [-1, -2]
    assert lazy("HMGET", "h", "f0", "f1") == [b"vf0", None]
    assert lazy("HLEN", "h") == size - 1
    assert lazy("HRANDFIELD", "h", -3) == [b"f0"] * 3
    assert lazy("HLEN", "h") == 1


def test_a_due_field_is_new_to_every_write(lazy):
    expire_shortly(lazy, "h", *fill(lazy, "h", 5))
    assert lazy("HEXPIRE", "h", 100, "FIELDS", 1, "f0") == [-2]
    assert lazy("HSETNX", "h", "f1", "z") == 1
    assert lazy("HSETEX", "h", "KEEPTTL", "FIELDS", 1, "f2", "x") == 1
    assert lazy("HINCRBY", "h", "f3", 7) == 7
    assert lazy("HSET", "h", "f4", "y") == 1
    assert lazy("HTTL", "h", "FIELDS", 3, "f2", "f3", "f4") == [-1, -1, -1]


def test_the_last_field_takes_its_key_with_it(lazy_server, lazy):
    expire_shortly(lazy, "h", *fill(lazy, "h", 2))
    lazy("CONFIG", "SET", "notify-keyspace-events", "KghS")
    listener = lazy_server.connect()
    listener("PSUBSCRIBE", "__*keyspace@0__:h")
    assert lazy("HMGET", "h", "f1", "f0") == [None, None]
    assert [listener.read()[3] for _ in range(3)] == [b"hexpired", b"hexpired|2:f1,2:f0", b"del"]
    assert lazy("EXISTS", "h") == 0


def test_fields_expire_in_the_background_after_their_key_moves(client):
    before = int(client.info("stats")["expired_subkeys"])
    small, large = fill(client, "small", 3), fill(client, "large", 3000)
    client.pipeline(
        [
            ["MULTI"],
            ["HPEXPIRE", "small", 20, "FIELDS", 3, *small],
            ["HPEXPIRE", "large", 20, "FIELDS", 2999, *large[1:]],
            ["RENAME", "small", "renamed"],
            ["COPY", "large", "copied"],
            ["EXEC"],
        ]
    )
    wait_until(lambda: client("DBSIZE") == 2 and client("HLEN", "large") == client("HLEN", "copied") == 1)
    assert int(client.info("stats")["expired_subkeys"]) - before == 3 + 2 * 2999


def test_options_after_the_fields_count_towards_the_encoding(client):
    client("CONFIG", "SET", "hash-max-listpack-entries", 2)
    fields = ["FIELDS", 2, "a", 1, "b", 2]
    client.pipeline([("HSETEX", "before", "EX", 1000, *fields), ("HSETEX", "after", *fields, "EX", 1000)])
    assert client("OBJECT", "ENCODING", "before") == b"listpackex"
    assert client("OBJECT", "ENCODING", "after") == b"hashtable"
