"""What commands add to the count of unsaved changes, which drives the save rules, and to hits and misses."""

import pytest

pytestmark = pytest.mark.config("4-io_uring")

CHANGES = [
    ("RPUSH list a b a c d e f g", 8),
    ("LPOP list 2", 2),
    ("LREM list 0 a", 1),
    ("LTRIM list 0 -1", 0),
    ("LMOVE list other LEFT LEFT", 1),
    ("LTRIM list 1 0", 4),
    ("RENAME other renamed", 1),
    ("MOVE renamed 1", 1),
    ("SADD set a b c d e f a", 6),
    ("SREM set a b x", 2),
    ("SPOP set 2", 2),
    ("SPOP set 9", 2),
    ("HSET hash a 1 b 2 c 3", 3),
    ("HEXPIRE hash 1000 FIELDS 3 a b x", 2),
    ("HSETEX hash EX 1000 FIELDS 2 a 1 b 2", 2),
    ("HDEL hash a b c", 3),
    ("ZADD zset 1 a 2 b 3 c 4 d 5 e", 5),
    ("ZADD zset 1 a 9 b", 1),
    ("ZREM zset a c", 2),
    ("ZPOPMIN zset 9", 3),
    ("PFADD hll a b c", 4),
    *[(f"XADD stream {ms} f v", 1) for ms in range(1, 6)],
    ("XADD stream MAXLEN 5 6 f v", 1),
    ("XDEL stream 2 3", 2),
    ("XTRIM stream MAXLEN 0", 3),
]


def test_each_element_counts_as_a_change(client):
    def unsaved():
        return int(client.info("persistence")["rdb_changes_since_last_save"])

    for command, expected in CHANGES:
        before = unsaved()
        client(*command.split())
        assert unsaved() - before == expected, command


@pytest.mark.parametrize("subcommand", ["ENCODING", "REFCOUNT"])
def test_object_counts_hits_and_misses(client, subcommand):
    client.pipeline([("SET", "here", 1), ("CONFIG", "RESETSTAT")])
    client.pipeline([("OBJECT", subcommand, key) for key in ("here", "here", "absent")])
    stats = client.info("stats")
    assert (stats["keyspace_hits"], stats["keyspace_misses"]) == ("2", "1")


@pytest.mark.parametrize("subcommand", ["ENCODING", "REFCOUNT", "IDLETIME", "FREQ"])
def test_object_raises_no_keymiss_event(server, client, subcommand):
    listener = server.connect()
    client("CONFIG", "SET", "notify-keyspace-events", "Em")
    listener("SUBSCRIBE", "__keyevent@0__:keymiss")
    assert client("OBJECT", subcommand, "quiet") is None
    assert client("GET", "loud") is None
    assert listener.read()[2] == b"loud"
