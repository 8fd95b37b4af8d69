"""HyperLogLogs: the same estimates and the same bytes, sparse, dense and damaged."""

from differential import Family, Key

family = Family(tiny={"hll-sparse-max-bytes": 100})


def key(g):
    return g.key("hll")


@family.command(weight=10)
def pfadd(g):
    count = g.choice([0, 1, 1, 3, 15, 15, 400])
    return ["PFADD", key(g), *(g.randbytes(g.randrange(20)) for _ in range(count))]


@family.command(weight=6)
def pfcount(g):
    return ["PFCOUNT", *g.keys("hll", g.choice([1, 3]))]


@family.command(weight=3)
def pfmerge(g):
    return ["PFMERGE", *g.keys("hll", 3)]


@family.command(weight=8)
def whole_value(g):
    return [g.choice(["GET", "DEL"]), key(g)]


@family.command(weight=2, in_script=False)
def pfdebug(g):
    action = g.choices(["ENCODING", "decode", "TODENSE", "GETREG", "?"], [20, 20, 5, 1, 2])[0]
    return ["PFDEBUG", action, key(g)]


@family.command(weight=2)
def damaged(g):
    """The last byte stays whole: Redis reads past the end of a code that is cut short."""
    victim = Key("damaged")
    damage = g.choice([["APPEND", victim, b"\x01"], ["SETRANGE", victim, g.randrange(30), g.randbytes(1)]])
    use = g.choice([["PFCOUNT", victim], ["PFCOUNT", victim, key(g)], ["PFMERGE", victim, key(g)]])
    fill = ["PFADD", victim, *(g.randbytes(4) for _ in range(20))]
    return [fill, damage, use, ["GET", victim], ["DEL", victim]]
