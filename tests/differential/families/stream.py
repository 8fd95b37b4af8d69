"""Streams and their consumer groups.

Ids lie far in the future, so that generated ones follow the stream's last id instead of the clock, and no
idempotent id expires. Idle times are zero or hours, so that the clock does not decide what is claimed.
"""

from differential import Family, near
from differential.source import Key
from harness import Map

family = Family(tiny={"stream-node-max-entries": 4, "stream-node-max-bytes": 120, "stream-idmp-maxsize": 2})

FUTURE_MS = 9 * 10**12
HOUR_MS = 3_600_000
TOP = 2**64 - 1
ODD_IDS = ["", "x", "-", "+", "0", "0-0", "1-", "-1", "1--1", "1--01", " 1", "+1-+1", "01-01", "1-1-1", "1-*"]
ODD_IDS += ["(", "(-", "(0-0", f"({TOP}-{TOP}", f"{TOP + 1}", f"1-{TOP}", "1\0x", "$", ">", "0" * 128]
OPTION_WORDS = "COUNT IDS FORCE JUSTID MAXLEN MINID LIMIT ACKED DELREF IDLE STREAMS ENTRIESREAD ~ = 1".split()


def key(g):
    """Mostly one key, so that its groups and pending lists grow deep."""
    return Key("stream:0") if g.chance(0.8) else g.key("stream")


def new_ms(g):
    g.stream_ms = getattr(g, "stream_ms", FUTURE_MS) + g.choice([0, 1, 1, 1])
    return g.stream_ms


def near_id(g):
    ms = getattr(g, "stream_ms", FUTURE_MS) + 1 - int(g.expovariate(1 / 8))
    return g.choice([ms, f"{ms}-0", f"{ms}-0", f"{ms}-{g.randrange(3)}"])


def any_id(g):
    return g.choice(ODD_IDS) if g.chance(0.02) else near_id(g)


def bound(g, end):
    return g.choice([end, end, any_id(g), f"({near_id(g)}"])


def counted_ids(g):
    ids = g.some(lambda: any_id(g), 5)
    return ["IDS", g.integer(0, 3) if g.chance(0.05) else len(ids), *ids]


def group(g):
    return g.choice(["g1", "g1", "g1", "streams"])


def consumer(g):
    return g.choice(["ann", "ann", "bob", "", "an"])


def min_idle(g):
    return g.choice([0, 0, 0, HOUR_MS, -1, "x"] if g.chance(0.2) else [0, HOUR_MS])


def references(g):
    return g.maybe(g.choice(["KEEPREF", "DELREF", "ACKED", "ACKED"]), chance=0.6)


def fields(g):
    return ["kind", g.value()] if g.chance(0.7) else g.some(lambda: (g.member(3), g.value()), 3)


def trimming(g):
    threshold = ["MAXLEN", g.integer(0, 30)] if g.chance(0.5) else ["MINID", any_id(g)]
    mark = g.choice([[], ["="], ["~"], ["~"]])
    limit = g.maybe("LIMIT", g.integer(0, 9), chance=0.4 if mark == ["~"] else 0.03)
    return [threshold[0], *mark, threshold[1], *limit, *references(g)]


def garbled(g, command, keep=2):
    """Now and then cuts the command short or adds a stray word. The first `keep` words stay."""
    if g.chance(0.02):
        return command[: g.randint(keep, len(command))]
    return command + g.maybe(g.choice(OPTION_WORDS), chance=0.02)


@family.command(weight=14)
def xadd(g):
    ms = new_ms(g)
    new_id = g.choice([ms, f"{ms}-*", f"{ms}-*", f"{ms}-{g.randrange(200)}"]) if g.chance(0.95) else any_id(g)
    options = g.maybe("NOMKSTREAM", chance=0.1) + g.maybe(*trimming(g), chance=0.1)
    return garbled(g, ["XADD", key(g), *options, new_id, *fields(g)])


@family.command(weight=2)
def xadd_with_generated_id(g):
    target, producer = key(g), g.choice(["p1", "p1", "p2", ""])
    option = g.choice([[], ["IDMP", producer, g.member(3)], ["IDMPAUTO", producer]])
    pairs = g.some(lambda: (g.choice("ab"), "1"), 2)
    return [["XADD", target, f"{new_ms(g)}-*", *fields(g)], ["XADD", target, *option, "*", *pairs]]


@family.command(weight=0.5)
def xidmprecord(g):
    return ["XIDMPRECORD", key(g), g.choice(["p1", "p2", ""]), g.member(3), near_id(g)]


@family.command(weight=0.3)
def xcfgset(g):
    options = g.maybe("IDMP-DURATION", g.integer(99, 101), chance=0.6)
    return garbled(g, ["XCFGSET", key(g), *options, *g.maybe("IDMP-MAXSIZE", g.integer(0, 3), chance=0.6)])


@family.command(weight=1.5)
def xtrim(g):
    return garbled(g, ["XTRIM", key(g), *trimming(g)])


@family.command(weight=0.5)
def xsetid(g):
    """The last id is never set back, after which Redis may fail to find entries that it adds."""
    options = g.maybe("ENTRIESADDED", g.integer(0, 200)) + g.maybe("MAXDELETEDID", any_id(g))
    g.stream_ms = new_ms(g) + 1
    return garbled(g, ["XSETID", key(g), g.stream_ms, *options])


@family.command(weight=3)
def deletions(g):
    return garbled(
        g,
        g.choice(
            [
                ["XDEL", key(g), *g.some(lambda: any_id(g), 3)],
                ["XDELEX", key(g), *references(g), *counted_ids(g)],
                ["XACKDEL", key(g), group(g), *references(g), *counted_ids(g)],
            ]
        ),
    )


@family.command(weight=3)
def ranges(g):
    ends = [bound(g, "-"), bound(g, "+")]
    name, ends = g.choice([("XRANGE", ends), ("XREVRANGE", ends[::-1])])
    target = key(g)
    return [garbled(g, [name, target, *ends, *g.maybe("COUNT", g.integer(-1, 6))]), ["XLEN", target]]


@family.command(weight=2)
def xread(g):
    keys = g.some(lambda: key(g), 3)
    ids = [g.choice(["$", "+", 0, any_id(g), any_id(g)]) for _ in keys]
    options = g.maybe("COUNT", g.integer(-1, 4), chance=0.7) + g.maybe("NOACK", chance=0.02)
    return garbled(g, ["XREAD", *options, "STREAMS", *keys, *ids])


@family.command(weight=8)
def xreadgroup(g):
    keys = g.some(lambda: key(g), g.choice([1, 1, 2]))
    ids = [g.choice([">", ">", ">", ">", 0, any_id(g)]) for _ in keys]
    options = g.maybe("COUNT", g.integer(0, 4), chance=0.8) + g.maybe("NOACK", chance=0.1)
    options += g.maybe("CLAIM", min_idle(g))
    return garbled(g, ["XREADGROUP", "GROUP", group(g), consumer(g), *options, "STREAMS", *keys, *ids])


@family.command(weight=0.5)
def reads_that_need_not_wait(g):
    """A read from the start finds the new entry, and one of a consumer's history never blocks."""
    target, block = key(g), ["BLOCK", g.choice([5, 500, -1, "x"])]
    reader = g.choice([["XREAD"], ["XREADGROUP", "GROUP", group(g), consumer(g)]])
    add = ["XADD", target, f"{new_ms(g)}-*", *fields(g)]
    return [add, [*reader, *block, "COUNT", 2, "STREAMS", target, 0]]


@family.command(weight=3)
def xack(g):
    return ["XACK", key(g), group(g), *g.some(lambda: any_id(g), 6)]


@family.command(weight=2)
def xnack(g):
    mode = g.choice(["SILENT", "FAIL", "FATAL"]) if g.chance(0.97) else "LOUD"
    options = g.maybe("RETRYCOUNT", g.integer(0, 5), chance=0.2) + g.maybe("FORCE")
    return garbled(g, ["XNACK", key(g), group(g), mode, *counted_ids(g), *options])


@family.command(weight=3)
def xclaim(g):
    when = g.choice(
        [[], [], ["TIME", g.randint(0, 3)], ["TIME", FUTURE_MS], ["IDLE", 2 * HOUR_MS], ["IDLE", -1]]
    )
    options = when + g.maybe("RETRYCOUNT", g.integer(-1, 5)) + g.maybe("FORCE") + g.maybe("JUSTID")
    options += g.maybe("LASTID", any_id(g), chance=0.1)
    ids = g.some(lambda: any_id(g))
    return garbled(g, ["XCLAIM", key(g), group(g), consumer(g), min_idle(g), *ids, *options])


@family.command(weight=2)
def xautoclaim(g):
    options = g.maybe("COUNT", g.integer(0, 3), chance=0.8) + g.maybe("JUSTID")
    return garbled(g, ["XAUTOCLAIM", key(g), group(g), consumer(g), min_idle(g), bound(g, "-"), *options])


@family.command(weight=3)
def xpending(g):
    query = [*g.maybe("IDLE", min_idle(g)), bound(g, "-"), bound(g, "+"), g.integer(-1, 20)]
    return garbled(g, ["XPENDING", key(g), group(g), *g.maybe(*query, *g.maybe(consumer(g)), chance=0.7)])


@family.command(weight=2.5)
def xgroup_position(g):
    name = g.choice(["CREATE", "CREATE", "SETID"])
    options = g.maybe("MKSTREAM", chance=0.5 if name == "CREATE" else 0.02)
    options += g.maybe("ENTRIESREAD", g.integer(-2, 40))
    return garbled(g, ["XGROUP", name, key(g), group(g), g.choice(["$", 0, any_id(g)]), *options])


@family.command(weight=0.8)
def xgroup_members(g):
    if g.chance(0.2):
        return ["XGROUP", "DESTROY", key(g), group(g)]
    return ["XGROUP", g.choice(["CREATECONSUMER", "DELCONSUMER"]), key(g), group(g), consumer(g)]


@family.command(weight=6)
def xinfo(g):
    full = ["STREAM", key(g), "FULL", *g.maybe("COUNT", g.integer(-1, 3))]
    forms = [
        ["STREAM", key(g)],
        full,
        ["GROUPS", key(g)],
        ["GROUPS", key(g)],
        ["CONSUMERS", key(g), group(g)],
    ]
    return garbled(g, ["XINFO", *g.choice(forms)])


@family.command(weight=0.3)
def copy(g):
    spare = Key("stream:1")
    return [["COPY", key(g), spare, "REPLACE"], ["XINFO", "STREAM", spare, "FULL"]]


about_now = near(60_000)


def times_in_rows(column):
    """In rows that start with an id, one column is a time."""

    def normalise(command, reply):
        if not isinstance(reply, (list, tuple)):
            return reply
        items = [normalise(command, item) for item in reply]
        if len(items) in (3, 4) and isinstance(items[0], bytes) and isinstance(items[column], int):
            items[column] = about_now(command, items[column])
        return type(reply)(items)

    return normalise


def description(command, reply):
    """XINFO's maps, without the shape of Redis's radix tree and with times made approximate."""
    if not isinstance(reply, list):
        return reply
    if not isinstance(reply, Map) and reply[:1] not in ([b"name"], [b"length"]):
        return [description(command, item) for item in reply]
    how = dict.fromkeys([b"idle", b"inactive", b"seen-time", b"active-time"], about_now)
    how |= {b"radix-tree-nodes": lambda *_: None, b"pending": times_in_rows(-2)}
    how |= {b"groups": description, b"consumers": description}
    pairs = reply if isinstance(reply, Map) else zip(reply[::2], reply[1::2])
    return type(reply)((name, how[name](command, value) if name in how else value) for name, value in pairs)


family.normalise("XREADGROUP XPENDING", times_in_rows(2))
family.normalise("XINFO|STREAM XINFO|CONSUMERS", description)
