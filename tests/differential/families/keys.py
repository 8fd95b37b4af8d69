"""Commands on keys of any type: deletion, deadlines, renaming, databases and glob patterns."""

from differential import Family, ignore_value, near, unordered

family = Family()

FAR_FUTURE_S = 4_000_000_000
PATTERN_PARTS = ["*", "*", "?", "[", "]", "^", "-", "\\", "s", "t", "e", ":", "1", "[a-t]", "[^l]", "[3-1]"]


def database(g):
    return g.choice([-1, 16, "x", 2**31]) if g.chance(0.15) else g.randrange(3)


def pattern(g):
    return "".join(g.choices(PATTERN_PARTS, k=g.randint(0, 4))) + g.choice(["*", "*", ""])


@family.command(weight=10)
def create(g):
    return g.sample_key()


@family.command(weight=5)
def several_keys(g):
    return [g.choice(["DEL", "UNLINK", "EXISTS", "EXISTS", "TOUCH"]), *g.keys()]


@family.command(weight=3)
def describe(g):
    subcommand = g.choice(["ENCODING", "REFCOUNT", "IDLETIME", "FREQ"])
    return ["TYPE", g.key()] if g.chance(0.3) else ["OBJECT", subcommand, g.key()]


@family.command()
def randomkey(g):
    return ["RANDOMKEY"]


@family.command(weight=0.5)
def wait_for_nothing(g):
    """Not WAITAOF, since the two servers differ in whether the append-only file is on by default."""
    return ["WAIT", g.choice([0, 0, -1, "x"]), g.choice([0, 5, -1, "x"])]


@family.command(weight=10)
def expire(g):
    name = g.choice(["EXPIRE", "PEXPIRE", "EXPIREAT", "PEXPIREAT"])
    seconds = g.ttl_seconds() + (FAR_FUTURE_S if name.endswith("AT") else 0)
    time = seconds * 1000 if name.startswith("P") else seconds
    if g.chance(0.2):
        time = g.choice([0, -1, "x", 2**63 - 1, -(2**63), -(2**53)])
    return [name, g.key(), time, *g.choices(["NX", "XX", "gt", "LT", "?"], [4, 4, 4, 4, 1], k=g.randrange(3))]


@family.command(weight=6)
def deadline(g):
    return [g.choice(["TTL", "PTTL", "EXPIRETIME", "PEXPIRETIME", "PERSIST"]), g.key()]


@family.command(weight=6)
def rename(g):
    key = g.key()
    return [g.choice(["RENAME", "RENAMENX"]), key, key if g.chance(0.1) else g.key()]


@family.command()
def rename_through_a_long_key(g):
    key, long_key = g.key("string"), g.key("long" * 9)
    return [["SET", key, g.value()], ["RENAME", key, long_key], ["COPY", long_key, key]]


@family.command(weight=4)
def copy(g):
    key = g.key()
    words = [*g.maybe("DB", database(g)), *g.maybe("REPLACE", chance=0.5), *g.maybe("DB", chance=0.03)]
    return ["COPY", key, key if g.chance(0.2) else g.key(), *words]


@family.command(weight=2)
def move(g):
    return ["MOVE", g.key(), database(g)]


@family.command(weight=2)
def whole_database(g):
    if g.chance(0.1):
        return [g.choice(["FLUSHDB", "FLUSHALL"]), *g.choices(["ASYNC", "sync", "?"], k=g.randrange(3))]
    return g.choice([["DBSIZE"], ["SWAPDB", database(g), database(g)]])


@family.command(weight=5)
def keys(g):
    return ["KEYS", pattern(g)]


@family.command(weight=4)
def scan(g):
    """The count is high enough for one call to finish, because cursors are each server's own."""
    words = [
        *g.maybe("MATCH", pattern(g)),
        *g.maybe("TYPE", g.choice(["string", "ZSET", "hash", "stream", "nothing"])),
        *g.maybe(*g.choice([["COUNT", 0], ["COUNT", "x"], ["NOVALUES"], ["MATCH"]]), chance=0.1),
    ]
    return ["SCAN", g.choice([0, 0, 0, "00", "+0", "-1", "", "x", 2**64]), "COUNT", 10_000, *words]


family.normalise("RANDOMKEY OBJECT|IDLETIME", ignore_value)
family.normalise("KEYS", unordered)
family.normalise("SCAN", lambda command, reply: [reply[0], unordered(command, reply[1])])
family.normalise("TTL EXPIRETIME", near(20))
family.normalise("PTTL PEXPIRETIME", near(20_000))
