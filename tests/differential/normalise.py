"""Normalisers for replies on which two correct servers may differ. Each takes (command, reply)."""

from harness import Map


class Near:
    """A number that equals another Near within a tolerance."""

    def __init__(self, value, tolerance):
        self.value, self.tolerance = value, tolerance

    def __eq__(self, other):
        return isinstance(other, Near) and abs(self.value - other.value) <= self.tolerance

    def __repr__(self):
        return f"Near({self.value})"


def unordered(_command, reply):
    """The elements of an array, set or map come in any order."""
    return type(reply)(sorted(reply, key=repr)) if isinstance(reply, list) else reply


def unordered_pairs(command, reply):
    """A map, or a flat array of keys and values, whose pairs come in any order."""
    if isinstance(reply, list) and not isinstance(reply, Map):
        return unordered(command, [reply[i : i + 2] for i in range(0, len(reply), 2)])
    return unordered(command, reply)


def near(tolerance):
    """Integers are times and may differ by `tolerance`. Negative ones are codes and must match."""

    def normalise(command, reply):
        if isinstance(reply, list):
            return type(reply)(normalise(command, item) for item in reply)
        return Near(reply, tolerance) if isinstance(reply, int) and reply >= 0 else reply

    return normalise


def ignore_value(_command, reply):
    """Only the reply's type counts, and its length if it is an aggregate."""
    return type(reply).__name__, len(reply) if isinstance(reply, list) else None
