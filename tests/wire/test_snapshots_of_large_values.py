"""Large collections go on changing while a snapshot saves them, and it still holds them as they were."""

import random

import pytest

from harness import Error, rdb
from harness.files import NO_AOF, wait_for_files

pytestmark = pytest.mark.config("4-io_uring")

MEMBERS = 2500
CHANGES = 1000


def member(rng):
    """About half of these are in a collection that has just been filled."""
    return name_of(rng.randrange(2 * MEMBERS))


def name_of(number):
    return f"{number}:".ljust(20 + number % 400, "m")


def text(rng):
    return rng.randbytes(rng.choice([3, 100, 100, 200, 3000 if rng.random() < 0.1 else 50]))


def stream_id(rng):
    return f"{rng.randrange(1, MEMBERS)}-1"


def end(rng):
    return rng.choice("LR")


FILLS = {
    "hash": lambda rng, key, n: [
        ("HSET", key, name_of(n), text(rng)),
        *([("HPEXPIREAT", key, rdb.FAR_MS + n, "FIELDS", 1, name_of(n))] if n % 3 == 0 else []),
    ],
    "set": lambda rng, key, n: [("SADD", key, name_of(n))],
    "zset": lambda rng, key, n: [("ZADD", key, rng.randrange(100), name_of(n))],
    "list": lambda rng, key, n: [("RPUSH", key, name_of(n))],
    "stream": lambda rng, key, n: [
        ("XADD", key, f"{n + 1}-1", "field", name_of(n)),
        *([("XGROUP", "CREATE", key, "group", 0)] if n == 0 else []),
        *([("XREADGROUP", "GROUP", "group", "first", "STREAMS", key, ">")] if n == 100 else []),
    ],
}

WRITES = {
    "hash": lambda rng, key: [
        ("HSET", key, member(rng), text(rng)),
        ("HDEL", key, member(rng), member(rng)),
        ("HPEXPIREAT", key, rdb.FAR_MS - rng.randrange(9999), "FIELDS", 1, member(rng)),
        ("HPERSIST", key, "FIELDS", 1, member(rng)),
        ("HGETDEL", key, "FIELDS", 1, member(rng)),
        ("HSETEX", key, "KEEPTTL", "FIELDS", 1, member(rng), rng.randbytes(100)),
    ],
    "set": lambda rng, key: [
        ("SADD", key, member(rng), member(rng)),
        ("SREM", key, member(rng), member(rng)),
        ("SPOP", key, rng.randrange(3)),
        ("SMOVE", key, "other", member(rng)),
    ],
    "zset": lambda rng, key: [
        ("ZADD", key, rng.randrange(100), member(rng), rng.randrange(100), member(rng)),
        ("ZINCRBY", key, rng.choice([1e-9, -50]), member(rng)),
        ("ZREM", key, member(rng)),
        (rng.choice(["ZPOPMIN", "ZPOPMAX"]), key),
        ("ZREMRANGEBYRANK", key, (first := rng.randrange(MEMBERS)), first + 2),
    ],
    "list": lambda rng, key: [
        (end(rng) + "PUSH", key, text(rng)),
        (end(rng) + "POP", key, rng.randrange(3)),
        ("LMOVE", key, key, rng.choice(["LEFT", "RIGHT"]), rng.choice(["LEFT", "RIGHT"])),
        ("LTRIM", key, rng.randrange(2), -1 - rng.randrange(2)),
        *(
            [
                ("LSET", key, rng.randrange(MEMBERS // 2), rng.randbytes(rng.choice([9, 9000]))),
                ("LINSERT", key, rng.choice(["BEFORE", "AFTER"]), member(rng), text(rng)),
                ("LREM", key, rng.choice([1, -1]), name_of(rng.choice([150, MEMBERS - 150]))),
            ]
            if rng.random() < 0.05
            else []
        ),
    ],
    "stream": lambda rng, key: [
        ("XADD", key, "*", "field", text(rng)),
        ("XDEL", key, stream_id(rng)),
        ("XTRIM", key, "MINID", rng.choice("=~"), rng.randrange(MEMBERS // 4)),
        ("XREADGROUP", "GROUP", "group", "second", "COUNT", 1, "STREAMS", key, ">"),
        ("XACK", key, "group", stream_id(rng)),
    ],
}

# What becomes of the key, some way into the writes.
FATES = [
    [],
    [("DEL", "large")],
    [("SET", "large", "text"), ("DEL", "large")],
    [("PEXPIREAT", "large", rdb.FAR_MS)],
    [("RENAME", "large", "a"), ("RENAME", "a", "b"), ("RENAME", "b", "c"), ("RENAME", "c", "large")],
    [("RENAME", "large", "elsewhere"), ("FLUSHALL",)],
    [("MOVE", "large", 1), ("SWAPDB", 0, 1), ("FLUSHDB", "SYNC")],
    [("COPY", "large", "copy"), ("RENAME", "copy", "large")],
]


def filled(start_server, directory, kind, rng):
    client = start_server(*NO_AOF, "--enable-debug-command", "yes", directory=directory).connect()
    replies = client.pipeline([each for n in range(MEMBERS) for each in FILLS[kind](rng, "large", n)])
    assert not any(isinstance(reply, Error) for reply in replies)
    assert client("MEMORY", "USAGE", "large", "SAMPLES", 0) > 400_000
    return client, rdb.contents(client)


def saved_before(client, changes):
    """Makes the changes right behind a BGSAVE, and returns what its file holds."""
    assert client.pipeline([("BGSAVE",), *changes])[0] == "Background saving started"
    assert wait_for_files(client)["rdb_last_bgsave_status"] == "ok"
    assert client("DEBUG", "RELOAD", "NOSAVE") == "OK"
    assert list(client.info("keyspace")) == ["db0"]
    return rdb.contents(client)


@pytest.mark.parametrize("kind", FILLS)
def test_random_writes_do_not_reach_the_snapshot(start_server, tmp_path, kind):
    rng = random.Random(kind)
    client, expected = filled(start_server, tmp_path, kind, rng)
    for fate in FATES:
        changes = [rng.choice(WRITES[kind](rng, "large")) for _ in range(CHANGES)]
        place = rng.randrange(1, CHANGES // 2)
        assert saved_before(client, [*changes[:place], *fate, *changes[place:]]) == expected, fate


@pytest.mark.parametrize(
    "kind, changes",
    [
        ("set", [("SPOP", "large", MEMBERS - 3), ("SADD", "large", "new")]),
        ("zset", [("ZREMRANGEBYRANK", "large", 1, -2), ("ZADD", "large", 1, "new")]),
        ("list", [("LTRIM", "large", 1200, 1201), ("RPUSH", "large", "new")]),
        (
            "stream",
            [("XTRIM", "large", "MAXLEN", 0), ("XSETID", "large", "0-1"), ("XADD", "large", "0-2", 1, 2)],
        ),
        (
            "stream",
            [("XDEL", "large", *(f"{n}-1" for n in range(2000, MEMBERS + 1))), ("XADD", "large", "*", 1, 2)],
        ),
    ],
)
def test_sweeping_changes_do_not_reach_the_snapshot(start_server, tmp_path, kind, changes):
    client, expected = filled(start_server, tmp_path, kind, random.Random(1))
    assert saved_before(client, changes) == expected


def test_many_values_are_saved_at_once_after_a_cancelled_snapshot(start_server, tmp_path):
    client = start_server(*NO_AOF, "--enable-debug-command", "yes", directory=tmp_path).connect()
    rng = random.Random(1)
    keys = [f"list:{n}" for n in range(24)]
    client.pipeline([("RPUSH", key, *(rng.randbytes(3000) for _ in range(60))) for key in keys])
    changes = [("LSET", rng.choice(keys), rng.randrange(60), n) for n in range(200)]
    assert client.pipeline([("BGSAVE",), *changes[:40], ("DEBUG", "RELOAD")])[-1] == "OK"
    wait_for_files(client)
    expected = rdb.contents(client)
    assert saved_before(client, changes) == expected


def test_a_large_string_is_saved_before_it_changes(start_server, tmp_path):
    client = start_server(*NO_AOF, "--enable-debug-command", "yes", directory=tmp_path).connect()
    client("SET", "large", random.Random(1).randbytes(3 << 20))
    # By the second time it is known to be written often, so its writers are held instead.
    for _ in range(2):
        expected = rdb.contents(client)
        assert saved_before(client, [("SETRANGE", "large", n << 13, n) for n in range(300)]) == expected
