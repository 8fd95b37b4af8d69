"""The ways in which the sweep's commands reach a server: how it is started, and how they are wrapped."""

import argparse
import hashlib
import itertools
import subprocess
from dataclasses import dataclass
from pathlib import Path

from contest import Contest, LoadFailed, Server, free_port

# Those in one list run on the same servers.
INTERFACES = [
    ["pipelined", "unpipelined", "multi", "script", "resp3"],
    ["tls"],
    ["epoll"],
    ["aof"],
    ["shards"],
]
IO_URING = "io_uring"  # The label of a second sherd, with which epoll is compared.
COMMANDS_PER_MULTI = 6


@dataclass
class Turn:
    commands: list[str]
    timed_share: float = 1  # of the commands; MULTI and EXEC do not count


def make_contest(interface: str, arguments: argparse.Namespace, scratch: Path) -> Contest:
    shards = max(2, arguments.shards) if interface == "shards" else arguments.shards
    contest = Contest(argparse.Namespace(**{**vars(arguments), "shards": shards}))
    for command in contest.commands.values():
        command += ["--appendonly", "yes" if interface == "aof" else "no"]
        command += ["--auto-aof-rewrite-percentage", "0"]  # A peer's child would work off the clock.
    if interface == "epoll":
        contest.commands[IO_URING] = [*contest.commands["sherd"], "--io-backend", "io_uring"]
        contest.commands["sherd"] += ["--io-backend", "epoll"]
    if interface == "tls":
        for name, value in tls_settings(scratch).items():
            contest.commands["sherd"] += [f"--{name}", value]
    return contest


def tls_settings(scratch: Path) -> dict[str, str]:
    key, certificate = scratch / "key.pem", scratch / "certificate.pem"
    if not key.exists():
        request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=sweep"
        subprocess.run(
            [*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True
        )
    files = {"tls-key-file": str(key), "tls-cert-file": str(certificate)}
    return {**files, "tls-auth-clients": "no", "tls-port": str(free_port())}


def tls_ports(servers: list[Server], scratch: Path) -> dict[Server, int]:
    """Peers are given TLS while they run, since one that was built without it would not start."""
    ports = {}
    for server in servers:
        try:
            if server.label != "sherd":
                server.call("CONFIG", "SET", *itertools.chain(*tls_settings(scratch).items()))
        except LoadFailed as failure:
            print(f"{server.label} has no TLS: {failure}")
            continue
        port = server.call("CONFIG", "GET", "tls-port")[1]
        assert isinstance(port, bytes)
        ports[server] = int(port)
    return ports


def as_script(command: str, server: Server) -> str:
    name, *words = command.split()
    keys: list[str] = []
    values: list[str] = []
    arguments = [f"'{name}'"]
    for word in words:
        table, passed = ("KEYS", keys) if "{key}" in word or "{own}" in word else ("ARGV", values)
        passed.append(word)
        arguments.append(f"{table}[{len(passed)}]")
    script = f"return redis.call({', '.join(arguments)})"
    server.call("SCRIPT", "LOAD", script)
    return " ".join(["EVALSHA", hashlib.sha1(script.encode()).hexdigest(), str(len(keys)), *keys, *values])


def wrap(interface: str, commands: list[str], server: Server) -> Turn:
    if interface == "multi":
        queued = commands * max(1, COMMANDS_PER_MULTI // len(commands))
        return Turn(["MULTI", *queued, "EXEC"], len(queued) / (len(queued) + 2))
    if interface == "script":
        return Turn([as_script(command, server) for command in commands])
    return Turn(commands)
