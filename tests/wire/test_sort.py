"""SORT, where the differential test cannot compare."""

from harness import Error


def test_alpha_by_puts_missing_weights_first(client):
    client("RPUSH", "ids", 1, 2, 3, 4)
    client("MSET", "name:1", "long-shared-b", "name:2", "long-shared-a", "name:4", "")
    assert client("SORT", "ids", "BY", "name:*", "ALPHA") == [b"3", b"4", b"2", b"1"]
    assert client("SORT", "ids", "BY", "name:*", "ALPHA", "DESC", "LIMIT", 1, 2) == [b"2", b"4"]


def test_a_failed_sort_leaves_its_destination(client):
    client.pipeline([["RPUSH", "words", "one"], ["SET", "out", "kept"]])
    reply = client("SORT", "words", "STORE", "out")
    assert reply == Error("ERR One or more scores can't be converted into double")
    assert client("GET", "out") == b"kept"


def test_an_unsorted_set_is_stored_in_a_repeatable_order(client):
    members = [b"m%03d" % number for number in range(200)]
    client("SADD", "members", *reversed(members))
    assert client("SORT", "members", "BY", "nosort", "STORE", "out") == 200
    assert client("LRANGE", "out", 0, -1) == members
