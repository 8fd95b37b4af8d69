#!/usr/bin/env python3
"""Times every data command on sherd and its peers at three sizes, and the common ones through each interface.

    perf/sweep.py redis=redis-server valkey=valkey-server --families hash,set --interfaces pipelined
"""

import argparse
import json
import shlex
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from contest import Contest, Figures, LoadFailed, Server, add_driver_option, argument_parser
from sweep_interfaces import INTERFACES, make_contest, start_tls, wrap
from sweep_report import Report, Result, print_profile
from sweep_tables import SIZES, DataSet, Row, Tables

CONNECTIONS, FEWEST_CONNECTIONS, LISTENERS = 50, 4, 7
DEPTH = 32
TRIAL_TURNS = 8
IN_FLIGHT_SECONDS = 0.03  # Slow commands get fewer connections, then a shorter pipeline, to stay below this.
PROFILE_SECONDS = 0.5


class Bench:
    """One data set in running servers."""

    def __init__(self, arguments: argparse.Namespace, contest: Contest, data: DataSet, scratch: Path) -> None:
        self.arguments, self.contest, self.data, self.scratch = arguments, contest, data, scratch
        self.captures: dict[Server, dict[str, str]] = {}
        self.tls_ports: dict[Server, int] = {}
        self.seed = 0

    def drive(
        self, server: Server, options: list[str], commands: list[str], under: Sequence[str] = ()
    ) -> Figures:
        for name, value in {"now": str(time.time_ns() // 10**6), **self.captures[server]}.items():
            commands = [command.replace(f"{{{name}}}", value) for command in commands]
        self.seed += 1  # Or a short run would find the keys of the last one in the cache.
        port = ["--tls", f"--port={self.tls_ports[server]}"] if self.tls_ports else [f"--port={server.port}"]
        driver = [
            *under,
            self.arguments.driver,
            *port,
            f"--pid={server.process.pid}",
            "--finish-turns",
        ]
        sizes = [f"--{name}={getattr(self.data, name)}" for name in ("keys", "items", "bytes")]
        runs = [f"--run={command}" for command in commands]
        output = self.contest.run_load([*driver, *sizes, f"--seed={self.seed}", *options, *runs])
        result: Figures = json.loads(output)
        return result

    def fill(self, server: Server) -> None:
        server.call("FLUSHALL", "SYNC")
        self.captures[server] = {}
        for name, turns in ("fill", self.data.keys * self.data.items), ("each", self.data.keys):
            if commands := self.data.commands(name):
                options = [f"--turns={turns}", "--seconds=600", "--connections=1", "--depth=512"]
                self.drive(server, options, commands)
        for line in self.data.commands("capture"):
            self.capture(server, *shlex.split(line.replace(r"\n", "\n")))

    def capture(self, server: Server, name: str, *command: str) -> None:
        reply = server.call(*command)
        parts = (
            {f"{name}.{i}": part for i, part in enumerate(reply)}
            if isinstance(reply, list)
            else {name: reply}
        )
        for part_name, part in parts.items():
            assert isinstance(part, bytes)
            path = self.scratch / f"{server.port}-{part_name}"
            path.write_bytes(part)
            self.captures[server][part_name] = f"{{file:{path}}}"

    def listeners(self) -> list[str]:
        once = [f"--once={command}" for command in self.data.commands("listen")]
        return [f"--connections={LISTENERS}", *once] if once else []

    def trial(self, server: Server, row: Row) -> float:
        """Returns the seconds of CPU that a command takes, roughly."""
        options = [f"--turns={TRIAL_TURNS}", "--connections=1", f"--depth={TRIAL_TURNS * len(row.commands)}"]
        result = self.drive(server, [*self.listeners(), *options], row.commands)
        return result["server_cpu_seconds"] / result["commands"]

    def shape(self, interface: str, turn_length: int, command_seconds: float) -> list[str]:
        in_flight = int(IN_FLIGHT_SECONDS / max(command_seconds, 1e-9))
        connections = min(CONNECTIONS, self.data.keys, max(FEWEST_CONNECTIONS, in_flight // DEPTH))
        turns = max(1, min(DEPTH, in_flight // connections) // turn_length)
        depth = 1 if interface == "unpipelined" else turns * turn_length
        hello = ["--once=HELLO 3"] if interface == "resp3" else []
        return [*self.listeners(), f"--connections={connections}", f"--depth={depth}", *hello]

    def measure(self, servers: list[Server], row: Row, interface: str) -> Result:
        trials = {}
        for server in servers:
            try:
                trials[server] = self.trial(server, row)
            except LoadFailed as failure:
                if server.label == "sherd" or "the server replied" not in str(failure):
                    sys.exit(f"{row.name} on {server.label}: {failure}")

        def run(
            server: Server, seconds: float = self.arguments.seconds, under: Sequence[str] = ()
        ) -> Figures:
            turn = wrap(interface, row.commands, server)
            shape = self.shape(interface, len(turn.commands), max(trials.values()))
            counts = self.drive(server, [f"--seconds={seconds}", *shape], turn.commands, under)
            if counts["misses"] > counts["commands"] * row.missing_share + 0.5:
                sys.exit(f"{row.name} missed its {self.data.size} data on {server.label}: {counts}")
            return {"ns": 1e9 * counts["server_cpu_seconds"] / (counts["commands"] * turn.timed_share)}

        costs = {server.label: run(server)["ns"] for server in trials}
        result = Result(self.data.family, row.name, self.data.size, interface, costs)
        if result.under_target and self.contest.rounds > 1:
            medians = self.contest.alternate(list(trials), run)
            result.nanoseconds = {label: figures["ns"] for label, figures in medians.items()}
        if self.arguments.profile:
            record = [
                "perf",
                "record",
                "--quiet",
                "--freq=9999",
                "--no-buildid",
                f"--output={self.recording}",
            ]
            run(servers[0], PROFILE_SECONDS, [*record, f"--pid={servers[0].process.pid}", "--"])
        return result

    @property
    def recording(self) -> Path:
        return self.scratch / "perf.data"


def chosen_rows(arguments: argparse.Namespace, data: DataSet, interfaces: list[str]) -> list[tuple[Row, str]]:
    return [
        (row, interface)
        for row in data.rows
        if data.family in arguments.families and any(row.times(glob) for glob in arguments.commands)
        for interface in interfaces
        if interface in arguments.interfaces
        if interface == "pipelined" or (row.common and data.size == arguments.sizes[0])
    ]


def sweep(
    arguments: argparse.Namespace, tables: Tables, interfaces: list[str], report: Report, scratch: Path
) -> None:
    """Runs the interfaces that share one set of servers."""
    data_sets = [data for size in arguments.sizes for data in tables.data_sets(size)]
    work = [(data, rows) for data in data_sets if (rows := chosen_rows(arguments, data, interfaces))]
    if not work:
        return
    contest = make_contest(interfaces[0], arguments)
    with contest.servers() as started:
        ports = start_tls(started, scratch) if "tls" in interfaces else {}
        for data, rows in work:
            bench = Bench(arguments, contest, data, scratch)
            servers = []
            for server in ports or started:
                try:
                    bench.fill(server)
                    servers.append(server)
                except LoadFailed as failure:
                    if server.label == "sherd" or "unknown command" not in str(failure):
                        raise
            bench.tls_ports = ports
            for row, interface in rows:
                report.add(bench.measure(servers, row, interface))
                if arguments.profile:
                    print_profile(bench.recording)


def parse_arguments(tables: Tables) -> argparse.Namespace:
    parser = argument_parser(__doc__)
    interfaces = [name for group in INTERFACES for name in group]
    choices = {"families": list(tables.families), "sizes": SIZES, "interfaces": interfaces}
    for name, known in choices.items():
        parser.add_argument(f"--{name}", default=",".join(known), help="some of %(default)s")
    parser.add_argument("--commands", default="*", help="commands, rows or globs, such as get,z*store")
    parser.add_argument("--seconds", type=float, default=0.1, help="for each row and server (0.1)")
    parser.add_argument("--profile", action="store_true", help="show where sherd's time goes in each row")
    parser.add_argument("--tsv", type=Path, help="also write the rows to this file")
    add_driver_option(parser)
    arguments = parser.parse_intermixed_args()
    for name in (*choices, "commands"):
        setattr(arguments, name, getattr(arguments, name).split(","))
    for name, known in choices.items():
        if unknown := set(getattr(arguments, name)) - set(known):
            parser.error(f"no such {name}: {', '.join(unknown)}")
    return arguments


def main() -> None:
    tables = Tables()
    if forgotten := tables.forgotten_commands():
        sys.exit(f"perf/sweep/ has no row and no reason for: {', '.join(forgotten)}")
    arguments = parse_arguments(tables)
    report = Report(list(Contest(arguments).commands))
    with tempfile.TemporaryDirectory() as scratch:
        for interfaces in INTERFACES:
            sweep(arguments, tables, interfaces, report, Path(scratch))
    if not report.results:
        sys.exit("no row was chosen")
    report.print_summary()
    if arguments.tsv:
        report.write_tsv(arguments.tsv)


if __name__ == "__main__":
    main()
