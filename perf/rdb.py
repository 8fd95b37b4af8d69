#!/usr/bin/env python3
"""Times SAVE, and a reload of the same file, for sherd and its peers."""

import socket
import sys
import time

from contest import Contest, Figures, Server, argument_parser, print_results

KEYS_PER_SCRIPT = 20_000
SHAPES = {
    "strings": "redis.call('SET', 'key:' .. i, string.format('%032d', i * 7919))",
    "hashes": "redis.call('HSET', 'key:' .. i, 'name', 'user' .. i, 'age', i % 90, 'city', 'Paris')",
}


def ask(server: Server, *words: object) -> float:
    """Sends a command whose reply is one line, and returns the milliseconds that it took."""
    texts = [str(word) for word in words]
    request = f"*{len(texts)}\r\n" + "".join(f"${len(text)}\r\n{text}\r\n" for text in texts)
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        start = time.monotonic()
        connection.sendall(request.encode())
        reply = connection.makefile("rb").readline()
    if not reply or reply.startswith(b"-"):
        sys.exit(f"{server.label} answered {words[0]} with {reply!r}")
    return (time.monotonic() - start) * 1000


def measure(server: Server) -> Figures:
    save_ms = ask(server, "SAVE")
    ask(server, "FLUSHALL", "SYNC")
    return {"save ms": save_ms, "load ms": ask(server, "DEBUG", "RELOAD", "NOSAVE")}


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--keys", type=int, default=10_000_000, help="of each shape (10000000)")
    arguments = parser.parse_args()
    contest = Contest(arguments)
    for command in contest.commands.values():
        command += ["--enable-debug-command", "yes", "--appendonly", "no"]
    contest.print_heading()
    for shape, statement in SHAPES.items():
        with contest.servers() as servers:
            for server in servers:
                for first in range(0, arguments.keys, KEYS_PER_SCRIPT):
                    last = min(first + KEYS_PER_SCRIPT, arguments.keys) - 1
                    ask(server, "EVAL", f"for i = {first}, {last} do {statement} end", 0)
            print_results(shape, contest.alternate(servers, measure))


if __name__ == "__main__":
    main()
