"""Reply types. No two wire types compare equal.

A bulk string is `bytes`, a status is `str`, an integer is `int`, an array is `list`, and `$-1` or
RESP3's null is `None`. The rest are below.
"""

from dataclasses import dataclass
from enum import Enum


class Constant(Enum):
    """Python's own True would equal the integer 1, and None already stands for `$-1`."""

    TRUE = "#t"
    FALSE = "#f"
    NULL_ARRAY = "*-1"

    def __repr__(self):
        return self.name


TRUE, FALSE, NULL_ARRAY = Constant


@dataclass(frozen=True)
class Error:
    text: str

    @property
    def code(self):
        return self.text.partition(" ")[0]


@dataclass(frozen=True)
class Double:
    text: str

    def __float__(self):
        return float(self.text)


@dataclass(frozen=True)
class BigNumber:
    text: str


@dataclass(frozen=True)
class Verbatim:
    data: bytes
    format: str = "txt"


class Aggregate(list):
    """A list that equals only another of its own class."""

    def __eq__(self, other):
        return type(self) is type(other) and super().__eq__(other)

    def __ne__(self, other):
        return not self == other

    def __repr__(self):
        return f"{type(self).__name__}({super().__repr__()})"


class Set(Aggregate):
    """The members, in wire order."""


class Push(Aggregate):
    """An out-of-band message."""


class Map(Aggregate):
    """(key, value) tuples in wire order; `dict(reply)` gives look-up."""
