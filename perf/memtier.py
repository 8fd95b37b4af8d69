#!/usr/bin/env python3
"""Runs memtier_benchmark against sherd and its peers: throughput, latency and server CPU per command.

    perf/memtier.py redis=redis-server valkey=valkey-server
"""

import argparse
import json
import shlex
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

from contest import Contest, Figures, Server, argument_parser, print_results

PERCENTILES = (50, 99, 99.9)
# memtier_benchmark's default mix of one SET to ten GETs, as (connections, pipeline depth).
SHAPES = {"1-connection": (1, 1), "50-connections": (50, 1), "50-pipelined": (50, 32)}


def run_memtier(contest: Contest, server: Server, options: list[str]) -> Figures:
    with tempfile.TemporaryDirectory() as directory:
        report = Path(directory) / "report.json"
        output = [f"--json-out-file={report}", f"--print-percentiles={','.join(map(str, PERCENTILES))}"]
        before = server.cpu_nanoseconds()
        contest.run_load(["memtier_benchmark", *options, *output, "-s", "127.0.0.1", "-p", server.port])
        cpu = server.cpu_nanoseconds() - before
        totals = json.loads(report.read_text())["ALL STATS"]["Totals"]
    latencies = totals["Percentile Latencies"]
    return {
        "commands/s": totals["Ops/sec"],
        **{f"p{percent} latency, us": latencies[f"p{percent:.2f}"] * 1000 for percent in PERCENTILES},
        "CPU ns/command": cpu / totals["Count"],
    }


def compare(contest: Contest, arguments: argparse.Namespace) -> None:
    common = [f"--key-maximum={arguments.keys}", "--hide-histogram"]
    fill = ["--ratio=1:0", "--key-pattern=P:P", "--requests=allkeys", "-t1", "-c4", "--pipeline=64"]
    with contest.servers() as servers:
        for server in servers:
            run_memtier(contest, server, [*common, *fill])
        for name, (connections, depth) in SHAPES.items():
            threads = max(n for n in range(1, len(contest.load_cores) + 1) if connections % n == 0)
            shape = [f"--threads={threads}", f"--clients={connections // threads}", f"--pipeline={depth}"]
            options = [*common, *shape, f"--test-time={arguments.seconds}", "--distinct-client-seed"]
            measure = partial(run_memtier, contest, options=[*options, *shlex.split(arguments.options)])
            print_results(name, contest.alternate(servers, measure))


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--seconds", type=int, default=3, help="of each round (3)")
    parser.add_argument("--keys", type=int, default=1_000_000, help="all set beforehand (1000000)")
    parser.add_argument("--options", default="", help="more for memtier, as in --options='--ratio=1:1'")
    arguments = parser.parse_intermixed_args()
    if not shutil.which("memtier_benchmark"):
        sys.exit("memtier_benchmark is not on PATH")
    contest = Contest(arguments)
    contest.print_heading()
    compare(contest, arguments)


if __name__ == "__main__":
    main()
