#!/usr/bin/env python3
"""Checks that memory limits hold, that freed memory goes back, and that no change of size stalls clients.

density    fills with several counts and sizes of each kind of item; resident bytes beyond the user's own
overload   writes several times the limit: strings under each policy, then other kinds of data, each time in
           one size and then in changing sizes; the worst used and resident memory, per limit
zipf       a cache-aside load whose keys follow Zipf's law; the misses at the same limit
return     deletes 90% of the keys at random; resident memory per live data, and the time that took
pauses     another client's slowest reply while keys are added, flushed or expire, and a large set goes

Peers take part in zipf and pauses; the others have fixed targets. It fails if a target is missed.
"""

import argparse
import itertools
import random
import re
import socket
import string
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from contest import ROOT, Contest, Figures, Server, argument_parser, print_results

MILLION = 1_000_000
POLICIES = ["noeviction", "volatile-ttl"] + [
    f"{keys}-{order}" for keys in ("allkeys", "volatile") for order in ("lru", "lfu", "lrm", "random")
]
SET_KEYS = "SET key:{seq} {value}"
MEBIBYTE = 1 << 20
WATCHED_SECONDS = 8  # A server that takes longer to empty has shown its pauses by then.
HOST_SECONDS = 5  # A virtual machine may stall while its host takes back memory that was just freed.
NOISE, FLUSH = "noise, ms", "FLUSHALL ASYNC, ms"  # These figures have no target.
NUMBER_BYTES = 10  # Of {seq} and {key}.


class Item(NamedTuple):
    """A command that adds one item. Each @ stands for a letter that tells the commands of a load apart."""

    command: str
    fixed_bytes: int  # The user's own, besides {seq} and the values.
    target_bytes: int


ITEMS = {
    "strings": Item("SET ke@:{seq} {value}", 4, 16),
    "strings-ttl": Item("SET ke@:{seq} {value} EX 100000", 4, 24),
    "small-hashes": Item("HSET use@:{seq} name {value} city {value} age 28", 18, 32),
    "large-set": Item("SADD likes use@:{seq}{value}", 5, 12),
    "large-zset": Item("ZADD rank {num} playe@:{seq}{value}", 15, 20),
}
# Counts of items, and the least and most bytes of their values.
SHAPES = [
    (400_000, 32, 32),
    (1_700_000, 8, 8),
    (1_100_000, 1, 100),
    (900_000, 300, 300),
    (1_000_000, 1000, 1000),
]

# Counts of strings, and their bytes.
RETURNS = [(10 * MILLION, 32), (2000, MEBIBYTE), (600, 3 * MILLION)]

SET_IN_SCRIPT = "EVAL \"redis.pcall('SET', KEYS[1], ARGV[1])\" 1 key:{seq} {value}"


class Overload(NamedTuple):
    command: str
    sizes: list[int]  # Of what it stores: the steady one, and then the changing ones.
    items_per_key: int = 200  # If the command has {key}.


OVERLOADS = {
    "tiny strings": Overload(SET_KEYS, [8, 60, 20]),
    "long strings": Overload(SET_KEYS, [20_000, 300_000, 3000, 100_000]),
    "very long strings": Overload(SET_KEYS, [MEBIBYTE, 600_000, 1_500_000]),
    "hashes": Overload("HSET hash:{key} field:{conn}{turn} {value}", [50, 500, 20]),
    "sets": Overload("SADD set:{key} {conn}{turn}{value}", [50, 500, 20]),
    "sorted sets": Overload("ZADD zset:{key} {num} {conn}{turn}{value}", [50, 500, 20]),
    "lists": Overload("RPUSH list:{key} {value}", [100, 2000, 30]),
    "streams": Overload("XADD stream:{key} * field {value}", [100, 2000, 30]),
    "long lists": Overload("RPUSH list:{key} {value}", [1000, 300], 5000),
    "long entries": Overload("XADD stream:{key} * field {value}", [300_000, MEBIBYTE], 4),
    "scripts": Overload(
        "EVAL \"redis.call('SETRANGE', KEYS[1], ARGV[1], 'x')\" 1 key:{seq} {size}",
        [100_000, 500, 9000],
    ),
}


class Client:
    """For commands whose replies are one line or one string."""

    def __init__(self, server: Server) -> None:
        self.socket = socket.create_connection(("127.0.0.1", server.port))
        self.replies = self.socket.makefile("rb")

    def pipeline(self, commands: Sequence[str]) -> list[bytes | None]:
        self.socket.sendall("".join(f"{command}\r\n" for command in commands).encode())
        return [self._read() for _ in commands]

    def __call__(self, command: str) -> bytes:
        return self.pipeline([command])[0] or b""

    def _read(self) -> bytes | None:
        line = self.replies.readline()
        if not line or line.startswith(b"-"):
            raise SystemExit(f"the server answered {line!r}")
        if line.startswith(b"$"):
            return None if line == b"$-1\r\n" else self.replies.read(int(line[1:]) + 2)[:-2]
        return line[1:-2]

    def used_bytes(self) -> int:
        return int(self("INFO memory").partition(b"used_memory:")[2].split()[0])


def worst_during(work: Callable[[], Any], sample: Callable[[], Figures], pause: float) -> Figures:
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(work)
        worst = sample()
        while not running.done():
            time.sleep(pause)
            worst = {name: max(value, worst[name]) for name, value in sample().items()}
        running.result()
    return worst


class Checks:
    def __init__(self, contest: Contest, arguments: argparse.Namespace) -> None:
        self.contest = contest
        self.driver: str = arguments.driver
        self.scale: float = arguments.scale
        self.limit: int = arguments.limit * MEBIBYTE
        self.match: str = arguments.match
        self.misses: list[str] = []

    def scaled(self, amount: int) -> int:
        return int(amount * self.scale)

    def load(self, server: Server, command: str, turns: int, keys: int = 0, value_bytes: int = 32) -> None:
        limits = ["--turns", turns, "--keys", keys or turns, "--seconds", 3600, "--bytes", value_bytes]
        depth = max(1, min(64, MEBIBYTE // 16 // value_bytes))
        group = ["--connections", 4, "--depth", depth, "--run", command.replace("{size}", str(value_bytes))]
        self.contest.run_load([self.driver, "--port", server.port, *limits, *group])

    def report(
        self, name: str, measure: Callable[..., Figures], *arguments: object, with_peers: bool = False
    ) -> dict[str, Figures]:
        if not re.search(self.match, name):
            return {}
        with self.contest.servers() as servers:
            results = {each.label: measure(each, *arguments) for each in servers[: None if with_peers else 1]}
        print_results(name, results)
        return results

    def expect(self, name: str, figure: str, value: float, most: float) -> None:
        if value > most:
            self.misses.append(f"{name}, {figure}: {value:.1f} is above {most:.1f}")

    def check(self, name: str, targets: Figures, measure: Callable[..., Figures], *arguments: object) -> None:
        """A target holds for the figures whose names start with its own."""
        for figure, value in self.report(name, measure, *arguments).get("sherd", {}).items():
            self.expect(name, figure, value, next(targets[key] for key in targets if figure.startswith(key)))

    def compare(self, name: str, share: float, measure: Callable[..., Figures], *arguments: object) -> None:
        """Figures must be within `share` of each peer's, or within the least noise that a server saw."""
        results = self.report(name, measure, *arguments, with_peers=True)
        noise = min((figures.get(NOISE, 0) for figures in results.values()), default=0)
        ours = results.pop("sherd", {})
        for figure, theirs in itertools.product(sorted(ours.keys() - {NOISE, FLUSH}), results.values()):
            self.expect(name, figure, ours[figure], max(share * theirs[figure], noise))

    def density(self, server: Server, item: Item, count: int, least_bytes: int, most_bytes: int) -> Figures:
        time.sleep(0.2)
        empty, own_bytes, sizes = server.resident_bytes(), 0, random.Random(1)
        letters = string.ascii_letters + string.digits if least_bytes < most_bytes else "y"
        turns = self.scaled(count) // len(letters)
        for letter in letters:
            value_bytes = sizes.randint(least_bytes, most_bytes)
            self.load(server, item.command.replace("@", letter), turns, value_bytes=value_bytes)
            own_bytes += item.fixed_bytes + NUMBER_BYTES + item.command.count("{value}") * value_bytes
        time.sleep(1.5)  # Buffers go back.
        lengths = f"{least_bytes}-{most_bytes}" if least_bytes < most_bytes else least_bytes
        overhead = ((server.resident_bytes() - empty) / turns - own_bytes) / len(letters)
        return {f"{self.scaled(count) // 1000}K x {lengths} B": overhead}

    def overload(self, server: Server, policy: str, load: Overload) -> Figures:
        client, limit, empty = Client(server), self.limit, server.resident_bytes()
        client(f"CONFIG SET maxmemory {limit} maxmemory-policy {policy}")

        def write(*sizes: int) -> None:
            for value_bytes in sizes:
                turns = 2 * limit // (value_bytes + 40)
                keys = turns // load.items_per_key + 1 if "{key}" in load.command else 0
                self.load(server, load.command, turns, keys, value_bytes)

        def sample() -> Figures:
            resident = server.resident_bytes() - empty
            return {
                "used, % of limit": 100 * client.used_bytes() / limit,
                "resident, %": 100 * resident / limit,
            }

        steady = worst_during(lambda: write(load.sizes[0]), sample, 0.01)
        changing = worst_during(lambda: write(*load.sizes[1:]), sample, 0.01)
        return steady | {name.partition(",")[0] + ", changing": value for name, value in changing.items()}

    def zipf(self, server: Server, policy: str, value_bytes: int) -> Figures:
        client, keys, value = Client(server), self.scaled(300_000), "v" * value_bytes
        limit = client.used_bytes() + keys * (value_bytes + 64) // 10
        client(f"CONFIG SET maxmemory {limit} maxmemory-policy {policy}")
        weights = list(itertools.accumulate(rank**-0.99 for rank in range(1, keys + 1)))
        requests = random.Random(1).choices(range(keys), cum_weights=weights, k=3 * keys)
        misses = 0
        for first in range(0, len(requests), 100):
            names = [f"key:{number:010}" for number in requests[slice(first, first + 100)]]
            found = client.pipeline([f"GET {name}" for name in names])
            missing = [name for name, reply in zip(names, found) if reply is None]
            client.pipeline([f"SET {name} {value}" for name in missing])
            misses += len(missing) if first >= keys else 0
        return {"misses, %": 100 * misses / (2 * keys)}

    def memory_return(self, server: Server, count: int, value_bytes: int) -> Figures:
        client, keys = Client(server), self.scaled(count)
        empty_resident, empty_used = server.resident_bytes(), client.used_bytes()
        self.load(server, SET_KEYS, keys, value_bytes=value_bytes)
        self.load(server, "DEL key:{key}", int(keys * 2.303), keys)  # e^-2.303 of the keys are never drawn.
        start, live = time.monotonic(), client.used_bytes() - empty_used
        while server.resident_bytes() - empty_resident > 1.3 * live and time.monotonic() < start + 60:
            time.sleep(0.1)
        seconds = time.monotonic() - start
        time.sleep(2)
        percent = 100 * (server.resident_bytes() - empty_resident) / live
        return {"resident, % of live": percent, "seconds to 130%": seconds}

    def pauses(self, server: Server) -> Figures:
        client, prober = Client(server), Client(server)

        def probe() -> Figures:
            start = time.perf_counter()
            prober.pipeline([f"GET probe:{number}" for number in range(8)])
            return {"ms": 1000 * (time.perf_counter() - start)}

        def slowest(work: Callable[[], Any]) -> float:
            return worst_during(work, probe, 0.0005)["ms"]

        def until_empty(command: str) -> None:
            client(command)
            end = time.monotonic() + WATCHED_SECONDS
            while time.monotonic() < end and (
                int(client("DBSIZE")) or b"lazyfree_pending_objects:0" not in client("INFO memory")
            ):
                time.sleep(0.1)
            time.sleep(0.6)  # Memory goes back to the system.

        # The same load as in the growth, and as long, on a table that stays as it is.
        figures = {NOISE: slowest(lambda: self.load(server, SET_KEYS, self.scaled(30 * MILLION), 1000))}
        client("FLUSHALL")
        start = time.monotonic()
        self.load(server, "SADD set member:{seq}", self.scaled(10 * MILLION))
        fill_seconds = time.monotonic() - start
        figures["DEL of a set, ms"] = slowest(lambda: until_empty("DEL set"))

        deadline = time.time() + 1.25 * fill_seconds + 0.5
        self.load(server, f"{SET_KEYS} PXAT {int(1000 * deadline)}", self.scaled(5 * MILLION))
        if time.time() > deadline:
            raise SystemExit(f"{server.label}'s keys expired before all were written")
        time.sleep(max(0, deadline - time.time() - 0.1))
        figures["mass expiry, ms"] = slowest(lambda: until_empty("PING"))
        client("FLUSHALL")
        time.sleep(HOST_SECONDS)

        figures["growth, ms"] = slowest(lambda: self.load(server, SET_KEYS, self.scaled(30 * MILLION)))
        figures[FLUSH] = slowest(lambda: until_empty("FLUSHALL ASYNC"))
        server.process.kill()  # Its freeing would disturb the next server.
        return figures


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument(
        "--only", default="density,overload,zipf,return,pauses", help="the checks to run (all)"
    )
    parser.add_argument("--scale", type=float, default=1, help="multiplies every count of keys (1)")
    parser.add_argument("--limit", type=int, default=100, help="maxmemory under overload, in MB (100)")
    parser.add_argument("--match", default="", help="only the rows whose names match this expression")
    parser.add_argument("--driver", default=str(ROOT / "build/load-driver"), help="(build/load-driver)")
    parser.set_defaults(sherd=f"{ROOT}/build/sherd --appendonly no")  # As the peers have it.
    arguments = parser.parse_args()
    contest, only = Contest(arguments), arguments.only.split(",")
    checks = Checks(contest, arguments)

    contest.print_heading()
    if "density" in only:
        for (name, item), shape in itertools.product(ITEMS.items(), SHAPES):
            checks.check(name, {"": item.target_bytes}, checks.density, item, *shape)
    if "overload" in only:
        targets: Figures = {"used": 105, "resident": 125}
        for policy in POLICIES:
            # The driver would stop at the first refusal.
            command = SET_IN_SCRIPT if policy == "noeviction" else SET_KEYS + " EX 9{num}"
            checks.check(policy, targets, checks.overload, policy, Overload(command, [100, 4000, 300, 1000]))
        for name, load in OVERLOADS.items():
            checks.check(name, targets, checks.overload, "allkeys-lru", load)
    for policy in ("allkeys-lru", "allkeys-lfu") if "zipf" in only else []:
        for value_bytes in (64, 1000):
            checks.compare(f"zipf {policy[-3:]} {value_bytes} B", 1, checks.zipf, policy, value_bytes)
    for count, size in RETURNS if "return" in only else []:
        checks.check(f"return {size} B", {"resident": 130, "seconds": 60}, checks.memory_return, count, size)
    if "pauses" in only:
        checks.compare("pauses", 0.5, checks.pauses)
    if checks.misses:
        sys.exit("\n".join(["Missed:", *checks.misses]))


if __name__ == "__main__":
    main()
