"""MULTI, EXEC, DISCARD, WATCH and UNWATCH: what is queued, what aborts, and what counts as a change."""

from differential import Family

family = Family()
step = {"in_multi": False, "in_script": False}


def ordinary(g):
    """A read, a write, a write that changes nothing, or a command that fails as it runs."""
    key = g.key("string")
    return g.choice(
        [
            ["GET", key],
            ["SET", key, g.value()],
            ["SET", key, g.value(), "NX"],
            ["SET", key, g.value(), "EX", "soon"],
            ["INCR", key],
            ["DEL", key],
            ["PERSIST", key],
            ["EXPIRE", key, g.choice([-1, g.ttl_seconds()])],
            ["RENAME", key, g.key("string")],
            ["COPY", key, g.key("string"), "REPLACE"],
            ["MOVE", key, 1],
            ["MSET", *g.some(lambda: (g.key("string"), g.value()))],
            ["MGET", *g.keys()],
            ["PING"],
            ["DBSIZE"],
        ]
    )


def disturbance(g):
    if g.chance(0.15):
        return g.choice([["SELECT", g.randrange(2)], ["SWAPDB", 0, g.randrange(3)], ["UNWATCH"]])
    return g.choice([["FLUSHDB"], ["FLUSHALL"]]) if g.chance(0.01) else ordinary(g)


def misplaced(g):
    """Commands that are refused at once inside MULTI. Only some of them doom the transaction."""
    return g.choice(
        [
            ["NOSUCHCOMMAND", "x"],
            ["GET"],
            ["OBJECT", "NOSUCHSUBCOMMAND"],
            ["MULTI"],
            ["MULTI", "extra"],
            ["WATCH", g.key()],
            ["WATCH"],
            ["UNWATCH", "extra"],
            ["EXEC", "extra"],
            ["DISCARD", "extra"],
        ]
    )


def several(g, make, most):
    return [make(g) for _ in range(g.randint(0, most))]


@family.command(weight=4, **step)
def transaction(g):
    return [["MULTI"], *several(g, disturbance, 5), ["EXEC"], ["SELECT", 0]]


@family.command(weight=8, **step)
def watched_transaction(g):
    watches = [["WATCH", *g.keys("string", 3)] for _ in range(g.randint(1, 2))]
    body = several(g, ordinary, 3)
    return [*watches, *several(g, disturbance, 3), ["MULTI"], *body, ["EXEC"], ["SELECT", 0]]


@family.command(weight=3, **step)
def faulty_transaction(g):
    body = [misplaced(g), *several(g, ordinary, 3)]
    g.shuffle(body)
    return [["MULTI"], *body, [g.choice(["EXEC", "EXEC", "DISCARD"])]]


@family.command(weight=2, **step)
def discarded_transaction_forgets_its_watches(g):
    key = g.key("string")
    discarded = [["WATCH", key], ["MULTI"], ordinary(g), ["DISCARD"]]
    return [*discarded, ["SET", key, g.value()], ["MULTI"], ["GET", key], ["EXEC"]]


@family.command(weight=2, **step)
def outside_a_transaction(g):
    return g.choice([["EXEC"], ["DISCARD"], ["UNWATCH"], ["WATCH", g.key()], ["WATCH"], ["EXEC", "extra"]])
