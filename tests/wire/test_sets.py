"""Sets: order, random picks and scans, which the differential test cannot compare."""

import pytest
from harness import Error, Set

FORMS = {
    "intset": [b"%d" % i for i in range(40)],
    "listpack": [b"m\x00%d" % i for i in range(40)],
    "hashtable": [b"m\x00%d" % i for i in range(700)],
}


@pytest.fixture(params=FORMS)
def members(request, client):
    client("SADD", "s", *FORMS[request.param])
    assert client("OBJECT", "ENCODING", "s") == request.param.encode()
    return FORMS[request.param]


def test_small_sets_keep_the_order_of_redis(client):
    client("SADD", "numbers", 70000, -3, 5, 2**40)
    assert client("SMEMBERS", "numbers") == [b"-3", b"5", b"70000", b"%d" % 2**40]
    client("SADD", "numbers", "b", "a")
    assert client("SMEMBERS", "numbers")[3:] == [b"%d" % 2**40, b"b", b"a"]
    client("SADD", "few", "a", 5, "b")
    assert client("SINTER", "numbers", "few") == [b"a", b"5", b"b"]


@pytest.mark.parametrize("count", [1, 3, 39])
def test_counted_picks_differ_from_each_other(client, members, count):
    picked = client("SRANDMEMBER", "s", count)
    assert len(set(picked)) == len(picked) == count
    assert set(picked) <= set(members)


def test_repeated_picks_reach_every_member(client, members):
    picked = client("SRANDMEMBER", "s", -30 * len(members))
    assert len(picked) == 30 * len(members)
    assert set(picked) == set(members)


def test_pops_return_each_member_once(client, members):
    popped = [client("SPOP", "s"), *client("SPOP", "s", 2), *client("SPOP", "s", len(members) - 6)]
    assert client("SCARD", "s") == 3
    assert sorted(popped + client("SPOP", "s", 4)) == sorted(members)
    assert client("EXISTS", "s") == 0


def test_a_set_popped_almost_empty_is_packed_again_and_keeps_its_deadline(client):
    client("SADD", "s", *FORMS["hashtable"])
    client("PEXPIREAT", "s", 4102444800000)
    assert len(client("SPOP", "s", 690)) == 690
    assert client("OBJECT", "ENCODING", "s") == b"listpack"
    assert client("PEXPIRETIME", "s") == 4102444800000


def test_a_few_members_popped_down_to_a_short_one_are_packed_again(client):
    client("SADD", "s", "x" * 100, *"abcdef")
    client("SREM", "s", "x" * 100)
    assert client("OBJECT", "ENCODING", "s") == b"hashtable"
    assert len(client("SPOP", "s", 5)) == 5
    assert client("OBJECT", "ENCODING", "s") == b"listpack"


def test_a_counted_pop_is_a_set_in_resp3(client3):
    client3("SADD", "s", "only")
    assert client3("SRANDMEMBER", "s", 1) == [b"only"]
    assert client3("SPOP", "s", 1) == Set([b"only"])


def test_a_huge_negative_count_is_refused_at_once(client):
    client("SADD", "s", "a")
    assert isinstance(client("SRANDMEMBER", "s", -(2**63 - 1)), Error)
    assert client("SRANDMEMBER", "s", -2) == [b"a", b"a"]


def test_a_scan_sees_every_lasting_member_while_the_set_grows(client):
    lasting = FORMS["hashtable"]
    client("SADD", "s", *lasting)
    cursor, seen = b"0", []
    for step in range(10_000):
        cursor, batch = client("SSCAN", "s", cursor, "COUNT", 100)
        seen += batch
        if cursor == b"0":
            break
        client("SADD", "s", *(f"new{step}:{i}" for i in range(50)))
    assert cursor == b"0" and step > 1
    assert set(lasting) <= set(seen)
