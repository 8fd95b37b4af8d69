"""Keys of any type: scans across shards, random picks, renaming and swapping."""

from harness import Error


def fill(client, names):
    client("MSET", *(word for name in names for word in (name, "x")))


def names(prefix, count):
    return [f"{prefix}:{number}".encode() for number in range(count)]


def test_a_scan_returns_each_lasting_key_once_while_others_come_and_go(client):
    lasting = names("lasting", 1500)
    fill(client, lasting)
    seen, cursor, calls = [], 0, 0
    while cursor != b"0":
        cursor, keys = client("SCAN", cursor, "MATCH", "l*", "COUNT", 100)
        assert len(keys) < 200
        seen += keys
        calls += 1
        passing = names("passing", 2000)
        if calls % 4 == 1:
            fill(client, passing)
        elif calls % 4 == 3:
            client("DEL", *passing)
    assert sorted(seen) == sorted(lasting)


def test_one_scan_call_covers_a_small_database_on_every_shard(client):
    fill(client, "abcdef")
    cursor, keys = client("SCAN", 0)
    assert (cursor, b"".join(sorted(keys))) == (b"0", b"abcdef")


def test_a_cursor_past_the_last_shard_ends_the_scan(client):
    fill(client, "abc")
    assert client("SCAN", 2**64 - 1) == [b"0", []]


def test_expired_keys_are_never_listed(client):
    def after_expiry(*command):
        stale = ["MSETEX", 3, "a", 1, "b", 1, "c", 1, "PXAT", 1]
        return client.pipeline([["MULTI"], stale, command, ["DBSIZE"], ["EXEC"]])[-1][1:]

    assert after_expiry("KEYS", "*")[0] == []
    assert after_expiry("SCAN", 0) == [[b"0", []], 0]
    assert after_expiry("RANDOMKEY") == [None, 0]


def test_randomkey_reaches_every_key(client):
    keys = names("pick", 12)
    fill(client, keys)
    assert set(client.pipeline([["RANDOMKEY"]] * 600)) == set(keys)


def test_a_pattern_with_many_stars_does_not_take_exponential_time(client):
    fill(client, ["a" * 300])
    assert client("KEYS", "a*" * 100 + "b") == []


def test_a_deadline_travels_with_its_value(client):
    deadline = 4_000_000_000_123
    client("SET", "first", "x", "PXAT", deadline)
    client("SET", "second", "y", "EX", 50)
    assert client.pipeline([["RENAME", "first", "second"], ["COPY", "second", "third"]]) == ["OK", 1]
    assert client("MOVE", "third", 3) == 1
    client("SWAPDB", 0, 3)
    assert client("PEXPIRETIME", "third") == deadline
    client("SWAPDB", 3, 0)
    assert client("PEXPIRETIME", "second") == deadline
    client("SET", "lasting", "z")
    client("RENAME", "lasting", "second")
    assert client("TTL", "second") == -1


def test_a_refused_expire_replies_once_and_changes_nothing(client):
    client("SET", "ticket", "x")
    replies = client.pipeline([["EXPIRE", "ticket", -1, "LT", "NX"], ["TTL", "ticket"]])
    assert replies == [Error("ERR NX and XX, GT or LT options at the same time are not compatible"), -1]


def test_a_list_that_arrives_under_a_key_wakes_its_waiter(server, client):
    waiter = server.connect()
    waiter("SELECT", 1)
    for arrival in ([["MOVE", "jobs", 1]], [["COPY", "jobs", "jobs", "DB", 1], ["DEL", "jobs"]]):
        waiter.send("BLPOP", "jobs", 0)
        server.wait_for_blocked(1)
        client.pipeline([["RPUSH", "jobs", "mail"], *arrival])
        assert waiter.read() == [b"jobs", b"mail"]
