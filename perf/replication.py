#!/usr/bin/env python3
"""Measures a replica's CPU per applied command, and the time that a full sync takes.

    perf/replication.py redis=redis-server --keys 10000000

In `apply` every replica follows the same primary, which is the first peer. In `full-sync` both ends are the
server in question. Primaries run on the load's cores.
"""

import json
import os
import socket
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from contest import Contest, Figures, Server, add_driver_option, argument_parser, print_results

PATIENCE_SECONDS = 600
APPLY_KEYS = 1_000_000
WRITES = [
    "SET key:{key} {value}",
    "INCR count:{key}",
    "HSET hash:{key} field {value}",
    "SET key:{key} {value} EX 1000",
]
# Each server's fastest way: no wait for further replicas, and no file at either end.
SETTINGS = "repl-diskless-sync-delay 0 repl-diskless-load swapdb appendonly no"


def ask(server: Server, command: str) -> str:
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        connection.sendall(f"{command}\r\n".encode())
        stream = connection.makefile("rb")
        line = stream.readline()
        if line.startswith(b"-") and not line.startswith(b"-LOADING"):
            sys.exit(f"{server.label} refused {command}: {line!r}")
        return (stream.read(int(line[1:])) if line.startswith(b"$") else line[1:]).decode().strip()


def field(server: Server, name: str) -> str:
    return ask(server, "INFO replication").partition(f"{name}:")[2].split()[0]


def wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            sys.exit("a replica did not catch up")
        time.sleep(0.01)


def follow(replica: Server, primary: Server) -> None:
    ask(replica, f"REPLICAOF 127.0.0.1 {primary.port}")
    wait_until(lambda: field(replica, "master_link_status") == "up")


def empty(replica: Server) -> None:
    ask(replica, "REPLICAOF NO ONE")
    ask(replica, "FLUSHALL SYNC")


class Bench:
    def __init__(self, contest: Contest, driver: Path, primaries: list[Server]) -> None:
        self.contest, self.driver = contest, driver
        self.primaries = {primary.label: primary for primary in primaries}
        for primary in primaries:
            for thread in os.listdir(f"/proc/{primary.process.pid}/task"):
                os.sched_setaffinity(int(thread), contest.load_cores)

    def drive(self, primary: Server, keys: int, *options: str) -> float:
        command = [self.driver, "--port", primary.port, f"--keys={keys}", "--bytes=32", *options]
        return float(json.loads(self.contest.run_load(command))["commands"])

    def apply(self, primary: Server, seconds: float, replica: Server) -> Figures:
        ask(primary, "FLUSHALL SYNC")
        follow(replica, primary)
        before = replica.cpu_nanoseconds()
        shape = [f"--seconds={seconds}", "--connections=50", "--depth=32"]
        commands = self.drive(primary, APPLY_KEYS, *shape, *(f"--run={write}" for write in WRITES))
        offset = int(field(primary, "master_repl_offset"))
        wait_until(lambda: int(field(replica, "slave_repl_offset")) >= offset)
        spent = replica.cpu_nanoseconds() - before
        empty(replica)
        return {"CPU ns/command": spent / commands}

    def fill(self, primary: Server, keys: int) -> None:
        ask(primary, "FLUSHALL SYNC")
        shape = [f"--turns={keys}", f"--seconds={PATIENCE_SECONDS}", "--connections=1", "--depth=256"]
        self.drive(primary, keys, *shape, "--run=SET key:{seq} {value}")

    def full_sync(self, keys: int, replica: Server) -> Figures:
        started = time.monotonic()
        follow(replica, self.primaries[replica.label])
        seconds = time.monotonic() - started
        if int(ask(replica, "DBSIZE")) != keys:
            sys.exit(f"{replica.label} did not get {keys} keys")
        empty(replica)
        return {"milliseconds": seconds * 1000}


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--keys", type=int, default=10_000_000, help="in the full sync (10000000)")
    parser.add_argument("--seconds", type=float, default=3, help="of each round of writes (3)")
    add_driver_option(parser)
    arguments = parser.parse_intermixed_args()

    contest = Contest(arguments)
    contest.print_heading()
    with contest.servers() as primaries, contest.servers() as replicas:
        for server in primaries + replicas:
            ask(server, f"CONFIG SET {SETTINGS}")
        bench = Bench(contest, arguments.driver, primaries)
        source = primaries[1] if arguments.peers else primaries[0]
        print_results("apply", contest.alternate(replicas, partial(bench.apply, source, arguments.seconds)))
        for primary in primaries:
            bench.fill(primary, arguments.keys)
        print_results("full-sync", contest.alternate(replicas, partial(bench.full_sync, arguments.keys)))


if __name__ == "__main__":
    main()
