"""The files that each release wrote, in tests/fixtures/, load in every later one. Never change them."""

import shutil
from pathlib import Path

import pytest

pytestmark = pytest.mark.config("4-io_uring")

RELEASES = sorted((Path(__file__).parents[1] / "fixtures").iterdir())
FAR_MS = 4102444800000

EXPECTED = [
    (("MGET", "text", "number", "removed"), [b"hello", b"43", None]),
    (("PEXPIRETIME", "text"), FAR_MS),
    (("LRANGE", "list", 0, -1), [b"a", b"b", b"c"]),
    (("SMEMBERS", "set"), [b"1", b"2"]),
    (("ZRANGE", "zset", 0, -1, "WITHSCORES"), [b"low", b"-1.5", b"high", b"2"]),
    (("HMGET", "hash", "kept", "timed"), [b"1", b"2"]),
    (("HPEXPIRETIME", "hash", "FIELDS", 2, "kept", "timed"), [-1, FAR_MS]),
    (("XRANGE", "stream", "-", "+"), [[b"1-1", [b"field", b"value"]]]),
    (("XPENDING", "stream", "group"), [1, b"1-1", b"1-1", [[b"reader", b"1"]]]),
    (("PFCOUNT", "visitors"), 3),
    (("BF.MEXISTS", "filter", "early", "late", "never"), [1, 1, 0]),
    (("FCALL", "answer", 0), 42),
    (("SELECT", 3), "OK"),
    (("GET", "elsewhere"), b"here"),
]


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
@pytest.mark.parametrize("name", ["dump.rdb", "appendonlydir"])
def test_files_of_a_release_are_loaded(start_server, tmp_path, release, name):
    (shutil.copytree if (release / name).is_dir() else shutil.copy)(release / name, tmp_path / name)
    commands, replies = zip(*EXPECTED)
    assert start_server(directory=tmp_path).connect().pipeline(commands) == list(replies)
