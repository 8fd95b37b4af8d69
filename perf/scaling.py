#!/usr/bin/env python3
"""Measures how sherd scales on this machine: throughput by shard count, and what its threads share.

    perf/scaling.py                      1, 2, 4... shards, up to half of the cores; the load has the rest
    perf/scaling.py --shards 2,8,64      these counts, even if threads must then share cores

The load grows with the shards. sherd runs on its defaults, with the append-only file on.
"""

import argparse
import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from contest import ROOT, Contest, Figures, Server, print_row
from workloads import Workload, add_workload_options, chosen_workloads

SHARDS_MAX = 64

# Fields of INFO shards, shown for each thousand commands.
COUNTS = {
    "total_batches": "batches",
    "shard_visits": "shard visits",
    "tasks_run_for_other_threads": "tasks for others",
    "thread_wake_ups": "wake-ups",
    "aof_commits": "file writes",
}


def default_shard_counts() -> str:
    most = min(max(1, len(os.sched_getaffinity(0)) // 2), SHARDS_MAX)
    return ",".join(map(str, sorted({most, *(2**power for power in range(most.bit_length()))})))


def read_counts(server: Server) -> dict[str, int]:
    info = server.call("INFO", "shards")
    assert isinstance(info, bytes)
    fields = dict(line.split(":", 1) for line in info.decode().splitlines() if ":" in line)
    return {name: int(fields[name]) for name in COUNTS}


def measure(workload: Workload, contest: Contest, arguments: argparse.Namespace, server: Server) -> Figures:
    connections = arguments.connections * arguments.shards
    drivers = min(len(contest.load_cores), arguments.shards)
    shape = [f"--connections={connections // drivers}", f"--depth={workload.section['depth']}"]
    options = [f"--seconds={arguments.seconds}", *shape, *workload.commands("run", "run")]

    def drive(number: int) -> Figures:
        return workload.drive(contest, server, [f"--seed={number + 1}", *options])

    counts_before, cpu_before = read_counts(server), server.cpu_nanoseconds()
    with ThreadPoolExecutor(drivers) as pool:
        results = list(pool.map(drive, range(drivers)))
    commands = sum(result["commands"] for result in results)
    figures = {
        "commands/s": sum(result["commands"] / result["seconds"] for result in results),
        "CPU ns/command": (server.cpu_nanoseconds() - cpu_before) / commands,
    }
    for name, count in read_counts(server).items():
        figures[COUNTS[name]] = (count - counts_before[name]) * 1000 / commands
    return figures


def measure_on(shards: int, workload: Workload, arguments: argparse.Namespace) -> Figures:
    arguments = argparse.Namespace(**{**vars(arguments), "shards": shards, "peers": []})
    contest = Contest(arguments)
    with contest.servers() as servers:
        workload.fill(contest, servers[0])
        return contest.alternate(servers, partial(measure, workload, contest, arguments))["sherd"]


def print_curve(name: str, columns: list[Figures]) -> None:
    print_row(name, "speed-up", [f"{each['commands/s'] / columns[0]['commands/s']:.2f}x" for each in columns])
    for figure in columns[0]:
        values = [each[figure] for each in columns]
        print_row("", figure, [f"{value:,.0f}" if value >= 100 else f"{value:.1f}" for value in values])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sherd", default=str(ROOT / "build/sherd"), help="its command (build/sherd)")
    parser.add_argument("--shards", default=default_shard_counts(), help="the counts to measure")
    parser.add_argument("--connections", type=int, default=16, help="for each shard (16)")
    parser.add_argument("--rounds", type=int, default=3, help="the median is shown (3)")
    add_workload_options(parser, only="get,set,get-unpipelined,hot-key,multi,built-key-script")
    arguments = parser.parse_args()
    counts = [int(count) for count in arguments.shards.split(",")]
    workloads = chosen_workloads(arguments)

    cores = len(os.sched_getaffinity(0))
    if 2 * max(counts) > cores:
        print(f"With {cores} cores, the speed-up means little above {cores // 2} shards.")
    print("Counts are per 1,000 commands.")
    print_row("workload", "shards", [str(count) for count in counts])
    for workload in workloads:
        print_curve(workload.section.name, [measure_on(count, workload, arguments) for count in counts])


if __name__ == "__main__":
    main()
