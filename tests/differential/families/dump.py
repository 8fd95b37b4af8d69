"""DUMP and RESTORE. Payloads are each server's own, so a script passes them on."""

from differential import Family
from harness.rdb import FAR_MS, listpack, payload

family = Family()

# Redis restores a long list's nodes as they were and sherd packs them anew, which OBJECT ENCODING can show.
COPY_BY_DUMP = """
if redis.call('OBJECT', 'ENCODING', KEYS[1]) == 'quicklist' then return 0 end
local dumped = redis.call('DUMP', KEYS[1])
return dumped and redis.call('RESTORE', KEYS[2], 0, dumped, 'REPLACE')
"""
VALUES = [
    b"\x00\x02ab",
    b"\x00\xc1\x39\x30",
    b"\x01\x02\x01a\x01b",
    b"\x10" + listpack(b"m1", 1),
    b"\x02\x00",
]


@family.command(weight=4)
def create(g):
    return g.sample_key()


@family.command(weight=6)
def grow(g):
    return g.choice(
        [
            ["SADD", g.key("set"), *g.some(g.member, 8)],
            ["HSET", g.key("hash"), *g.some(lambda: [g.member(), g.value()], 8)],
            ["ZADD", g.key("zset"), *g.some(lambda: [g.real(), g.member()], 8)],
            ["RPUSH", g.key("list"), *g.some(g.value, 8)],
            ["HPEXPIREAT", g.key("hash"), FAR_MS, "FIELDS", 1, g.member()],
        ]
    )


@family.command(weight=8, in_script=False)
def copy_by_dump(g):
    key = g.key()
    return ["EVAL", COPY_BY_DUMP, 2, key, key if g.chance(0.7) else g.key()]


@family.command()
def dump(g):
    return ["DUMP", g.key()]


@family.command(weight=6)
def restore(g):
    ttl = g.choice([[0], [0], [g.ttl_seconds() * 1000], [FAR_MS, "ABSTTL"], [1, "absttl"], [-1], ["x"]])
    options = [
        *g.maybe("REPLACE", chance=0.7),
        *g.maybe("IDLETIME", g.integer(-1, 50), chance=0.2),
        *g.maybe("FREQ", g.integer(-1, 280), chance=0.2),
        *g.maybe(g.choice(["FREQ", "?"]), chance=0.04),
    ]
    value = g.value() if g.chance(0.1) else payload(g.choice(VALUES))
    return [g.choice(["RESTORE", "RESTORE-ASKING"]), g.key(), ttl[0], value, *ttl[1:], *options]


@family.command()
def migrate_nothing(g):
    """The key never exists, so nothing is contacted."""
    options = g.choices(
        [["COPY"], ["replace"], ["AUTH"], ["AUTH2", "u", "p"], ["KEYS"], ["?"]], k=g.randrange(3)
    )
    words = [word for option in options for word in option]
    return ["MIGRATE", "127.0.0.1", 0, g.choice(["", "absent"]), g.integer(), g.integer(), *words]


family.normalise("DUMP", lambda command, reply: reply is None)
