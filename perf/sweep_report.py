"""What the sweep prints: its rows, their summary, and the profile of one."""

import csv
import re
import statistics
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from sweep_interfaces import IO_URING

WORST_ROWS = 25
TOP_SYMBOLS = 14


@dataclass
class Result:
    family: str
    row: str
    size: str
    interface: str
    nanoseconds: dict[str, float]  # of CPU per command, on each server that took the row

    @property
    def ratio(self) -> float | None:
        peers = [cost for label, cost in self.nanoseconds.items() if label not in ("sherd", IO_URING)]
        return min(peers) / self.nanoseconds["sherd"] if peers else None

    @property
    def under_target(self) -> bool:
        return self.ratio is not None and self.ratio < (1.5 if self.interface == "pipelined" else 1)

    @property
    def share_of_io_uring(self) -> float | None:
        costs = self.nanoseconds
        return costs[IO_URING] / costs["sherd"] if IO_URING in costs else None


class Report:
    def __init__(self, labels: list[str]) -> None:
        self.labels = labels
        self.results: list[Result] = []
        self.heading = ["family", "row", "size", "interface", *labels, "advantage"]
        print("Server CPU in nanoseconds per command")
        print_cells(self.heading)

    def cells(self, result: Result) -> list[str]:
        costs = result.nanoseconds
        figures = [f"{costs[label]:.0f}" if label in costs else "-" for label in self.labels]
        ratio = f"{result.ratio:.2f}" if result.ratio else "-"
        return [result.family, result.row, result.size, result.interface, *figures, ratio]

    def print_result(self, result: Result) -> None:
        note = " <" if result.under_target else ""
        if result.share_of_io_uring:
            note += f"  {result.share_of_io_uring:.0%} of io_uring"
        print_cells(self.cells(result), note)

    def add(self, result: Result) -> None:
        self.results.append(result)
        self.print_result(result)

    def print_summary(self) -> None:
        compared = sorted((r for r in self.results if r.ratio), key=lambda r: r.ratio or 0)
        if not compared:
            return
        under = [result for result in compared if result.under_target]
        others = [result for result in compared if not result.under_target]
        shown = min(WORST_ROWS, len(compared) // 5)
        print("\nThe worst")
        for result in under + others[: max(0, shown - len(under))]:
            self.print_result(result)
        print()
        for interface in dict.fromkeys(result.interface for result in self.results):
            rows = [result for result in compared if result.interface == interface]
            if ratios := [result.ratio for result in rows if result.ratio]:
                print(
                    f"{interface}: {len(rows)} rows with a peer, geometric mean"
                    f" {statistics.geometric_mean(ratios):.2f}x, minimum {min(ratios):.2f}x,"
                    f" {sum(result.under_target for result in rows)} under target"
                )
        if shares := [result.share_of_io_uring for result in self.results if result.share_of_io_uring]:
            mean = statistics.geometric_mean(shares)
            print(f"epoll as a share of io_uring: geometric mean {mean:.0%}, minimum {min(shares):.0%}")

    def write_tsv(self, path: Path) -> None:
        with path.open("w") as file:
            rows = [self.heading, *map(self.cells, self.results)]
            csv.writer(file, delimiter="\t", lineterminator="\n").writerows(rows)


def print_cells(cells: list[str], note: str = "") -> None:
    family, row, size, interface, *figures = cells
    line = f"{family:<12}{row:<33} {size:<8}{interface:<12}" + "".join(f"{cell:>10}" for cell in figures)
    print(line + note, flush=True)


def print_profile(recording: Path) -> None:
    command = ["perf", "report", "--stdio", "--sort=dso,symbol", "--show-nr-samples", f"--input={recording}"]
    report = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    lines = re.findall(r"^ *[\d.]+% +(\d+) +(\S+).*? \[(.)\] (\S+)", report, re.MULTILINE)
    total = sum(int(line[0]) for line in lines)
    owners: Counter[str] = Counter()
    for samples, file, mode, _ in lines:
        library = ".so" in file or file == "[vdso]"
        owners["kernel" if mode == "k" else "libraries" if library else "sherd"] += int(samples)
    print("   ", ", ".join(f"{name} {owners[name] / total:.0%}" for name in ("kernel", "libraries", "sherd")))
    for samples, file, _, symbol in lines[:TOP_SYMBOLS]:
        print(f"    {int(samples) / total:6.1%}  {file:<24} {symbol}")
