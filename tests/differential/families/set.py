"""Sets in every encoding, and the algebra between them."""

from differential import Family, Key, unordered

family = Family()


def members(g):
    """Integers of each width, mixed members, or enough of either to pass the limits of the compact forms."""
    roll = g.random()
    if roll < 0.08:
        start, count = g.randrange(-50, 200), g.choice([40, 120, 128, 129, 300, 512, 513])
        prefix = g.choice(["", "", "m"])
        return [f"{prefix}{start + 2 * i}" for i in range(count)]
    if roll < 0.6:
        return g.some(lambda: g.choice([1, 1, 1, 2**16, 2**32]) * g.randint(-6, 12), 8)
    return g.some(g.member)


@family.command(weight=12)
def sadd(g):
    return ["SADD", g.key("set"), *members(g)]


@family.command(weight=3)
def start_again(g):
    key = g.key("set")
    return [["DEL", key], ["SADD", key, *members(g)]]


@family.command(weight=6)
def many_members(g):
    return [g.choice(["SREM", "SMISMEMBER"]), g.key("set"), *members(g)]


@family.command(weight=3)
def smove(g):
    return ["SMOVE", g.key("set"), g.key("set"), g.member()]


@family.command(weight=4)
def read(g):
    key = g.key("set")
    return g.choice([["SISMEMBER", key, g.member()], ["SCARD", key], ["SMEMBERS", key]])


@family.command(weight=6)
def algebra(g):
    return [g.choice(["SINTER", "SUNION", "SDIFF"]), *g.keys("set", g.choice([2, 3, 10]))]


@family.command(weight=6)
def store(g):
    name = g.choice(["SINTERSTORE", "SUNIONSTORE", "SDIFFSTORE"])
    return [name, g.key("set"), *g.keys("set", g.choice([2, 3, 6]))]


@family.command(weight=3)
def sintercard(g):
    keys = g.keys("set", 3)
    count = g.integer(0, 5) if g.chance(0.1) else len(keys)
    limit = g.maybe("LIMIT", g.integer(-1, 40), chance=0.5)
    return ["SINTERCARD", count, *keys, *limit, *g.maybe("LIMIT", chance=0.05)]


@family.command(weight=2)
def picks_that_leave_no_choice(g):
    count = g.choice([0, 10**6, 10**6, "x", -(2**63)])
    return [g.choice(["SPOP", "SRANDMEMBER"]), g.key("set"), count, *g.maybe("more", chance=0.1)]


@family.command()
def picks_from_one_member(g):
    key, count = Key("lone-set"), g.maybe(g.randint(-3, 2), chance=0.6)
    return [["SADD", key, g.member()], [g.choice(["SPOP", "SRANDMEMBER"]), key, *count], ["DEL", key]]


@family.command(weight=2)
def whole_scan(g):
    options = g.maybe("MATCH", g.choice(["m*", "?", "1*"])) + g.maybe("NOVALUES", chance=0.05)
    return ["SSCAN", g.key("set"), g.choice([0] * 9 + ["x"]), "COUNT", 10**6, *options]


family.normalise("SMEMBERS SINTER SUNION SDIFF SPOP SRANDMEMBER", unordered)
family.normalise("SSCAN", lambda command, reply: [reply[0], sorted(reply[1])])
