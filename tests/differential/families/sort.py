"""SORT and SORT_RO, on sources and with weights of their own."""

from differential import Family
from differential.source import Key

family = Family(tiny={"list-max-listpack-size": 4})

NUMBERS = ["0", "-0", "1", "2", "3", "10", "-4", "2.5", "1e1", "inf"]
PATTERNS = ["weight:*", "thing:*->weight", "thing:*->absent", "thing:*->", "thing:*", "absent:*"]


def element(g):
    return g.choice(["pear", "", "pear-shaped"]) if g.chance(0.03) else g.choice(NUMBERS)


def source(g, kind):
    return Key(f"sorted-{kind}:{g.randrange(2)}")


@family.command(weight=3)
def fill(g):
    kind = g.choice(["list", "set"])
    key = source(g, kind)
    add = ["RPUSH" if kind == "list" else "SADD", key, *g.some(lambda: element(g), 8)]
    return [["DEL", key], add] if g.chance(0.3) else add


@family.command(weight=3)
def weigh(g):
    if g.chance(0.5):
        return ["SET", Key(f"weight:{element(g)}"), element(g)]
    return ["HSET", Key(f"thing:{element(g)}"), "weight", element(g)]


def sort_command(g, key, by, *, alpha=True):
    options = [
        by,
        g.maybe("LIMIT", g.integer(-1, 5), g.integer(-1, 5)),
        g.maybe(g.choice(["ASC", "DESC"]), chance=0.5),
        g.maybe("ALPHA") if alpha else [],
        g.maybe(*g.some(lambda: ("GET", g.choice([*PATTERNS, "#", "#", "plain"])), 3)),
        g.maybe("STORE", g.key("list")),
        g.maybe(g.choice(["SIDEWAYS", "LIMIT"]), chance=0.02),
    ]
    g.shuffle(options)
    return ["SORT_RO" if g.chance(0.2) else "SORT", key, *(word for option in options for word in option)]


@family.command(weight=4)
def by_element(g):
    key = Key("weight:1") if g.chance(0.05) else source(g, g.choice(["list", "set"]))
    return sort_command(g, key, [])


@family.command(weight=4)
def by_weight(g):
    """Not with ALPHA, under which Redis leaves the order of equal weights open."""
    return sort_command(g, source(g, g.choice(["list", "set"])), ["BY", g.choice(PATTERNS)], alpha=False)


@family.command(weight=2)
def unsorted(g):
    return sort_command(g, source(g, "list"), ["BY", "nosort"])


@family.command(weight=2)
def sorted_set(g):
    """The key goes again, since sorting changes its encoding in Redis."""
    key = Key("sorted-zset")
    members = g.some(lambda: (g.randrange(5), element(g)), 8)
    return [["ZADD", key, *members], sort_command(g, key, g.maybe("BY", "nosort")), ["DEL", key]]
