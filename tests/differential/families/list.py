"""Lists. The blocking forms only run on a list that has just been filled."""

from differential import Family

family = Family(tiny={"list-max-listpack-size": 4})


def end(g):
    return "UP" if g.chance(0.02) else g.choice(["LEFT", "right"])


def element(g):
    """Now and then long enough that a few fill a block, or that one is too large for it."""
    return "x" * g.choice([500, 3000, 4090, 9000]) if g.chance(0.04) else g.member(6)


def timeout(g):
    """Never for ever: in the replication tests, a key may expire just after it was filled."""
    return g.choice(["-1", "soon", "1e99"]) if g.chance(0.1) else g.choice(["1", "0.25"])


@family.command(weight=9)
def push(g):
    name = g.choice(["LPUSH", "RPUSH", "LPUSH", "RPUSH", "LPUSHX", "RPUSHX"])
    return [name, g.key("list"), *g.some(lambda: element(g), g.choice([1, 4, 12]))]


@family.command(weight=4)
def pop(g):
    count = g.maybe(g.integer(-1, 4), *g.maybe("extra", chance=0.05))
    return [g.choice(["LPOP", "RPOP"]), g.key("list"), *count]


def multi_pop_arguments(g, keys):
    count = g.integer(-1, 0) if g.chance(0.05) else len(keys)
    return [count, *keys, end(g), *g.maybe("COUNT", g.integer(0, 3)), *g.maybe("COUNT", 1, chance=0.03)]


@family.command(weight=2)
def lmpop(g):
    return ["LMPOP", *multi_pop_arguments(g, g.keys("list"))]


@family.command(weight=3)
def move(g):
    keys = [g.key("list"), g.key("list")]
    return ["RPOPLPUSH", *keys] if g.chance(0.4) else ["LMOVE", *keys, end(g), end(g)]


@family.command(weight=3)
def blocking(g):
    key = g.key("list")
    keys = [*g.maybe(*g.keys("list")), key]
    command = g.choice(
        [
            [g.choice(["BLPOP", "BRPOP"]), *keys, timeout(g)],
            ["BLMPOP", timeout(g), *multi_pop_arguments(g, keys)],
            ["BRPOPLPUSH", key, g.key("list"), timeout(g)],
            ["BLMOVE", key, g.key("list"), end(g), end(g), timeout(g)],
        ]
    )
    return [["RPUSH", key, element(g)], command]


@family.command(weight=4)
def read(g):
    key = g.key("list")
    return g.choice([["LLEN", key], ["LINDEX", key, g.integer()], ["LRANGE", key, g.integer(), g.integer()]])


@family.command(weight=2)
def lpos(g):
    options = [word for name in ("RANK", "COUNT", "MAXLEN") for word in g.maybe(name, g.integer(-2, 5))]
    return ["LPOS", g.key("list"), element(g), *options, *g.maybe("RANK", chance=0.03)]


@family.command(weight=2)
def ltrim(g):
    return ["LTRIM", g.key("list"), g.integer(-1, 2), g.integer(-4, 12)]


@family.command(weight=2)
def lset(g):
    """No huge indexes, which Redis cuts to 32 bits."""
    return ["LSET", g.key("list"), "first" if g.chance(0.03) else g.randint(-6, 6), element(g)]


@family.command(weight=4)
def linsert(g):
    side = "BESIDE" if g.chance(0.03) else g.choice(["BEFORE", "after"])
    return ["LINSERT", g.key("list"), side, g.member(6), element(g)]


@family.command(weight=3)
def lrem(g):
    return ["LREM", g.key("list"), g.integer(-2, 2), element(g)]
