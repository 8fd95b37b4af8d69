"""Random command sequences get the same replies from sherd as from Redis 8.8, and leave the same data."""

import os

import pytest

from differential.comparison import Comparison, Request
from differential.family import family_names, load_family
from differential.source import Source
from differential.steps import MODES, Steps

SEED = int(os.environ.get("SHERD_DIFF_SEED", 1))
STEPS = int(os.environ.get("SHERD_DIFF_STEPS", 500))
CHOSEN = os.environ.get("SHERD_DIFF_FAMILY", "").split(",") if os.environ.get("SHERD_DIFF_FAMILY") else None
# A set may have one more member as a listpack than as an intset. With a wider gap, the encoding of a stored
# union would depend on whether Redis's hash order gave the integers first.
TINY_LIMITS = {
    "hash-max-listpack-entries": 4,
    "hash-max-listpack-value": 16,
    "list-max-listpack-size": 3,
    "set-max-intset-entries": 4,
    "set-max-listpack-entries": 5,
    "set-max-listpack-value": 16,
    "zset-max-listpack-entries": 4,
    "zset-max-listpack-value": 16,
}


@pytest.mark.parametrize("mode_name", MODES)
@pytest.mark.parametrize("name", CHOSEN or [*family_names(), "mixed"])
def test_sherd_matches_redis(redis, server, config, name, mode_name):
    mode = MODES[mode_name]
    families = [load_family(each) for each in (family_names() if name == "mixed" else name.split("+"))]
    normalisers = {command: how for family in families for command, how in family.normalisers.items()}
    how_to_repeat = f"SHERD_DIFF_FAMILY={name} SHERD_DIFF_SEED={SEED} SHERD_DIFF_STEPS={STEPS} -k {mode_name}"
    comparison = Comparison(server, redis, mode.protocol, normalisers, how_to_repeat)
    if mode.tiny:
        limits = TINY_LIMITS | {key: value for family in families for key, value in family.tiny.items()}
        comparison.run([Request(["CONFIG", "SET", *setting]) for setting in limits.items()])
    if mode.events:
        comparison.listen_for_events()

    source = Source(f"{SEED} {name} {mode_name} {config}")
    steps = Steps(source, families, mode)
    remaining = STEPS * (4 if name == "mixed" else max(family.share for family in families))
    while remaining > 0:
        count = source.randint(1, mode.pipeline)
        comparison.run([request for _ in range(count) for request in steps.draw()])
        if mode.events:
            comparison.compare_events()
        remaining -= count
    comparison.compare_data()
