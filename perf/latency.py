#!/usr/bin/env python3
"""Offers sherd and its peers the same evenly paced load, and compares their latencies.

    perf/latency.py redis=redis-server valkey=valkey-server

A latency runs from when a request was due, so a server that falls behind is not spared the requests that it
has held up. It ends when the reply reaches the socket, and leaves out the driver's own delays. The load is
one SET to three GETs, over 50 connections.

It takes the median of many short rounds. A virtual machine stalls every server now and then, and in a long
round those stalls alone decide the last percentile.
"""

import argparse
from functools import partial

from contest import Contest, Figures, Server, print_results
from workloads import Workload, start_contest, workload_parser

# Commands a second, and how many are sent together.
OFFERS = "20000x1,50000x1,200000x16,600000x32"


def measure(workload: Workload, contest: Contest, options: list[str], server: Server) -> Figures:
    result = workload.drive(contest, server, options)
    latencies = {f"{name} latency, us": result[f"{name}_seconds"] * 1e6 for name in ("p50", "p99", "p99.9")}
    return {"commands/s": result["commands"] / result["seconds"], **latencies}


def compare(workload: Workload, contest: Contest, arguments: argparse.Namespace) -> None:
    with contest.servers() as servers:
        for server in servers:
            workload.fill(contest, server)
        for offer in arguments.offers.split(","):
            rate, depth = offer.split("x")
            shape = [f"--connections={workload.section['connections']}", f"--depth={depth}"]
            options = [
                f"--seconds={arguments.seconds}",
                f"--rate={rate}",
                *shape,
                *workload.commands("run", "run"),
            ]
            print_results(offer, contest.alternate(servers, partial(measure, workload, contest, options)))


def main() -> None:
    parser = workload_parser(__doc__, only="cache")
    parser.add_argument("--offers", default=OFFERS, help=f"each is RATExDEPTH ({OFFERS})")
    parser.set_defaults(seconds=0.2, rounds=101)
    arguments = parser.parse_intermixed_args()
    contest, workloads = start_contest(arguments)
    for workload in workloads:
        compare(workload, contest, arguments)


if __name__ == "__main__":
    main()
