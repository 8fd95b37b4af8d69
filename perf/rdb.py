#!/usr/bin/env python3
"""Times SAVE, loading that file, and starting from an append-only file, for sherd and its peers.

    perf/rdb.py redis=redis-server --shards 2
"""

import subprocess
import sys
import time

from contest import ROOT, Contest, Figures, Server, argument_parser, print_results

DRIVER = ROOT / "build/load-driver"
SHAPES = {
    "strings": "SET key:{seq} {value}",
    "hashes": "HSET key:{seq} name user{num} age {index} city Paris",
    "sets": "SADD key:{seq} red green user{num} group{num}",
    "integer-sets": "SADD key:{seq} {num} {num} {num} {num}",
    "sorted-sets": "ZADD key:{seq} {num} red {num} green {num}.5 user{num}",
    "lists": "RPUSH key:{seq} first job{num} job{num} {num}",
}


def fill(contest: Contest, server: Server, command: str, keys: int) -> None:
    sizes = [f"--turns={keys}", f"--keys={keys}", "--items=90", "--bytes=32", "--seconds=600"]
    shape = ["--connections=1", "--depth=256", f"--run={command}"]
    contest.run_load([DRIVER, "--port", server.port, *sizes, *shape])


def milliseconds_of(server: Server, *words: str) -> float:
    started = time.monotonic()
    server.call(*words)
    return (time.monotonic() - started) * 1000


def save_and_load(server: Server) -> Figures:
    save_ms = milliseconds_of(server, "SAVE")
    server.call("FLUSHALL", "SYNC")
    return {"save ms": save_ms, "load ms": milliseconds_of(server, "DEBUG", "RELOAD", "NOSAVE")}


def restart(server: Server) -> Figures:
    """Starts the server, which has been stopped, and stops it again."""
    started = time.monotonic()
    with subprocess.Popen(server.process.args, stdout=subprocess.DEVNULL) as process:
        try:
            Server(server.label, process, server.port).wait_until_ready(seconds=600)
            return {"start ms": (time.monotonic() - started) * 1000}
        finally:
            process.kill()


def measure_snapshots(contest: Contest, shape: str, keys: int) -> None:
    with contest.servers() as servers:
        for server in servers:
            server.call("CONFIG", "SET", "appendonly", "no")
            fill(contest, server, SHAPES[shape], keys)
        print_results(shape, contest.alternate(servers, save_and_load))


def measure_replay(contest: Contest, keys: int) -> None:
    """The file holds one command for each key, in equal shares of every shape."""
    with contest.servers() as servers:
        for server in servers:
            for shape, command in SHAPES.items():
                fill(contest, server, command.replace("key:", f"{shape}:"), keys // len(SHAPES))
            server.process.terminate()
            server.process.wait()
        print_results("replay", contest.alternate(servers, restart))


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--keys", type=int, default=10_000_000, help="of each shape (10000000)")
    parser.add_argument("--only", action="append", choices=[*SHAPES, "replay"], help="may be repeated")
    arguments = parser.parse_intermixed_args()
    if not DRIVER.exists():
        sys.exit("build the load driver first: scripts/build build 'sherd load-driver'")
    contest = Contest(arguments)
    for command in contest.commands.values():
        command += "--enable-debug-command local --appendonly yes --auto-aof-rewrite-percentage 0".split()
    contest.print_heading()
    for name in arguments.only or [*SHAPES, "replay"]:
        if name == "replay":
            measure_replay(contest, arguments.keys)
        else:
            measure_snapshots(contest, name, arguments.keys)


if __name__ == "__main__":
    main()
