#!/usr/bin/env python3
"""Compares resident bytes per item, beyond the user's own, on data whose lengths vary as real data's do.

Strings are measured when they are new, and again after random overwrites with other lengths. Collections are
many and grow side by side.
"""

import itertools
import random
import re
import socket
import time
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from contest import Contest, Figures, LoadFailed, Server, argument_parser, print_results

BATCH_BYTES = 60_000
SETTLE_SECONDS = 2  # Buffers go back, and defragmentation has a little time.
OVERWRITES_PER_KEY = 3
COLLECTION_ITEMS = 300_000
SCORE_BYTES = 8

Command = list[bytes]


class Shape(NamedTuple):
    size: int  # The count of strings, or of items in each collection.
    least_bytes: int
    most_bytes: int

    def __str__(self) -> str:
        most = f"-{self.most_bytes}" if self.least_bytes < self.most_bytes else ""
        return re.sub(r"000\b", "K", f"{self.size} x {self.least_bytes}{most}")

    def text(self, lengths: random.Random, start: bytes = b"") -> bytes:
        return start.ljust(lengths.randint(self.least_bytes, self.most_bytes), b"x")


STRINGS = [
    Shape(500_000, 1, 100),
    Shape(500_000, 10, 500),
    Shape(300_000, 1, 2000),
    Shape(100_000, 4096, 4096),
    Shape(100_000, 2000, 8000),
    Shape(20_000, 8000, 40_000),
    Shape(2000, 200_000, 200_000),
    Shape(1000, 200_000, 900_000),
]
COLLECTIONS = [Shape(size, *lengths) for size in (3, 20, 150, 3000) for lengths in ((6, 40), (10, 300))]
KINDS = ["hash", "set", "zset", "list", "stream"]


def encode(command: Command) -> bytes:
    return b"*%d\r\n" % len(command) + b"".join(b"$%d\r\n%s\r\n" % (len(word), word) for word in command)


def batches(commands: Iterable[Command]) -> Iterator[bytearray]:
    batch = bytearray()
    for command in commands:
        batch += encode(command)
        if len(batch) >= BATCH_BYTES:
            yield batch
            batch = bytearray()
    yield batch


class Load:
    """Sends the same commands to every server, and knows how many of the stored bytes are the user's."""

    def __init__(self, servers: list[Server]) -> None:
        self.empty_bytes = {server: server.resident_bytes() for server in servers}
        self.own_bytes = 0
        self.random = random.Random(1)
        self.figures: dict[str, Figures] = {server.label: {} for server in servers}

    def measure(self, figure: str, commands: Iterable[Command], items: int) -> None:
        links = [socket.create_connection(("127.0.0.1", server.port)) for server in self.empty_bytes]
        for batch, link in ((batch, link) for batch in batches(commands) for link in links):
            link.sendall(batch + encode([b"PING"]))
            replies = b"\n"
            while not replies.endswith(b"+PONG\r\n"):
                received = link.recv(BATCH_BYTES)
                replies += received
                if not received or b"\n-" in replies:
                    raise LoadFailed(f"the server answered {replies[-200:]!r}")
        for link in links:
            link.close()
        time.sleep(SETTLE_SECONDS)
        for server, empty in self.empty_bytes.items():
            self.figures[server.label][figure] = (server.resident_bytes() - empty - self.own_bytes) / items

    def set_strings(self, shape: Shape, numbers: Iterable[int], sizes: list[int]) -> Iterator[Command]:
        for number in numbers:
            key, value = b"key:%010d" % number, shape.text(self.random)
            self.own_bytes += len(key) + len(value) - sizes[number]
            sizes[number] = len(key) + len(value)
            yield [b"SET", key, value]

    def strings(self, shape: Shape) -> None:
        count, sizes = shape.size, [0] * shape.size
        self.measure("new", self.set_strings(shape, range(count), sizes), count)
        numbers = self.random.choices(range(count), k=OVERWRITES_PER_KEY * count)
        self.measure("overwritten", self.set_strings(shape, numbers, sizes), count)

    def add_items(self, kind: str, shape: Shape) -> Iterator[Command]:
        for item, number in itertools.product(range(shape.size), range(COLLECTION_ITEMS // shape.size)):
            key, name = b"key:%d" % number, b"i%04d" % item
            text, score = shape.text(self.random, name), b"%d" % self.random.randrange(10**9)
            command, other_bytes = {
                "hash": ([b"HSET", key, name, text], len(name)),
                "set": ([b"SADD", key, text], 0),
                "zset": ([b"ZADD", key, score, text], SCORE_BYTES),
                "list": ([b"RPUSH", key, text], 0),
                "stream": ([b"XADD", key, b"*", name[:1], text], 1),
            }[kind]
            self.own_bytes += len(text) + other_bytes + (len(key) if item == 0 else 0)
            yield command


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--match", default="", help="only the rows whose names match this expression")
    parser.set_defaults(sherd=parser.get_default("sherd") + " --appendonly no")  # As the peers have it.
    arguments = parser.parse_args()
    contest = Contest(arguments)

    contest.print_heading()
    for kind, shape in [*itertools.product(["string"], STRINGS), *itertools.product(KINDS, COLLECTIONS)]:
        name = f"{kind} {shape}"
        if not re.search(arguments.match, name):
            continue
        with contest.servers() as servers:
            time.sleep(0.2)
            load = Load(servers)
            if kind == "string":
                load.strings(shape)
            else:
                load.measure("new", load.add_items(kind, shape), COLLECTION_ITEMS)
        print_results(name, load.figures)


if __name__ == "__main__":
    main()
