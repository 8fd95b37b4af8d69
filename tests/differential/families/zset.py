"""Sorted sets in both encodings, and their algebra with each other and with plain sets."""

from differential import Family, Key, unordered_pairs

family = Family()

ZADD_OPTIONS = ["NX", "XX", "GT", "LT", "CH", "INCR"]


def score(g):
    """Also scores whose sums depend on the order of adding, and spellings that need care."""
    roll = g.random()
    if roll < 0.15:
        return repr(g.uniform(-1, 1) * 10 ** g.randint(-9, 22))
    return g.choice(["-0", "0x10", "2e308", "1e-400", "inf", "-inf"]) if roll < 0.2 else g.real()


def pairs(g):
    if g.chance(0.1):
        start, count = g.randrange(100), g.choice([60, 127, 128, 129, 400])
        return [word for i in range(count) for word in (g.randint(-20, 20) / 4, f"m{start + i}")]
    return g.some(lambda: (score(g), g.member()))


def score_end(g):
    return g.choice(["", "", "("]) + (g.choice(["-inf", "+inf"]) if g.chance(0.3) else score(g))


def member_end(g):
    if g.chance(0.3):
        return g.choice(["-", "+"] * 4 + ["", "m1", "+m", "["])
    return g.choice("[(") + f"m{g.randrange(g.choice([12, 200]))}"


def limit(g, chance=0.3):
    return g.maybe("LIMIT", g.integer(-1, 5), g.integer(-2, 8), chance=chance)


def level_key(g):
    """A key whose scores are all equal, as ranges of members require."""
    return f"level:{g.randrange(3)}"


def operands(g):
    keys = g.some(lambda: g.key(g.choice(["zset", "zset", "set"])), g.choice([2, 3, 12]))
    return [g.integer(0, 4) if g.chance(0.05) else len(keys), *keys]


@family.command(weight=14)
def zadd(g):
    return ["ZADD", g.key("zset"), *g.sample(ZADD_OPTIONS, g.choice([0, 0, 0, 1, 1, 2])), *pairs(g)]


@family.command(weight=5)
def change_one_score(g):
    words = g.choice([["ZINCRBY"], ["ZADD", "INCR", *g.sample(ZADD_OPTIONS, g.randint(0, 1))]])
    return [words[0], g.key("zset"), *words[1:], score(g), g.member()]


@family.command(weight=2)
def fill_a_plain_set(g):
    return ["SADD", g.key("set"), *g.some(g.choice([g.member, lambda: g.randrange(12)]), 8)]


@family.command(weight=3)
def fill_a_level_key(g):
    return ["ZADD", level_key(g), *g.some(lambda: (0, f"m{g.randrange(400)}"), g.choice([5, 20, 200]))]


@family.command(weight=8)
def by_name(g):
    key = g.key("zset")
    rank = [g.choice(["ZRANK", "ZREVRANK"]), key, g.member(), *g.maybe("WITHSCORE")]
    several = [g.choice(["ZREM", "ZMSCORE"]), key, *g.some(g.member, g.choice([3, 3, 70]))]
    return g.choice([rank + g.maybe("x", chance=0.05), several, ["ZSCORE", key, g.member()], ["ZCARD", key]])


@family.command(weight=6)
def by_rank(g):
    reach = g.choice([5, 150])
    ends = [g.key("zset"), g.integer(-reach, reach), g.integer(-reach, reach)]
    if g.chance(0.2):
        return ["ZREMRANGEBYRANK", *ends]
    name = g.choice([["ZRANGE"], ["ZREVRANGE"], ["ZRANGESTORE", g.key("zset")]])
    return [*name, *ends, *g.maybe("REV"), *g.maybe("WITHSCORES"), *limit(g, 0.05)]


def range_command(g, ends, kind, count_name):
    return g.choice(
        [
            [g.choice([count_name, f"ZREMRANGE{kind}"]), *ends],
            [g.choice([f"ZRANGE{kind}", f"ZREVRANGE{kind}"]), *ends, *limit(g), *g.maybe("WITHSCORES")],
            ["ZRANGE", *ends, *g.maybe("WITHSCORES"), kind, *g.maybe("REV"), *limit(g)],
            ["ZRANGESTORE", g.key("zset"), *ends, *g.maybe("REV"), *limit(g), kind],
        ]
    )


@family.command(weight=10)
def by_score(g):
    return range_command(g, [g.key("zset"), score_end(g), score_end(g)], "BYSCORE", "ZCOUNT")


@family.command(weight=8)
def by_member(g):
    return range_command(g, [level_key(g), member_end(g), member_end(g)], "BYLEX", "ZLEXCOUNT")


@family.command(weight=4)
def pop(g):
    if g.chance(0.5):
        return [g.choice(["ZPOPMIN", "ZPOPMAX"]), g.key("zset"), *g.maybe(g.integer(-1, 5), chance=0.6)]
    end = g.choice(["MIN", "MAX"] * 5 + ["LEFT"])
    return ["ZMPOP", *operands(g), end, *g.maybe("COUNT", g.integer(0, 70)), *g.maybe("COUNT", chance=0.05)]


@family.command(weight=2)
def pop_that_need_not_wait(g):
    keys, timeout = [g.key("zset"), g.key("zset")], g.choice([0.25, 0.5, 1, 2, -1, "x"])
    one = [g.choice(["BZPOPMIN", "BZPOPMAX"]), *keys, timeout]
    many = ["BZMPOP", timeout, 2, *keys, g.choice(["MIN", "MAX"]), *g.maybe("COUNT", g.integer(0, 4))]
    return [["ZADD", keys[1], 1, g.member()], g.choice([one, many])]


@family.command(weight=12)
def combine(g):
    name, keys = g.choice(["ZUNION", "ZINTER", "ZDIFF"]), operands(g)
    chance = 0.03 if name == "ZDIFF" else 0.4
    options = g.maybe("WEIGHTS", *[score(g) for _ in keys[1:]], chance=chance)
    options += g.maybe("AGGREGATE", g.choice(["SUM", "MIN", "MAX", "COUNT"] * 3 + ["AVG"]), chance=chance)
    if g.chance(0.5):
        return [name, *keys, *options, *g.maybe("WITHSCORES", chance=0.8)]
    return [name + "STORE", g.key("zset"), *keys, *options, *g.maybe("WITHSCORES", chance=0.03)]


@family.command(weight=2)
def zintercard(g):
    return ["ZINTERCARD", *operands(g), *g.maybe("LIMIT", g.integer(-1, 40), chance=0.5)]


@family.command(weight=1)
def picks_that_leave_no_choice(g):
    count = g.choice([0, 10**6, 10**6, "x", -(2**63), 2**62])
    return ["ZRANDMEMBER", g.key("zset"), count, *g.maybe("WITHSCORES"), *g.maybe("more", chance=0.1)]


@family.command()
def picks_from_one_member(g):
    key, count = Key("lone-zset"), g.maybe(g.randint(-3, 2), *g.maybe("WITHSCORES"), chance=0.6)
    return [["ZADD", key, score(g), g.member()], ["ZRANDMEMBER", key, *count], ["DEL", key]]


@family.command(weight=2)
def whole_scan(g):
    options = g.maybe("MATCH", g.choice(["m*", "?", "1*"])) + g.maybe("NOVALUES", chance=0.05)
    return ["ZSCAN", g.key("zset"), g.choice([0] * 9 + ["x"]), "COUNT", 10**6, *options]


family.normalise("ZSCAN", lambda command, reply: [reply[0], unordered_pairs(command, reply[1])])
