"""Strings and counters: every option in any order, and values on both sides of each encoding's limit."""

from differential import Family

family = Family()

FAR_FUTURE_S = 4_000_000_000
KNOWN_TEXT, KNOWN_DIGEST = "v", "f7042be43fb80714"
BAD_TIMES = [0, -5, "soon", "", 2**63 - 1]


def value(g):
    roll = g.random()
    if roll < 0.2:
        return KNOWN_TEXT
    if roll < 0.3:
        return g.randbytes(g.choice([32, 33, 34, 2047, 2048, 2049, 5000]))
    return g.value()


def deadline(g, may_have_passed=True):
    unit = g.choice(["EX", "px", "EXAT", "PXAT"])
    if g.chance(0.08):
        return [unit, g.choice(BAD_TIMES)]
    if unit.endswith("AT") and may_have_passed and g.chance(0.15):
        return [unit, 1]
    seconds = g.ttl_seconds() + (FAR_FUTURE_S if unit.endswith("AT") else 0)
    return [unit, seconds if unit.startswith("E") else seconds * 1000]


def condition(g, well_formed=True):
    if g.chance(0.5):
        return [g.choice(["IFEQ", "ifne"]), value(g)]
    digests = [KNOWN_DIGEST, KNOWN_DIGEST.upper(), "z" * 16]
    return [g.choice(["IFDEQ", "ifdne"]), g.choice(digests if well_formed else [*digests, "abc"])]


def options(g, *makers, most=3):
    """Any of the options, perhaps repeated or in conflict, and now and then a stray word at the end."""
    chosen = [g.choice(makers) for _ in range(g.randint(0, most))]
    words = [word for maker in chosen for word in ([maker] if isinstance(maker, str) else maker(g))]
    return words + g.maybe(g.choice(["EX", "IFEQ", "PERSIST", "KEEPTTL", "NX", "BYINT", "?"]), chance=0.04)


@family.command(weight=12)
def set_(g):
    if g.chance(0.1):
        # Never with GET, since Redis then replies twice to a digest of the wrong length.
        return ["SET", g.key("string"), value(g), *condition(g, well_formed=False)]
    return ["SET", g.key("string"), value(g), *options(g, "NX", "xx", "GET", "KEEPTTL", deadline, condition)]


@family.command(weight=3)
def older_sets(g):
    if g.chance(0.5):
        return [g.choice(["SETNX", "GETSET"]), g.key("string"), value(g)]
    time = g.choice(BAD_TIMES) if g.chance(0.2) else g.ttl_seconds() * 1000
    return [g.choice(["SETEX", "PSETEX"]), g.key("string"), time, value(g)]


def pairs(g):
    return g.some(lambda: (g.key("string"), value(g)), 3)


@family.command(weight=3)
def mset(g):
    return [g.choice(["MSET", "MSETNX"]), *pairs(g), *g.maybe(g.key("string"), chance=0.1)]


@family.command(weight=3)
def msetex(g):
    words = pairs(g)
    count = g.choice([0, -1, "x", 20, 2**31]) if g.chance(0.1) else len(words) // 2
    return ["MSETEX", count, *words, *options(g, "NX", "XX", "KEEPTTL", lambda g: deadline(g, False), most=2)]


@family.command(weight=8)
def read(g):
    if g.chance(0.3):
        return ["MGET", *g.keys("string")]
    return [g.choice(["GET", "GET", "STRLEN", "DIGEST", "GETDEL"]), g.key("string")]


@family.command(weight=3)
def getex(g):
    return ["GETEX", g.key("string"), *options(g, "PERSIST", deadline, deadline, most=2)]


@family.command(weight=3)
def delex(g):
    rest = g.choice([[], ["IFEQ"], ["IF", "x"]]) if g.chance(0.3) else condition(g, well_formed=False)
    return ["DELEX", g.key("string"), *rest]


@family.command(weight=4)
def getrange(g):
    return [g.choice(["GETRANGE", "SUBSTR"]), g.key("string"), g.integer(), g.integer()]


@family.command(weight=4)
def edit(g):
    if g.chance(0.5):
        return ["APPEND", g.key("string"), value(g)]
    offset = g.choice(
        [g.randint(0, 20), g.randint(0, 20), g.randint(2030, 2060), -1, "x", 2**29, 2**63 - 1]
    )
    return ["SETRANGE", g.key("string"), offset, value(g)]


def counter(g):
    return g.key("counter" if g.chance(0.8) else "string")


@family.command(weight=3)
def reset_counter(g):
    return g.choice([["DEL", counter(g)], ["SET", counter(g), g.integer()], ["SET", counter(g), g.real()]])


@family.command(weight=6)
def incr(g):
    name = g.choice(["INCR", "DECR", "INCRBY", "DECRBY", "INCRBYFLOAT"])
    amount = [g.real()] if name == "INCRBYFLOAT" else [g.integer()] if name.endswith("BY") else []
    return [name, counter(g), *amount]


@family.command(weight=10)
def increx(g):
    step, number = g.choice([("BYINT", g.integer), ("BYINT", g.integer), ("BYFLOAT", g.real)])
    groups = [
        g.maybe(step, number(), chance=0.8),
        g.maybe("LBOUND", number()),
        g.maybe("ubound", number()),
        g.maybe("SATURATE", chance=0.5),
        g.maybe(*deadline(g)),
        g.maybe("PERSIST", chance=0.1),
        g.maybe("ENX", chance=0.15),
    ]
    groups.append(g.maybe(*g.choice(groups), chance=0.05))
    g.shuffle(groups)
    return ["INCREX", counter(g), *sum(groups, [])]


@family.command(weight=3)
def lcs(g):
    keys = [g.key("string"), g.key("string")]
    texts = ["".join(g.choices("abc", k=g.choice([3, 20, 64, 65, 200]))) for _ in keys]
    fill = [["SET", key, text] for key, text in zip(keys, texts) if g.chance(0.6)]
    words = options(g, "LEN", "IDX", "IDX", "WITHMATCHLEN", lambda g: ["MINMATCHLEN", g.integer(-1, 4)])
    return [*fill, ["LCS", *keys, *words]]
