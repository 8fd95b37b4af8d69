#!/usr/bin/env python3
"""Draws docs/cpu-per-command.svg from the first table of docs/benchmarks.md. Needs gnuplot."""

import shutil
import subprocess
import sys
from itertools import dropwhile, takewhile

from contest import ROOT

PLOT = """
set terminal svg size 860,420 font "sans-serif,12" background "white"
set output "cpu-per-command.svg"
set title "Commands per second of server CPU, relative to the better peer (one core; higher is better)"
set style data histograms
set style fill solid noborder
set border 3
set tics nomirror
set xtics rotate by 35 right scale 0
set format y "%gx"
set yrange [0:*]
set grid ytics
set key top left horizontal
plot $rows using 2:xtic(1) title "sherd" linecolor "#1f6feb", \\
    "" using 3 title "Redis" linecolor "#d08770", "" using 4 title "Valkey" linecolor "#8c959f"
"""


def data_line(row: str) -> str:
    """From "| name | sherd | Redis | Valkey | advantage |"."""
    name, *cells = (cell.strip(" `") for cell in row.split("|")[1:5])
    costs = [float(cell.replace(",", "")) for cell in cells]
    return " ".join([name, *(f"{min(costs[1:]) / cost:.2f}" for cost in costs)])


def main() -> None:
    if not shutil.which("gnuplot"):
        sys.exit("gnuplot is not on PATH; Debian has it as gnuplot-nox")
    lines = (ROOT / "docs/benchmarks.md").read_text().splitlines()
    table = takewhile(
        lambda line: line.startswith("|"), dropwhile(lambda line: not line.startswith("|"), lines)
    )
    data = "\n".join(data_line(row) for row in list(table)[2:])
    subprocess.run(
        ["gnuplot"], input=f"$rows << END\n{data}\nEND{PLOT}", text=True, cwd=ROOT / "docs", check=True
    )


if __name__ == "__main__":
    main()
