"""What a family of command generators imports."""

from .family import Family
from .normalise import Near, ignore_value, near, unordered, unordered_pairs
from .source import Key, Source

__all__ = ["Family", "Key", "Near", "Source", "ignore_value", "near", "unordered", "unordered_pairs"]
