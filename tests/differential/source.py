"""The seeded source of keys and arguments that generators draw from."""

import random

KEYS_PER_KIND = 6
WRONG_TYPE_CHANCE = 0.06
BAD_ARGUMENT_CHANCE = 0.03

# One command that makes a key of each basic type, so that a family run alone still meets the others.
SAMPLE_OF_KIND = {
    "string": ["SET", "text"],
    "list": ["RPUSH", "m1", "2", "m3"],
    "hash": ["HSET", "m1", "1", "m2", "text"],
    "set": ["SADD", "m1", "m2", "3"],
    "zset": ["ZADD", "1", "m1", "2.5", "m2"],
    "stream": ["XADD", "1-1", "m1", "text"],
}
EDGE_INTEGERS = [
    sign * 2**bits + step for bits in (7, 12, 15, 31, 63) for sign in (1, -1) for step in (-1, 0)
]
BAD_NUMBERS = ["", "x", "1.5x", " 1", "1 ", "+1", "01", "-0", "1e", "nan", "99999999999999999999"]
EDGE_REALS = ["inf", "-inf", "+inf", "0.1", "1e10", "-1.5e-7", "3.0", "1e300", "9007199254740993", ".5"]
ODD_STRINGS = [b"", b" ", b"\x00", b"a\x00b", b"\r\n", b"\xff\xfe", b"007", b"-0", b"1.0", b"+1"]


class Key(str):
    """An argument that names a key: its encoding is compared, and scripts may declare it."""


class Source(random.Random):
    def chance(self, probability):
        return self.random() < probability

    def key(self, kind=None):
        """One of a few keys that mostly hold `kind` (any word), and now and then one of another type."""
        if kind is None or self.chance(WRONG_TYPE_CHANCE):
            kind = self.choice(list(SAMPLE_OF_KIND))
        return Key(f"{kind}:{self.randrange(KEYS_PER_KIND)}")

    def keys(self, kind=None, most=4):
        return self.some(lambda: self.key(kind), most)

    def some(self, make, most=4):
        """One to `most` results of `make()`, flattened if they are lists or tuples."""
        made = [make() for _ in range(self.randint(1, most))]
        return [word for item in made for word in (item if isinstance(item, (list, tuple)) else [item])]

    def maybe(self, *words, chance=0.3):
        """The words or nothing, for `*source.maybe("COUNT", 3)`."""
        return list(words) if self.chance(chance) else []

    def member(self, variety=12):
        """A field or member from a small pool, so that repeats are common."""
        roll, number = self.random(), self.randrange(variety)
        if roll < 0.03:
            return self.choice(ODD_STRINGS)
        if roll < 0.05:
            return f"long{number % 2}".ljust(70, "x")
        return str(number) if roll < 0.4 else f"m{number}"

    def value(self):
        """A number, a short or long text, or binary data."""
        roll = self.random()
        if roll < 0.3:
            return str(self.integer())
        if roll < 0.4:
            return self.randbytes(self.choice([1, 7, 20, 44, 45, 64, 65, 300]))
        return self.member()

    def integer(self, low=-10, high=10):
        """Mostly in [low, high]; now and then huge or malformed. Use randint() for a safe one."""
        if self.chance(BAD_ARGUMENT_CHANCE):
            return self.choice(BAD_NUMBERS)
        return self.choice(EDGE_INTEGERS) if self.chance(0.04) else self.randint(low, high)

    def real(self):
        """Mostly a small multiple of a quarter; now and then extreme or malformed."""
        if self.chance(BAD_ARGUMENT_CHANCE):
            return self.choice(BAD_NUMBERS)
        return self.choice(EDGE_REALS) if self.chance(0.1) else f"{self.randint(-20, 20) / 4:g}"

    def ttl_seconds(self):
        """Longer than any run, and far enough apart that GT and LT do not depend on the clock."""
        return self.randint(1, 10**6) * 1000

    def sample_key(self):
        """Commands that replace some key with a small value of the type that its name suggests."""
        key = self.key()
        name, *arguments = SAMPLE_OF_KIND[key.partition(":")[0]]
        return [["DEL", key], [name, key, *arguments]]
