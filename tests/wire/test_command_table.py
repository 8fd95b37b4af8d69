"""COMMAND, which shows the command table, and the pages that are generated from the tables."""

import subprocess
import sys

import pytest

from harness import Error, Map
from harness.server import ROOT, SHERD

pytestmark = pytest.mark.config("1-epoll")


def plain(reply):
    """Maps as dicts without Redis's notes, and sets as lists."""
    if isinstance(reply, Map):
        return {key: plain(value) for key, value in reply if key != b"notes"}
    return [plain(item) for item in reply] if isinstance(reply, list) else reply


def test_every_row_is_described_as_redis_describes_it(client3, redis):
    reference = redis.connect(protocol=3)
    wrong = []
    # Redis has Bloom filters only as a module, and SCRIPT SHOW is Valkey's.
    for name in [
        name for name in client3("COMMAND", "LIST") if not name.startswith((b"bf.", b"script|show"))
    ]:
        rows = []
        for server in (client3, reference):
            info = plain(server("COMMAND", "INFO", name))[0] or []
            docs = plain(server("COMMAND", "DOCS", name)).get(name, {})
            rows.append([*info[:9], docs.get(b"since"), docs.get(b"group")])
        wrong += [f"{name}: {ours} instead of {theirs}" for ours, theirs in zip(*rows) if ours != theirs]
    assert not wrong, "\n".join(wrong)


def test_containers_list_their_subcommands(client):
    subcommands = client("COMMAND", "INFO", "slowlog")[0][9]
    assert [row[0] for row in subcommands] == [
        b"slowlog|get",
        b"slowlog|help",
        b"slowlog|len",
        b"slowlog|reset",
    ]
    assert client("COMMAND", "COUNT") == len(client("COMMAND"))
    assert "SETNAME connection-name" in client("CLIENT", "HELP")


def outline(arguments):
    return [
        (item[b"type"], item.get(b"token"), item.get(b"flags", []), outline(item.get(b"arguments", [])))
        for item in arguments
    ]


@pytest.mark.parametrize("name", [b"get", b"mset", b"hset", b"lpop", b"sintercard", b"scan"])
def test_documented_arguments_have_the_shape_of_redis(client3, redis, name):
    ours, theirs = (plain(c("COMMAND", "DOCS", name))[name] for c in (client3, redis.connect(protocol=3)))
    assert outline(ours[b"arguments"]) == outline(theirs[b"arguments"])


def test_keys_are_found_among_arguments(client):
    assert client("COMMAND", "GETKEYS", "ZUNIONSTORE", "to", 2, "a", "b", "WEIGHTS", 1, 2) == [
        b"to",
        b"a",
        b"b",
    ]
    assert client("COMMAND", "GETKEYSANDFLAGS", "SET", "k", "v") == [[b"k", ["OW", "update"]]]
    assert client("COMMAND", "GETKEYS", "PUBLISH", "c", "m") == Error("ERR The command has no key arguments")
    assert client("COMMAND", "GETKEYS", "ZUNION", 3, "a") == Error(
        "ERR Invalid arguments specified for command"
    )


def test_generated_pages_are_up_to_date():
    script = ROOT / "scripts" / "generate_docs.py"
    result = subprocess.run(
        [sys.executable, script, "--check", "--binary", SHERD], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
