"""Hashes in every encoding, with and without field deadlines."""

from differential import Family, Key, near, unordered, unordered_pairs

family = Family()

YEAR_2100_SECONDS = 4_102_444_800
LAST_DEADLINE_MS = 2**46 - 1


def names(g):
    if g.chance(0.05):
        return [f"m{i}" for i in range(g.choice([20, 30, 200, 512, 513]))]
    return g.some(g.member)


def pairs(g):
    fields = names(g)
    value = g.value if len(fields) < 10 else lambda: g.randrange(100)
    return [word for field in fields for word in (field, value())]


def field_list(g, words, step=1):
    count = g.integer(0, 3) if g.chance(0.05) else len(words) // step
    return ["FIELD" if g.chance(0.02) else g.choice(["FIELDS", "fields"]), count, *words]


def in_any_order(g, *parts):
    parts = list(parts)
    if g.chance(0.3):
        g.shuffle(parts)
    return [word for part in parts for word in part]


def absolute_time(g, per_second):
    """Few different ones, so that GT and LT meet equal deadlines."""
    if g.chance(0.2):
        return g.choice([0, 1, 1, -1, "x", LAST_DEADLINE_MS + 1, 2**63 - 1])
    return (YEAR_2100_SECONDS + g.randrange(4)) * per_second + g.randrange(2)


def relative_time(g, per_second):
    return g.choice([0, -1, "", LAST_DEADLINE_MS]) if g.chance(0.2) else g.ttl_seconds() * per_second


def deadline_option(g):
    return g.choice(
        [
            ["EX", relative_time(g, 1)],
            ["PX", relative_time(g, 1000)],
            ["EXAT", absolute_time(g, 1)],
            ["PXAT", absolute_time(g, 1000)],
            ["KEEPTTL"],
            ["PERSIST"],
            [],
        ]
    )


@family.command(weight=12)
def hset(g):
    return [g.choice(["HSET", "HSET", "HMSET"]), g.key("hash"), *pairs(g), *g.maybe("odd", chance=0.03)]


@family.command(weight=3)
def start_again(g):
    key = g.key("hash")
    return [["DEL", key], ["HSET", key, *g.some(lambda: (g.member(), g.randrange(9)), 8)]]


@family.command(weight=8)
def change_one_field(g):
    name, argument = g.choice([("HSETNX", g.value), ("HINCRBY", g.integer), ("HINCRBYFLOAT", g.real)])
    return [name, g.key("hash"), g.member(), argument()]


@family.command(weight=5)
def read_one_field(g):
    return [g.choice(["HGET", "HEXISTS", "HSTRLEN"]), g.key("hash"), g.member()]


@family.command(weight=5)
def many_fields(g):
    return [g.choice(["HMGET", "HDEL"]), g.key("hash"), *names(g)]


@family.command(weight=4)
def read_all(g):
    return [g.choice(["HLEN", "HGETALL", "HKEYS", "HVALS"]), g.key("hash")]


@family.command(weight=8)
def hexpire(g):
    name, time, per_second = g.choice(
        [
            ("HEXPIRE", relative_time, 1),
            ("HPEXPIRE", relative_time, 1000),
            ("HEXPIREAT", absolute_time, 1),
            ("HPEXPIREAT", absolute_time, 1000),
        ]
    )
    conditions = [g.choice(["NX", "XX", "GT", "LT"]) for _ in range(g.choice([0, 0, 0, 1, 1, 1, 2]))]
    return [name, g.key("hash"), time(g, per_second), *in_any_order(g, conditions, field_list(g, names(g)))]


@family.command(weight=8)
def listed_fields(g):
    name = g.choice(["HTTL", "HPTTL", "HEXPIRETIME", "HPEXPIRETIME", "HPERSIST", "HGETDEL"])
    return [name, g.key("hash"), *field_list(g, names(g))]


@family.command(weight=4)
def hgetex(g):
    second = deadline_option(g) if g.chance(0.05) else []
    return ["HGETEX", g.key("hash"), *in_any_order(g, deadline_option(g), second, field_list(g, names(g)))]


@family.command(weight=6)
def hsetex(g):
    condition = g.maybe("FNX", chance=0.2) + g.maybe("FXX", chance=0.2)
    fields = field_list(g, pairs(g), step=2)
    return ["HSETEX", g.key("hash"), *in_any_order(g, condition, deadline_option(g), fields)]


@family.command()
def picks_that_leave_no_choice(g):
    count = g.choice([0, 10**6, 10**6, "x", 2**62, -(2**63)])
    return ["HRANDFIELD", g.key("hash"), count, *g.maybe(g.choice(["WITHVALUES", "WITHVALUES", "more"]))]


@family.command()
def picks_from_one_field(g):
    key, count = Key("lone-hash"), g.maybe(g.randint(-3, 2), *g.maybe("WITHVALUES"), chance=0.6)
    return [["HSET", key, g.member(), g.value()], ["HRANDFIELD", key, *count], ["DEL", key]]


@family.command(weight=2)
def whole_scan(g):
    options = g.maybe("MATCH", g.choice(["m*", "?"])) + g.maybe("NOVALUES")
    return ["HSCAN", g.key("hash"), 0, "COUNT", 10**6, *options]


def fields_or_pairs(command, reply):
    if not isinstance(reply, list):
        return reply
    flat_pairs = "WITHVALUES" in command or (command[0] == "HSCAN" and "NOVALUES" not in command)
    if flat_pairs and reply and not isinstance(reply[0], list):
        return sorted(zip(reply[::2], reply[1::2]))
    return sorted(reply)


family.normalise("HKEYS HVALS", unordered)
family.normalise("HGETALL", unordered_pairs)
family.normalise("HRANDFIELD", fields_or_pairs)
family.normalise("HSCAN", lambda command, reply: [reply[0], fields_or_pairs(command, reply[1])])
family.normalise("HTTL HEXPIRETIME", near(20))
family.normalise("HPTTL HPEXPIRETIME", near(20_000))
