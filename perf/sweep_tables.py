"""Reads the tables of sweep/, one file for each family of commands.

A section is a data set, which is filled once for each size, and the rows that run on it in order:

    keys, items, bytes   three numbers each: small, large and tenfold
    fill                 commands run for each item {lap} of each key {seq}
    each                 commands then run for each key {seq}
    capture              lines of `name COMMAND`; rows get the reply as {name}, or its parts as {name.0}
    listen               a command that a few more connections send before they wait for messages
    common               the rows that also go through the other interfaces
    NAME                 in capitals, a row: the commands of one turn, which must leave the data as large
                         as it was. The name lists the commands that it times, joined by `+`.

Commands are separated by lines or ` ; `. One that starts with `?` may miss: its reply may begin with a null,
an empty collection or an integer below 1. Besides the placeholders of driver/pattern.h, there are {items},
{half} (of the items), {bytes}, {now} (milliseconds at the start of the run) and `<3 some words>`, which
repeats the words. The section `untimed` gives the reason for each command or glob that has no row.
"""

import configparser
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase

from contest import ROOT

SIZES = ["small", "large", "tenfold"]
GROUPS_WITHOUT_DATA = {"cluster", "connection", "server"}


@dataclass
class Row:
    name: str
    commands: list[str]
    missing_share: float
    common: bool

    def times(self, glob: str) -> bool:
        parts = [self.name, *self.name.split("+")]
        return any(fnmatchcase(f"{part.upper()} ", f"{glob.upper()} *") for part in parts)


class DataSet:
    def __init__(self, family: str, section: configparser.SectionProxy, size: str) -> None:
        self.family, self.section, self.size = family, section, size
        self.keys, self.items, self.bytes = (
            int(section.get(name, "1 1 1").split()[SIZES.index(size)]) for name in ("keys", "items", "bytes")
        )
        self.rows = [self._row(name) for name in section if name[0].isupper()]

    def commands(self, name: str) -> list[str]:
        text = re.sub(r"<(\d+) ([^>]*)>", lambda m: " ".join([m[2]] * int(m[1])), self.section.get(name, ""))
        for constant, value in {"items": self.items, "half": self.items // 2, "bytes": self.bytes}.items():
            text = text.replace(f"{{{constant}}}", str(value))
        return [command for command in re.split(r"\n| ; ", text) if command]

    def _row(self, name: str) -> Row:
        commands = self.commands(name)
        share = sum(command.startswith("?") for command in commands) / len(commands)
        common = name in re.split(r",\s*", self.section.get("common", ""))
        return Row(name, [command.removeprefix("?") for command in commands], share, common)


class Table(configparser.ConfigParser):
    def optionxform(self, optionstr: str) -> str:
        return optionstr


class Tables:
    def __init__(self) -> None:
        self.families: dict[str, Table] = {}
        self.untimed: list[str] = []
        for path in sorted((ROOT / "perf/sweep").glob("*.ini")):
            table = self.families[path.stem] = Table(interpolation=None, delimiters=["="])
            table.read(path)
            if table.has_section("untimed"):
                self.untimed += table.options("untimed")
                table.remove_section("untimed")

    def data_sets(self, size: str) -> list[DataSet]:
        return [
            DataSet(family, table[name], size)
            for family, table in self.families.items()
            for name in table.sections()
        ]

    def forgotten_commands(self) -> list[str]:
        rows = [row for data in self.data_sets(SIZES[0]) for row in data.rows]
        return [
            command
            for command in data_commands()
            if not any(row.times(command) for row in rows)
            and not any(fnmatchcase(command, glob) for glob in self.untimed)
        ]


def data_commands() -> list[str]:
    _, *groups = (ROOT / "docs/compatibility.md").read_text().split("\n### ")
    commands = []
    for group in groups:
        if group.split()[0] not in GROUPS_WITHOUT_DATA:
            containers = re.findall(r"^\| `(\w+) HELP`", group, re.MULTILINE)
            for first, second in re.findall(r"^\| `([\w.]+) ?([\w-]*)", group, re.MULTILINE):
                if first not in containers:
                    commands.append(first)
                elif second not in ("", "HELP"):
                    commands.append(f"{first} {second}")
    return commands
