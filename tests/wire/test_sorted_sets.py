"""Sorted sets: waiting, random picks, scans, and faults that other servers have shipped."""

import pytest
from harness import NULL_ARRAY, Double, Error

SIZES = {"listpack": 30, "skiplist": 600}


@pytest.fixture(params=SIZES)
def members(request, client):
    """The members of the key "z" in order; each one's score is its rank."""
    names = [b"m\x00%d" % i for i in range(SIZES[request.param])]
    client("ZADD", "z", *(word for pair in enumerate(names) for word in pair))
    assert client("OBJECT", "ENCODING", "z") == request.param.encode()
    return names


def test_a_few_long_members_take_little_room(client):
    client("ZADD", "z", 1, b"x" * 100, 2, b"y" * 100)
    assert client("MEMORY", "USAGE", "z") < 250


def test_a_few_long_members_act_as_a_skiplist(client):
    long = b"x" * 65
    client("ZADD", "z", "-0", "early", 0.1, long, "-0", "late")
    assert client("OBJECT", "ENCODING", "z") == b"skiplist"
    cursor, items = client("ZSCAN", "z", 0)
    assert cursor == b"0"
    scores = dict(zip(items[::2], items[1::2]))
    assert scores == {b"early": b"0", b"late": b"-0", long: b"0.10000000000000001"}
    client("ZREM", "z", long)
    assert client("OBJECT", "ENCODING", "z") == b"skiplist"
    client("ZADD", "z", *(word for number in range(50) for word in (1, number)))
    assert client("ZMSCORE", "z", "early", "late") == [b"0", b"-0"]


def blocked(server, *commands):
    waiters = []
    for command in commands:
        waiters.append(server.connect())
        waiters[-1].send(*command)
        server.wait_for_blocked(len(waiters))
    return waiters


def test_waiters_are_served_oldest_first_each_from_its_own_end(server, client):
    low, high, rest = blocked(
        server,
        ["BZPOPMIN", "other", "due", 0],
        ["BZPOPMAX", "due", 0],
        ["BZMPOP", 0, 2, "due", "other", "MAX", "COUNT", 9],
    )
    assert client.pipeline([["ZADD", "due", 1, "a", 2, "b", 3, "c", 4.5, "d"], ["EXISTS", "due"]]) == [4, 0]
    assert low.read() == [b"due", b"a", b"1"]
    assert high.read() == [b"due", b"d", b"4.5"]
    assert rest.read() == [b"due", [[b"c", b"3"], [b"b", b"2"]]]


@pytest.mark.parametrize(
    "store",
    [
        ["ZUNIONSTORE", "due", 1, "source"],
        ["ZRANGESTORE", "due", "source", 0, -1],
        ["GEOSEARCHSTORE", "due", "source", "FROMMEMBER", "a", "BYRADIUS", 1, "km"],
    ],
    ids=lambda command: command[0],
)
def test_a_store_wakes_a_waiter(server, client, store):
    client("ZADD", "source", 7, "a")
    (waiter,) = blocked(server, ["BZPOPMIN", "due", 0])
    assert client(*store) == 1
    assert waiter.read() == [b"due", b"a", b"7"]


def test_a_value_of_another_type_leaves_a_waiter_waiting(server, client):
    (waiter,) = blocked(server, ["BZPOPMAX", "due", 0])
    client.pipeline([["RPUSH", "due", "x"], ["DEL", "due"], ["ZADD", "due", 2, "a"]])
    assert waiter.read() == [b"due", b"a", b"2"]


def test_nothing_found_is_the_right_kind_of_null(client):
    assert client("BZPOPMIN", "none", 0.01) == NULL_ARRAY
    assert client("ZMPOP", 1, "none", "MAX") == NULL_ARRAY
    assert client("ZREVRANK", "none", "a", "WITHSCORE") == NULL_ARRAY
    assert client("ZREVRANK", "none", "a") is None
    assert client.pipeline([["MULTI"], ["BZMPOP", 0, 1, "none", "MIN"], ["EXEC"]])[-1] == [NULL_ARRAY]


@pytest.mark.parametrize("count", [1, 5, 29])
def test_counted_picks_differ_and_carry_their_scores(client3, members, count):
    picked = client3("ZRANDMEMBER", "z", count, "WITHSCORES")
    assert len({name for name, _ in picked}) == len(picked) == count
    assert all(score == Double(str(members.index(name))) for name, score in picked)


def test_repeated_picks_reach_every_member(client, members):
    assert set(client("ZRANDMEMBER", "z", -30 * len(members))) == set(members)
    assert client("ZRANDMEMBER", "z") in members


def test_a_scan_sees_every_member_while_scores_change(client, members):
    cursor, seen = 0, set()
    while cursor != b"0":
        cursor, found = client("ZSCAN", "z", cursor, "COUNT", 40)
        seen.update(found[::2])
        client("ZINCRBY", "z", -1000, members[len(seen) % len(members)])
    assert seen == set(members)


def test_conditional_updates_hold_in_both_encodings(client, members):
    assert client("ZADD", "z", "GT", "CH", 8, members[9]) == 0
    assert client("ZADD", "z", "LT", "INCR", 1, members[9]) is None
    assert client("ZADD", "z", "LT", "CH", -1, members[9]) == 1
    assert client("ZRANGE", "z", 0, 1) == [members[9], members[0]]


def test_rank_ranges_outside_the_set_remove_nothing(client, members):
    for start, stop in [(5000, 6000), (4, 2), (-6000, -5000)]:
        assert client("ZREMRANGEBYRANK", "z", start, stop) == 0
    assert client("ZREMRANGEBYRANK", "z", -5000, -3) == len(members) - 2
    assert client("ZRANGE", "z", 0, -1) == members[-2:]


def test_a_bad_score_changes_nothing(client, members):
    assert client("ZADD", "z", 99, members[0], "nan", "new") == Error("ERR value is not a valid float")
    assert client("ZMSCORE", "z", members[0], "new") == [b"0", None]


def test_a_store_may_read_its_own_destination(client, members):
    client("SADD", "friends", *members[3:6], "stranger")
    assert client("ZINTERSTORE", "z", 3, "z", "friends", "z", "WEIGHTS", 10, 0.5, 100) == 3
    assert client("ZMSCORE", "z", *members[3:6]) == [b"330.5", b"440.5", b"550.5"]


@pytest.mark.parametrize("score", [b"8589934592000001", b"1.7988445692051258e+9", b"0.1"])
def test_a_score_that_was_read_finds_its_member_again(client, score):
    client("ZADD", "jobs", score, "job")
    read = client("ZSCORE", "jobs", "job")
    assert float(read) == float(score)
    assert client("ZRANGEBYSCORE", "jobs", read, read) == [b"job"]
