#!/usr/bin/env python3
"""Measures memory and latency while a snapshot runs under a full write load.

    perf/snapshots.py redis=redis-server --shards 2
"""

import contextlib
import re
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from contest import ROOT, Contest, Figures, Server, argument_parser, pinned, print_results

DRIVER = ROOT / "build/load-driver"
VALUE_BYTES = 200
KEY_BYTES = VALUE_BYTES + 20

# For each type of large collection: a command that adds a member, and the writes that it then gets.
COLLECTIONS = {
    "hash": ("HSET large {seq} {value}", ["HSET large {key} {value}"]),
    "set": ("SADD large {seq}{value}", ["SREM large {own}{value}", "SADD large {own}{value}"]),
    "zset": ("ZADD large {num} {seq}{value}", ["ZADD large {num} {key}{value}"]),
    "list": ("RPUSH large {value}", ["LPUSH large {value}", "RPOP large"]),
    "stream": (
        "XADD large * field {value}",
        ["XADD large * field {value}", "XTRIM large MAXLEN ~ {members}"],
    ),
}


class Connection:
    def __init__(self, server: Server) -> None:
        self.stream = socket.create_connection(("127.0.0.1", server.port)).makefile("rwb")

    def __call__(self, command: str) -> bytes:
        self.stream.write(command.encode() + b"\r\n")
        self.stream.flush()
        line = self.stream.readline()
        if line[:1] in (b"-", b""):
            sys.exit(f"{command} failed: {line!r}")
        return self.stream.read(int(line[1:]) + 2) if line[:1] == b"$" else line

    def seconds_of(self, command: str) -> float:
        started = time.perf_counter()
        self(command)
        return time.perf_counter() - started


def driver(server: Server, keys: int, commands: list[str], *options: str) -> list[object]:
    sizes = [f"--keys={keys}", f"--bytes={VALUE_BYTES}", "--seconds=600"]
    return [DRIVER, "--port", server.port, *sizes, *options, *(f"--run={command}" for command in commands)]


def fill(contest: Contest, server: Server, command: str, count: int) -> None:
    contest.run_load(driver(server, count, [command], f"--turns={count}", "--connections=1", "--depth=256"))


def memory_bytes(server: Server) -> int:
    """Its resident set, and the pages that a forked child no longer shares with it."""
    total = server.resident_bytes()
    pid = server.process.pid
    try:
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            lines = Path(f"/proc/{child}/smaps_rollup").read_text().splitlines()
            total += sum(int(line.split()[1]) * 1024 for line in lines if line.startswith("Private_Dirty"))
    except OSError:
        pass
    return total


def worst_seconds(server: Server, command: str, goes_on: Callable[[], bool], results: list[float]) -> None:
    send = Connection(server)
    worst = 0.0
    while goes_on():
        worst = max(worst, send.seconds_of(command))
        time.sleep(0.001)
    results.append(worst)


def watch_snapshot(server: Server) -> Figures:
    send = Connection(server)
    before = peak = memory_bytes(server)
    started = time.perf_counter()
    send("BGSAVE")
    while b"rdb_bgsave_in_progress:1" in send("INFO persistence"):
        peak = max(peak, memory_bytes(server))
        time.sleep(0.02)
    return {
        "snapshot ms": (time.perf_counter() - started) * 1000,
        "added memory %": 100 * (peak - before) / before,
    }


def snapshot_under_load(contest: Contest, loads: list[tuple[int, list[str]]], server: Server) -> Figures:
    """Each load is a count of keys or members, and the writes to them. A probe times the first of those."""
    done = threading.Event()
    worsts: list[list[float]] = [[] for _ in loads]
    with contextlib.ExitStack() as stack:
        for (count, writes), worst in zip(loads, worsts):
            command = driver(server, count, writes, f"--connections={50 // len(loads)}", "--depth=16")
            stack.callback(stack.enter_context(subprocess.Popen(pinned(contest.load_cores, command))).kill)
            write = re.sub(r"{\w+}", "1", writes[0])
            probe = threading.Thread(
                target=worst_seconds, args=(server, write, lambda: not done.is_set(), worst)
            )
            probe.start()
            stack.callback(probe.join)
            stack.callback(done.set)
        time.sleep(1)
        figures = watch_snapshot(server)
    names = ["worst ms", "worst ms, that key"]
    return {**figures, **{name: worst[0] * 1000 for name, worst in zip(names, worsts)}}


def measure(contest: Contest, scale: float, collection: str | None) -> None:
    members = int(500e6 * scale / KEY_BYTES) if collection else 0
    keys = int(2e9 * scale / KEY_BYTES) - members
    add, writes = COLLECTIONS[collection] if collection else ("", [])
    loads = [(keys, ["SET key:{key} {value}"])]
    if collection:
        loads.append((members, [write.replace("{members}", str(members)) for write in writes]))
    with contest.servers() as servers:
        for server in servers:
            # Compression would shrink the driver's values to almost nothing.
            server.call("CONFIG", "SET", "rdbcompression", "no")
            fill(contest, server, "SET key:{seq} {value}", keys)
            if collection:
                fill(contest, server, add, members)
        results = contest.alternate(servers, partial(snapshot_under_load, contest, loads))
        print_results(f"with a large {collection}" if collection else "under load", results)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--scale", type=float, default=1, help="1 is 2 GB, of which 500 MB in a collection")
    parser.add_argument("--only", action="append", choices=["strings", *COLLECTIONS], help="may be repeated")
    arguments = parser.parse_intermixed_args()
    if not DRIVER.exists():
        sys.exit("build the load driver first: scripts/build build 'sherd load-driver'")
    contest = Contest(arguments)
    for command in contest.commands.values():
        command += ["--appendonly", "no"]
    contest.print_heading()
    for name in arguments.only or ["strings", *COLLECTIONS]:
        measure(contest, arguments.scale, None if name == "strings" else name)


if __name__ == "__main__":
    main()
