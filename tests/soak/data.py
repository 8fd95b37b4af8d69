"""Reads all that a server holds, in a form that does not depend on the order of its tables."""

from harness import Client

BATCH_KEYS = 500
READS = {
    "string": [("GET",)],
    "list": [("LRANGE", 0, -1)],
    "set": [("SMEMBERS",)],
    "hash": [("HGETALL",)],
    "zset": [("ZRANGE", 0, -1, "WITHSCORES")],
    "stream": [("XRANGE", "-", "+"), ("XPENDING", "group")],
    "MBbloom--": [("DUMP",)],
}


def describe(client, key, kind, replies):
    if kind == "set":
        return sorted(replies[0])
    if kind == "hash":
        fields, values = replies[0][::2], replies[0][1::2]
        return sorted(zip(fields, values, client("HPEXPIRETIME", key, "FIELDS", len(fields), *fields)))
    return replies


def read_keys(client, keys):
    kinds = client.pipeline([("TYPE", key) for key in keys])
    deadlines = client.pipeline([("PEXPIRETIME", key) for key in keys])
    reads = [(name, key, *rest) for key, kind in zip(keys, kinds) for name, *rest in READS[kind]]
    replies = iter(client.pipeline(reads))
    for key, kind, deadline in zip(keys, kinds, deadlines):
        yield key, (kind, deadline, describe(client, key, kind, [next(replies) for _ in READS[kind]]))


def contents(server):
    found = {}
    with Client(server.address) as client:
        for db in (0, 1):
            client("SELECT", db)
            # A hash whose fields are all due goes when it is read.
            client.pipeline([("HGETALL", key) for key in client("KEYS", "*hash:*")])
            keys = client("KEYS", "*")
            for start in range(0, len(keys), BATCH_KEYS):
                found |= {
                    (db, key): held for key, held in read_keys(client, keys[start : start + BATCH_KEYS])
                }
    return found


def assert_equal(expected, actual, where):
    for key in expected.keys() | actual.keys():
        if expected.get(key) != actual.get(key):
            raise AssertionError(f"{key} is {actual.get(key)!r:.999} {where}, not {expected.get(key)!r:.999}")
