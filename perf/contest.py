"""What the benchmarks share: sherd and its peers on pinned cores, alternating rounds, and the table."""

import argparse
import contextlib
import ctypes
import os
import random
import shlex
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

ROOT = Path(__file__).resolve().parents[1]
START_SECONDS = 10

Figures = dict[str, float]
Reply = bytes | list["Reply"]


class LoadFailed(SystemExit):
    """Ends the benchmark with its message, unless the caller expects it."""


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("peers", nargs="*", metavar="LABEL=COMMAND", help="such as redis=redis-server")
    parser.add_argument("--sherd", default=str(ROOT / "build/sherd"), help="its command (build/sherd)")
    parser.add_argument("--shards", type=int, default=1, help="and cores for every server (1)")
    parser.add_argument("--rounds", type=int, default=3, help="the median is shown (%(default)s)")
    return parser


def built_driver(text: str) -> Path:
    if not Path(text).exists():
        sys.exit("build the load driver first: scripts/build build 'sherd load-driver'")
    return Path(text).resolve()


def add_driver_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--driver", type=built_driver, default=f"{ROOT}/build/load-driver", help="(build/load-driver)"
    )


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def read_reply(stream: BinaryIO) -> Reply:
    line = stream.readline().rstrip()
    kind, rest = line[:1], line[1:]
    if kind == b"*":
        return [read_reply(stream) for _ in range(int(rest))]
    if kind == b"$":
        return b"" if rest == b"-1" else stream.read(int(rest) + 2)[:-2]
    if kind in (b"+", b":"):
        return rest
    raise LoadFailed(f"the server replied: {line.decode(errors='replace')}")


class Server:
    def __init__(self, label: str, process: subprocess.Popen[bytes], port: int) -> None:
        self.label, self.process, self.port = label, process, port

    def wait_until_ready(self, seconds: float = START_SECONDS) -> None:
        deadline = time.monotonic() + seconds
        while self.process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.port), 1) as probe:
                probe.sendall(b"PING\r\n")
                if probe.recv(16) == b"+PONG\r\n":
                    return
            time.sleep(0.02)
        sys.exit(f"{self.label} did not start")

    def call(self, *words: str) -> Reply:
        """Runs one command on a connection of its own. Numbers come back as their digits."""
        request = "".join(f"${len(word.encode())}\r\n{word}\r\n" for word in words)
        with socket.create_connection(("127.0.0.1", self.port)) as link, link.makefile("rb") as stream:
            link.sendall(f"*{len(words)}\r\n{request}".encode())
            return read_reply(stream)

    def cpu_nanoseconds(self) -> int:
        """User and system time of all its threads."""
        clock = ctypes.c_int()
        if ctypes.CDLL(None).clock_getcpuclockid(self.process.pid, ctypes.byref(clock)) != 0:
            sys.exit(f"{self.label} has exited")
        return time.clock_gettime_ns(clock.value)

    def resident_bytes(self) -> int:
        pages = Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]
        return int(pages) * os.sysconf("SC_PAGE_SIZE")


class Contest:
    """Every server gets one core per shard. The load gets the other cores, or shares if none is left."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self.rounds: int = arguments.rounds
        self.commands = {"sherd": [*shlex.split(arguments.sherd), "--shards", str(arguments.shards)]}
        for peer in arguments.peers:
            label, _, command = peer.partition("=")
            if not command or label in self.commands:
                sys.exit(f"a peer is LABEL=COMMAND with a label of its own, not {peer!r}")
            self.commands[label] = shlex.split(command)
        cores = sorted(os.sched_getaffinity(0))
        self.server_cores = cores[: arguments.shards]
        self.load_cores = cores[arguments.shards :] or cores

    @contextlib.contextmanager
    def servers(self) -> Iterator[list[Server]]:
        """Fresh, empty servers: sherd first, then the peers."""
        with contextlib.ExitStack() as stack:
            yield [self._start(label, stack) for label in self.commands]

    def _start(self, label: str, stack: contextlib.ExitStack) -> Server:
        port = free_port()
        directory = stack.enter_context(tempfile.TemporaryDirectory())
        flags = ["--port", str(port), "--bind", "127.0.0.1", "--save", "", "--dir", directory]
        command = pinned(self.server_cores, [*self.commands[label], *flags])
        process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.DEVNULL))
        stack.callback(process.kill)
        server = Server(label, process, port)
        server.wait_until_ready()
        return server

    def run_load(self, command: Sequence[object]) -> str:
        """Runs a load generator to its end and returns its output."""
        result = subprocess.run(pinned(self.load_cores, command), capture_output=True, text=True)
        if result.returncode != 0:
            raise LoadFailed(f"{command[0]} failed: {result.stderr.strip()}")
        return result.stdout

    def alternate(self, servers: list[Server], measure: Callable[[Server], Figures]) -> dict[str, Figures]:
        """Each server's median figures. Each round has another order, so that neither drift nor the
        machine's periodic work favours anybody."""
        samples: dict[str, list[Figures]] = {server.label: [] for server in servers}
        orders = random.Random(1)
        for _ in range(self.rounds):
            for server in orders.sample(servers, len(servers)):
                samples[server.label].append(measure(server))
        return {
            label: {name: statistics.median(sample[name] for sample in rounds) for name in rounds[0]}
            for label, rounds in samples.items()
        }

    def print_heading(self) -> None:
        labels = list(self.commands)
        print_row("workload", "figure", [*labels, *(["advantage"] if len(labels) > 1 else [])])


def pinned(cores: list[int], command: Sequence[object]) -> list[str]:
    return ["taskset", "--cpu-list", ",".join(map(str, cores)), *map(str, command)]


def print_row(workload: str, figure: str, cells: list[str]) -> None:
    print(f"{workload:<22}{figure:<20}" + "".join(f"{cell:>12}" for cell in cells), flush=True)


def print_results(workload: str, results: dict[str, Figures]) -> None:
    """One row per figure. The advantage is over the best peer, and above 1 when sherd is better."""
    for figure in results["sherd"]:
        ours, *peers = values = [figures[figure] for figures in results.values()]
        cells = [f"{value:,.0f}" if value >= 100 else f"{value:.1f}" for value in values]
        if peers and min(values) > 0:
            cells.append(f"{ours / max(peers) if figure.endswith('/s') else min(peers) / ours:.2f}x")
        print_row(workload, figure, cells)
        workload = ""
