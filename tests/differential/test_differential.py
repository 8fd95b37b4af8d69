"""Random command sequences get the same replies from sherd as from Redis 8.8, and leave the same data."""

import os
from dataclasses import dataclass

import pytest

from differential.comparison import Comparison, Request
from differential.family import family_names, load_family
from differential.source import Key, Source

SEED = int(os.environ.get("SHERD_DIFF_SEED", 1))
STEPS = int(os.environ.get("SHERD_DIFF_STEPS", 500))
CHOSEN = os.environ.get("SHERD_DIFF_FAMILY", "").split(",") if os.environ.get("SHERD_DIFF_FAMILY") else None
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


@dataclass(frozen=True)
class Mode:
    protocol: int = 2
    pipeline: int = 1  # the most steps written at once
    tiny: bool = False
    multi: bool = False
    script: bool = False
    events: bool = False


MODES = {
    "plain": Mode(),
    "pipelined": Mode(protocol=3, pipeline=40),
    "tiny": Mode(pipeline=40, tiny=True),
    "multi": Mode(protocol=3, pipeline=8, tiny=True, multi=True),
    "script": Mode(pipeline=8, script=True),
    "events": Mode(protocol=3, events=True),
}


def keys_of(commands):
    return list(dict.fromkeys(word for command in commands for word in command if isinstance(word, Key)))


def through_script(source, command):
    """Half of the scripts declare their keys, and half reach them undeclared."""
    if source.chance(0.5) or len(command) > 20:
        return Request(["EVAL", "return redis.pcall(unpack(ARGV))", 0, *command], command)
    tables = {"KEYS": [], "ARGV": []}
    references = []
    for word in command[1:]:
        table = "KEYS" if isinstance(word, Key) else "ARGV"
        tables[table].append(word)
        references.append(f", {table}[{len(tables[table])}]")
    script = f"return redis.pcall('{command[0]}'{''.join(references)})"
    return Request(["EVAL", script, len(tables["KEYS"]), *tables["KEYS"], *tables["ARGV"]], command)


class Steps:
    """Draws steps: short runs of requests that leave the connection outside any transaction."""

    def __init__(self, source, families, mode):
        self.source, self.mode = source, mode
        self.families = families

    def _generator(self):
        generators = self.source.choice(self.families).generators
        return self.source.choices(generators, [generator.weight for generator in generators])[0]

    def _requests(self, generator):
        commands = generator.commands(self.source)
        if self.mode.script and generator.in_script:
            return [through_script(self.source, command) for command in commands]
        return [Request(command) for command in commands]

    def _transaction(self):
        generators = [self._generator() for _ in range(self.source.randint(1, 5))]
        before, *inside = [self._requests(each) for each in generators if each.in_multi] or [[]]
        watched = keys_of(request.words for request in before) or [self.source.key()]
        watch = [Request(["WATCH", *watched])] if self.source.chance(0.4) else []
        return [*watch, *before, Request(["MULTI"]), *sum(inside, []), Request(["EXEC"])]

    def draw(self):
        if self.source.chance(0.02):
            return [Request(command) for command in self.source.sample_key()]
        if self.mode.multi and self.source.chance(0.6):
            requests = self._transaction()
        else:
            requests = self._requests(self._generator())
        touched = keys_of(request.words for request in requests)
        if touched and self.source.chance(0.3):
            requests.append(Request(["OBJECT", "ENCODING", self.source.choice(touched)]))
        return requests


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
    remaining = STEPS * (4 if name == "mixed" else 1)
    while remaining > 0:
        count = source.randint(1, mode.pipeline)
        comparison.run([request for _ in range(count) for request in steps.draw()])
        if mode.events:
            comparison.compare_events()
        remaining -= count
    comparison.compare_data()
