"""Subscribing, and what a subscribed connection may do. Deliveries need a second one: see tests/wire."""

from differential import Family, unordered

family = Family(share=0.2)
CHANNELS = ["news", "news.eu", "n*", "[", ""]


def question(g):
    return g.choice(
        [
            ["PUBSUB", g.choice(["CHANNELS", "SHARDCHANNELS"]), *g.maybe(g.choice(CHANNELS))],
            ["PUBSUB", g.choice(["NUMSUB", "SHARDNUMSUB"]), *g.sample(CHANNELS, g.randrange(3))],
            [g.choice(["PUBLISH", "SPUBLISH"]), "unheard", g.value()],
            ["PING", *g.maybe(g.value())],
            ["GET", g.key("string")],
        ]
    )


@family.command()
def unsubscribed(g):
    return question(g)


@family.command(weight=3, in_multi=False, in_script=False)
def subscribed(g):
    """One name to a command, so that each has one reply. Every subscription ends within the step."""
    names = [(g.choice(["", "P", "S"]), g.choice(CHANNELS)) for _ in range(g.randint(1, 3))]
    joins = [[f"{kind}SUBSCRIBE", name] for kind, name in names]
    g.shuffle(names)
    leaves = [[f"{kind}UNSUBSCRIBE", name] for kind, name in names]
    return [*joins, question(g), question(g), *leaves, [g.choice(["", "P", "S"]) + "UNSUBSCRIBE"]]


family.normalise("PUBSUB|CHANNELS PUBSUB|SHARDCHANNELS", unordered)
