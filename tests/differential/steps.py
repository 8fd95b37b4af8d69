"""The modes of a random run, and drawing its requests from the families."""

from dataclasses import dataclass

from .comparison import Request
from .source import Key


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
