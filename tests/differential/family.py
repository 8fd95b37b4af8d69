"""A family: weighted generators for a group of commands, and how to compare their replies."""

import functools
import importlib
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

from .source import Source


@dataclass(frozen=True)
class Generator:
    function: Callable[[Source], list]
    weight: float
    in_multi: bool
    in_script: bool

    def commands(self, source):
        made = self.function(source)
        return [list(command) for command in made] if isinstance(made[0], (list, tuple)) else [list(made)]


class Family:
    def __init__(self, tiny=None, share=1):
        """`tiny` maps settings to values under which a few elements reach the large encodings.

        A family whose steps are long, or have little to explore, runs only `share` of the usual number.
        """
        self.share = share
        self.tiny = tiny or {}
        self.generators = []
        self.normalisers = {}

    def command(self, weight=1, *, in_multi=True, in_script=True):
        """Registers a function that takes a Source and returns a command, or a list of commands."""

        def register(function):
            self.generators.append(Generator(function, weight, in_multi, in_script))
            return function

        return register

    def normalise(self, names, normaliser):
        """Passes replies other than errors through `normaliser(command, reply)` before comparing them.

        `names` is "SMEMBERS SINTER", with subcommands as "XINFO|STREAM".
        """
        self.normalisers.update(dict.fromkeys(names.upper().split(), normaliser))


def family_names():
    return sorted(path.stem for path in (Path(__file__).parent / "families").glob("[!_]*.py"))


@functools.cache
def load_family(name):
    return importlib.import_module(f"differential.families.{name}").family
