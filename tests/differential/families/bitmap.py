"""Bits, bit ranges and bit fields, on strings long enough to reach the vector loops."""

from differential import Family

family = Family()

BAD_OFFSETS = [-1, "x", "", 2**32, 2**63, "#", "#-1"]
OPERATORS = ["AND", "or", "XOR", "NOT", "DIFF", "DIFF1", "ANDOR", "ONE"]


def key(g):
    return g.key("bits" if g.chance(0.9) else "string")


def offset(g):
    return g.choice(BAD_OFFSETS) if g.chance(0.03) else g.randrange(g.choice([16, 100, 100, 20_000]))


@family.command(weight=4)
def fill(g):
    """Mostly a long run of equal bits, for BITPOS to skip, and then random ones."""
    run = g.choice([b"\x00", b"\xff"]) * g.choice([0, 0, 1, 8, 127, 300, 2500])
    content = run + g.randbytes(g.choice([0, 1, 5, 33, 600]))
    return ["DEL", key(g)] if g.chance(0.2) else ["SET", key(g), content]


@family.command(weight=5)
def single_bit(g):
    if g.chance(0.4):
        return ["GETBIT", key(g), offset(g)]
    return ["SETBIT", key(g), offset(g), g.choice([2, -1, "x"]) if g.chance(0.05) else g.randrange(2)]


def bit_range(g):
    reach = g.choice([10, 100, 3000])
    unit = g.choice(["BIT", "bit", "BYTE", "BYTE", "WORD"])
    return [g.integer(-reach, reach), g.integer(-reach, reach), unit, "?"][
        : g.choice([0, 1, 2, 2, 3, 3, 3, 4])
    ]


@family.command(weight=5)
def bitcount(g):
    return ["BITCOUNT", key(g), *bit_range(g)]


@family.command(weight=6)
def bitpos(g):
    return ["BITPOS", key(g), g.integer(0, 1), *bit_range(g)]


@family.command(weight=6)
def bitop(g):
    operator, destination = "NAND" if g.chance(0.03) else g.choice(OPERATORS), key(g)
    sources = g.some(lambda: key(g), 1 if operator == "NOT" and g.chance(0.8) else 4)
    return [["BITOP", operator, destination, *sources], ["GET", destination]]


def field_step(g, actions):
    action = g.choice(actions)
    if action == "OVERFLOW":
        return [action, "BOUNCE" if g.chance(0.03) else g.choice(["WRAP", "sat", "SAT", "FAIL"])]
    width = g.choice([1, 2, 5, 8, 13, 32, 62, 63])
    kind = g.choice(["u64", "i0", "i65", "I8", "", "i"]) if g.chance(0.03) else g.choice("iu") + str(width)
    place = f"#{g.randrange(4)}" if g.chance(0.3) else offset(g)
    amount = g.integer() if g.chance(0.5) else g.randint(-(2**width), 2**width - 1)
    return [action, "i64" if g.chance(0.1) else kind, place, *([] if action == "GET" else [amount])]


@family.command(weight=10)
def bitfield(g):
    actions = ["GET", "SET", "INCRBY", "OVERFLOW"]
    name = "BITFIELD_RO" if g.chance(0.15) else "BITFIELD"
    if name == "BITFIELD_RO" and g.chance(0.8):
        actions = ["GET"]
    words = g.some(lambda: field_step(g, actions), 5)
    return [name, key(g), *(words[:-1] if g.chance(0.03) else words)]
