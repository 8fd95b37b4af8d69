#!/usr/bin/env python3
"""Measures how many jobs a second BullMQ adds and completes on sherd and its peers.

    perf/bullmq.py --shards 2 redis=redis-server
"""

import json
import sys
from functools import partial

from contest import ROOT, Contest, Figures, Server, argument_parser, print_results

NODE_PROJECT = ROOT / "tests/integration/node"


def run_jobs(contest: Contest, jobs: int, concurrency: int, server: Server) -> Figures:
    before = server.cpu_nanoseconds()
    output = contest.run_load(["node", ROOT / "perf/bullmq_jobs.mjs", server.port, jobs, concurrency])
    cpu = server.cpu_nanoseconds() - before
    return {"jobs/s": jobs / json.loads(output)["seconds"], "CPU us/job": cpu / jobs / 1000}


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--jobs", type=int, default=20_000, help="in each round (20000)")
    parser.add_argument("--concurrency", type=int, default=50, help="of the worker (50)")
    arguments = parser.parse_intermixed_args()
    if not (NODE_PROJECT / "node_modules").exists():
        sys.exit(f"install BullMQ first: npm ci --prefix {NODE_PROJECT}")
    contest = Contest(arguments)
    contest.print_heading()
    with contest.servers() as servers:
        measure = partial(run_jobs, contest, arguments.jobs, arguments.concurrency)
        print_results("bullmq", contest.alternate(servers, measure))


if __name__ == "__main__":
    main()
