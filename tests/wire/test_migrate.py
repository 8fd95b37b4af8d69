"""MIGRATE, to and from servers that the tests start."""

import socket

from harness import Error, free_port, rdb


def test_keys_move_to_redis_and_back(server, client, redis):
    peer = redis.connect()
    rdb.fill(client)
    lasting = [key for key in client("KEYS", "*") if client("PTTL", key) < 0]
    before = {key: rdb.value_of(client, key) for key in lasting}
    assert client("MIGRATE", *redis.address, "", 3, 10_000, "KEYS", "absent", *lasting) == "OK"
    assert client("EXISTS", *lasting) == 0
    peer("SELECT", 3)
    assert rdb.contents(peer) == before
    assert peer("MIGRATE", *server.address, "", 1, 10_000, "KEYS", *lasting) == "OK"
    client("SELECT", 1)
    assert rdb.contents(client) == before


def test_only_accepted_keys_are_deleted(client, redis):
    peer = redis.connect()
    keys = [f"key:{i}" for i in range(600)]
    client.pipeline([["SET", key, "ours", "EX", 5000] for key in keys])
    peer("SET", "key:7", "theirs")
    reply = client("MIGRATE", *redis.address, "", 0, 10_000, "KEYS", *keys)
    assert reply == Error("ERR Target instance replied with error: BUSYKEY Target key name already exists.")
    assert client("KEYS", "*") == [b"key:7"]
    assert peer("DBSIZE") == len(keys) and 4000 < peer("TTL", "key:599") <= 5000

    assert client("MIGRATE", *redis.address, "key:7", 0, 10_000, "COPY", "REPLACE") == "OK"
    assert client("GET", "key:7") == peer("GET", "key:7") == b"ours"
    assert client("MIGRATE", *redis.address, "absent", 0, 10_000) == "NOKEY"


def test_nothing_is_sent_after_a_refused_password_or_database(client, start_redis):
    target = start_redis("--requirepass", "keys")
    peer = target.connect()
    peer("AUTH", "keys")
    client("MSET", "a", 1, "b", 2)
    for database, options in [(0, []), (0, ["AUTH", "wrong"]), (99, ["AUTH", "keys"])]:
        reply = client("MIGRATE", *target.address, "a", database, 10_000, *options)
        assert reply.text.startswith("ERR Target instance replied with error: ")
    assert (client("DBSIZE"), peer("DBSIZE")) == (2, 0)
    assert client("MIGRATE", *target.address, "a", 0, 10_000, "AUTH", "keys") == "OK"
    assert client("MIGRATE", *target.address, "", 0, 10_000, "AUTH2", "default", "keys", "KEYS", "b") == "OK"
    assert (client("DBSIZE"), peer("DBSIZE")) == (0, 2)


def test_a_silent_or_missing_target_keeps_the_key(client):
    client("SET", "key", "value")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        reply = client("MIGRATE", *silent.getsockname(), "key", 0, 30)
    assert reply == Error("IOERR error or timeout reading to target instance")
    reply = client("MIGRATE", "127.0.0.1", free_port(), "key", 0, 10_000)
    assert reply == Error("IOERR error or timeout writing to target instance")
    assert client("GET", "key") == b"value"
