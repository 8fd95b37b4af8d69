"""Every example in docs/recipes.md gives the replies that the page shows."""

import re
import shlex

import pytest

from harness.server import ROOT

SECTIONS = (ROOT / "docs/recipes.md").read_text().split("\n## ")[1:]
# A command, its indented continuation lines, and one line of reply.
EXCHANGE = re.compile(r"^> (.*(?:\n .*)*)\n(.*)", re.MULTILINE)


def show(reply):
    if isinstance(reply, list):
        return f"[{', '.join(map(show, reply))}]"
    if isinstance(reply, bytes):
        return f'"{reply.decode()}"'
    return "(nil)" if reply is None else str(reply)


@pytest.mark.parametrize("section", SECTIONS, ids=lambda section: section.partition("\n")[0])
def test_a_recipe_works_as_shown(client, section):
    exchanges = EXCHANGE.findall(section)
    assert exchanges
    for command, shown in exchanges:
        assert show(client(*shlex.split(command))) == shown, command
