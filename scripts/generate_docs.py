#!/usr/bin/env python3
"""Rewrites the generated parts of docs/compatibility.md and docs/configuration.md from a built server."""

import argparse
import io
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
MARKER = "<!-- scripts/generate_docs.py writes everything below this line. -->\n"
SETTING = re.compile(r'^  --(\S+) <(.*)>  \(default "(.*)"(?:; (.*))?\)\n      (.*)$', re.MULTILINE)
START_SECONDS = 20

Docs = dict[str, dict[str, Any]]


def read_reply(stream: io.BufferedReader) -> Any:
    line = stream.readline().rstrip().decode()
    kind, rest = line[:1], line[1:]
    if kind == "$":
        return stream.read(int(rest) + 2)[:-2].decode()
    if kind == "%":
        return {read_reply(stream): read_reply(stream) for _ in range(int(rest))}
    if kind in ("*", "~"):
        return [read_reply(stream) for _ in range(int(rest))]
    if kind in ("+", ":"):
        return rest
    raise SystemExit(f"unexpected reply from the server: {line!r}")


def command_docs(binary: str) -> Docs:
    """COMMAND DOCS of a private server, with subcommands beside their containers."""
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as connection:
        path = f"{folder}/socket"
        flags = ["--port", "0", "--unixsocket", path, "--shards", "1", "--save", "", "--loglevel", "warning"]
        with subprocess.Popen([binary, *flags], cwd=folder) as server:
            try:
                deadline = time.monotonic() + START_SECONDS
                while connection.connect_ex(path) != 0:
                    if server.poll() is not None or time.monotonic() > deadline:
                        raise SystemExit("the server did not start")
                    time.sleep(0.01)
                connection.sendall(b"HELLO 3\r\nCOMMAND DOCS\r\n")
                with connection.makefile("rb") as stream:
                    read_reply(stream)
                    docs: Docs = read_reply(stream)
            finally:
                server.terminate()
    for container in list(docs.values()):
        docs.update(container.get("subcommands", {}))
    return dict(sorted(docs.items()))


def table(headings: list[str], rows: list[list[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |\n" for line in lines)


def prose(text: str) -> str:
    return re.sub(r"([*<])", r"\\\1", text)


def spelled(name: str) -> str:
    return name.upper().replace("|", " ")


def compatibility(binary: str) -> str:
    docs = command_docs(binary)
    differences = [
        [f"`{spelled(name)}`", prose(row["differs"])] for name, row in docs.items() if "differs" in row
    ]
    text = "\n## Differences by command\n\n" + table(["Command", "Difference from Redis"], differences)

    groups = defaultdict(list)
    for name, row in docs.items():
        usage = f"{spelled(name)} {row.get('syntax', '')}".strip()
        groups[row["group"]].append([f"`{usage}`", prose(row["summary"]), row["since"]])
    text += f"\n## Commands\n\nThere are {len(docs)}, counting subcommands.\n"
    for group, rows in sorted(groups.items()):
        text += f"\n### {group}\n\n" + table(["Command", "What it does", "Since"], rows)
    return text


def configuration(binary: str) -> str:
    usage = subprocess.run([binary, "--help"], capture_output=True, text=True, check=True).stdout
    text = ""
    for title, body in re.findall(r"^(\S.*):\n((?:  .*\n)+)", usage, re.MULTILINE):
        rows = [
            [f"`{name}`", kind, f"`{default}`" if default else "", prose(note), remarks]
            for name, kind, default, remarks, note in SETTING.findall(body)
        ]
        meaning = "Meaning" if title == "Settings" else "Why"
        text += f"\n## {title}\n\n" + table(["Name", "Value", "Default", meaning, "Notes"], rows)
    return text


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default=str(ROOT / "build" / "sherd"))
    parser.add_argument("--check", action="store_true", help="change nothing, and fail if a page is stale")
    arguments = parser.parse_args()

    stale = False
    for generate in (compatibility, configuration):
        page = ROOT / "docs" / f"{generate.__name__}.md"
        old = page.read_text()
        new = old.partition(MARKER)[0] + MARKER + generate(str(Path(arguments.binary).resolve()))
        if not arguments.check:
            page.write_text(new)
        elif new != old:
            print(f"{page.relative_to(ROOT)} is stale: run scripts/generate_docs.py", file=sys.stderr)
            stale = True
    return int(stale)


if __name__ == "__main__":
    sys.exit(main())
