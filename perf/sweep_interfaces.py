"""The ways in which the sweep's commands reach a server: how it is started, and how they are wrapped."""

import argparse
import hashlib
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


def make_contest(interface: str, arguments: argparse.Namespace) -> Contest:
    shards = max(2, arguments.shards) if interface == "shards" else arguments.shards
    contest = Contest(argparse.Namespace(**{**vars(arguments), "shards": shards}))
    for command in contest.commands.values():
        command += ["--appendonly", "yes" if interface == "aof" else "no"]
        command += ["--auto-aof-rewrite-percentage", "0"]  # A peer's child would work off the clock.
    if interface == "epoll":
        contest.commands[IO_URING] = [*contest.commands["sherd"], "--io-backend", "io_uring"]
        contest.commands["sherd"] += ["--io-backend", "epoll"]
    return contest


def start_tls(servers: list[Server], scratch: Path) -> dict[Server, int]:
    """Returns the TLS port of each server that was built with TLS."""
    key, certificate = str(scratch / "key.pem"), str(scratch / "certificate.pem")
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=sweep"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    settings = ["tls-key-file", key, "tls-cert-file", certificate, "tls-auth-clients", "no"]
    ports = {}
    for server in servers:
        port = free_port()
        try:
            server.call("CONFIG", "SET", *settings, "tls-port", str(port))
            ports[server] = port
        except LoadFailed as failure:
            if server.label == "sherd":
                raise
            print(f"{server.label} has no TLS: {failure}")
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
