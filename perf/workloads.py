#!/usr/bin/env python3
"""Measures the workloads of workloads.ini on sherd and its peers: server CPU per command, or memory per item.

    perf/workloads.py --only get,set redis=redis-server valkey=valkey-server
"""

import argparse
import configparser
import json
import sys
import time
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

from contest import ROOT, Contest, Figures, Server, add_driver_option, argument_parser, print_results

FILL_LIMIT_SECONDS = 600
SETTLE_SECONDS = 1  # for a table that is still growing, and for freed pages to go back


class Workload:
    def __init__(self, section: configparser.SectionProxy, driver: Path, scale: float) -> None:
        self.section, self.driver = section, driver
        self.keys = max(1, int(int(section["keys"]) * scale))
        self.items = max(1, int(int(section.get("items", section["keys"])) * scale))

    def commands(self, option: str, name: str) -> list[str]:
        return [f"--{option}={line}" for line in self.section.get(name, "").splitlines() if line]

    def drive(self, contest: Contest, server: Server, options: list[str]) -> Figures:
        sizes = [f"--keys={self.keys}", f"--bytes={self.section['bytes']}"]
        result: Figures = json.loads(contest.run_load([self.driver, "--port", server.port, *sizes, *options]))
        return result

    def fill(self, contest: Contest, server: Server) -> None:
        if commands := self.commands("run", "fill"):
            limits = [f"--turns={self.items}", f"--seconds={FILL_LIMIT_SECONDS}"]
            result = self.drive(contest, server, [*limits, "--connections=1", "--depth=256", *commands])
            if result["commands"] != self.items * len(commands):
                sys.exit(f"filling {server.label} took too long")

    def group(self, prefix: str) -> list[str]:
        if f"{prefix}connections" not in self.section:
            return []
        shape = [f"--{name}={self.section.get(prefix + name, '1')}" for name in ("connections", "depth")]
        return [*shape, *self.commands("once", f"{prefix}once"), *self.commands("run", f"{prefix}run")]

    def speed(self, contest: Contest, seconds: float, server: Server) -> Figures:
        before = server.cpu_nanoseconds()
        result = self.drive(contest, server, [f"--seconds={seconds}", *self.group(""), *self.group("other-")])
        # The driver leaves its last commands unanswered, and they must not run into the next round.
        time.sleep(0.05)
        return {
            "CPU ns/command": (server.cpu_nanoseconds() - before) / result["commands"],
            "commands/s": result["commands"] / result["seconds"],
        }

    def memory(self, contest: Contest, server: Server) -> Figures:
        before = server.resident_bytes()
        self.fill(contest, server)
        time.sleep(SETTLE_SECONDS)
        per_item = (server.resident_bytes() - before) / self.items
        return {"bytes/item": per_item, "overhead/item": per_item - int(self.section["payload"])}

    def measure(self, contest: Contest, seconds: float) -> dict[str, Figures]:
        with contest.servers() as servers:
            if "run" not in self.section:
                return {server.label: self.memory(contest, server) for server in servers}
            for server in servers:
                self.fill(contest, server)
            return contest.alternate(servers, partial(self.speed, contest, seconds))


def add_workload_options(parser: argparse.ArgumentParser, only: str) -> None:
    parser.add_argument("--only", default=only, help=f"names or globs, such as get,queue-* ({only})")
    parser.add_argument("--seconds", type=float, default=2, help="of each round (%(default)s)")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the counts of keys and items (1)")
    parser.add_argument("--file", type=Path, default=ROOT / "perf/workloads.ini", help="other workloads")
    add_driver_option(parser)


def chosen_workloads(arguments: argparse.Namespace) -> list[Workload]:
    file = configparser.ConfigParser(interpolation=None)
    file.read_string(arguments.file.read_text())
    names = []
    for glob in arguments.only.split(","):
        names += [name for name in file.sections() if fnmatch(name, glob)] or sys.exit(f"no workload {glob}")
    return [Workload(file[name], arguments.driver, arguments.scale) for name in names]


def workload_parser(description: str | None, only: str) -> argparse.ArgumentParser:
    parser = argument_parser(description)
    add_workload_options(parser, only)
    parser.set_defaults(sherd=f"{ROOT}/build/sherd --appendonly no")  # As the peers have it.
    return parser


def start_contest(arguments: argparse.Namespace) -> tuple[Contest, list[Workload]]:
    contest, workloads = Contest(arguments), chosen_workloads(arguments)
    contest.print_heading()
    return contest, workloads


def main() -> None:
    arguments = workload_parser(__doc__, only="*").parse_intermixed_args()
    contest, workloads = start_contest(arguments)
    for workload in workloads:
        print_results(workload.section.name, workload.measure(contest, arguments.seconds))


if __name__ == "__main__":
    main()
