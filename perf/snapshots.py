#!/usr/bin/env python3
"""Times saving and loading, and measures memory and latency while a snapshot runs under a full write load.

    perf/snapshots.py redis=redis-server --shards 2
"""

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
WRITE_ANY_KEY = ["--connections=50", "--depth=16", "--run=SET key:{key} {value}"]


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


def fill(contest: Contest, server: Server, command: str, count: int, value_bytes: int) -> None:
    sizes = [f"--turns={count}", f"--keys={count}", f"--bytes={value_bytes}", "--seconds=600"]
    contest.run_load(
        [DRIVER, "--port", server.port, *sizes, "--connections=1", "--depth=256", f"--run={command}"]
    )


def save_and_load(server: Server) -> Figures:
    send = Connection(server)
    save_seconds = send.seconds_of("SAVE")
    send("FLUSHALL SYNC")
    return {"save ms": save_seconds * 1000, "load ms": send.seconds_of("DEBUG RELOAD NOSAVE") * 1000}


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


def snapshot_under_load(contest: Contest, keys: int, with_large: bool, server: Server) -> Figures:
    send = Connection(server)
    options = [f"--keys={keys}", f"--bytes={VALUE_BYTES}", "--seconds=300", *WRITE_ANY_KEY]
    probes: dict[str, list[float]] = {"SET probe 1": [], **({"HSET large probe 1": []} if with_large else {})}
    done = threading.Event()
    with subprocess.Popen(pinned(contest.load_cores, [DRIVER, "--port", server.port, *options])) as load:
        try:
            threads = [
                threading.Thread(
                    target=worst_seconds, args=(server, command, lambda: not done.is_set(), results)
                )
                for command, results in probes.items()
            ]
            for thread in threads:
                thread.start()
            time.sleep(1)
            before = peak = memory_bytes(server)
            started = time.perf_counter()
            send("BGSAVE")
            while b"rdb_bgsave_in_progress:1" in send("INFO persistence"):
                peak = max(peak, memory_bytes(server))
                time.sleep(0.02)
            seconds = time.perf_counter() - started
        finally:
            done.set()
            load.kill()
    for thread in threads:
        thread.join()
    names = ["worst ms", "worst ms, that key"]
    latencies = {name: results[0] * 1000 for name, results in zip(names, probes.values())}
    return {"snapshot ms": seconds * 1000, "added memory %": 100 * (peak - before) / before, **latencies}


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--scale", type=float, default=1, help="1 is 10 million keys, and snapshots of 2 GB")
    arguments = parser.parse_intermixed_args()
    if not DRIVER.exists():
        sys.exit("build the load driver first: scripts/build build 'sherd load-driver'")
    contest = Contest(arguments)
    for command in contest.commands.values():
        command += ["--appendonly", "no", "--enable-debug-command", "local"]
    contest.print_heading()

    with contest.servers() as servers:
        for server in servers:
            fill(contest, server, "SET key:{seq} {value}", int(10e6 * arguments.scale), 32)
        print_results("small keys", contest.alternate(servers, save_and_load))

    for name, large_bytes in (("under load", 0), ("with one large hash", 500e6)):
        keys = int((2e9 - large_bytes) * arguments.scale / (VALUE_BYTES + 20))
        fields = int(large_bytes * arguments.scale / (VALUE_BYTES + 20))
        with contest.servers() as servers:
            for server in servers:
                # Compression would shrink the driver's values to almost nothing.
                Connection(server)("CONFIG SET rdbcompression no")
                fill(contest, server, "SET key:{seq} {value}", keys, VALUE_BYTES)
                if fields:
                    fill(contest, server, "HSET large {seq} {value}", fields, VALUE_BYTES)
            print_results(
                name, contest.alternate(servers, partial(snapshot_under_load, contest, keys, fields > 0))
            )


if __name__ == "__main__":
    main()
