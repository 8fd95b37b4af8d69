"""Small replies that servers like this one have got wrong, each with the right value."""

from harness import Double, Map, Set


def test_resp3_replies_keep_their_types_inside_a_transaction(client3):
    client3.pipeline([("ZADD", "times", 9.5, "ada"), ("HSET", "who", "name", "ada"), ("SADD", "team", "ada")])
    reads = [
        ("ZRANGE", "times", 0, 0, "WITHSCORES"),
        ("HGETALL", "who"),
        ("SMEMBERS", "team"),
        ("GET", "none"),
    ]
    assert client3.pipeline([("MULTI",), *reads, ("EXEC",)])[-1] == [
        [[b"ada", Double("9.5")]],
        Map([(b"name", b"ada")]),
        Set([b"ada"]),
        None,
    ]


def test_ready_replies_leave_although_a_later_command_blocks(server, client):
    worker = server.connect()
    worker.send_raw(b"INCR rounds\r\nBLPOP work 0\r\nINCR rounds\r\n")
    assert worker.read() == 1
    server.wait_for_blocked(1)
    assert client("GET", "rounds") == b"1"
    client("RPUSH", "work", "job")
    assert [worker.read(), worker.read()] == [[b"work", b"job"], 2]


def test_a_scripts_fractions_are_cut_towards_zero(client, client3):
    for connection in (client, client3):
        assert connection("EVAL", "return {2.9, -2.9, tostring(1 / 4)}", 0) == [2, -2, b"0.25"]


def test_a_zero_byte_is_part_of_a_member(client):
    assert client("SADD", "codes", b"x\0y", b"x\0z", "x") == 3
    assert client("SREM", "codes", "x") == 1
    assert sorted(client("SPOP", "codes", 5)) == [b"x\0y", b"x\0z"]


def test_each_weight_stays_with_its_key_whatever_the_sizes(client):
    client.pipeline(
        [("ZADD", "big", 1, "a", 2, "b", 3, "c"), ("ZADD", "small", 5, "a"), ("SADD", "plain", "a", "b")]
    )
    weighted = ("WEIGHTS", 100, 10000, 2, "WITHSCORES")
    assert client("ZINTER", 3, "big", "plain", "small", *weighted) == [b"a", b"10110"]
    assert client("ZUNION", 3, "small", "missing", "plain", *weighted) == [b"b", b"2", b"a", b"502"]


def test_a_member_named_twice_counts_once(client):
    assert [client("SADD", "set", "a", "a", "b"), client("SREM", "set", "a", "a")] == [2, 1]
    assert [client("HSET", "hash", "f", 1, "f", 2), client("HGET", "hash", "f")] == [1, b"2"]
    assert [client("ZADD", "zset", 7, "a", 3, "a"), client("ZSCORE", "zset", "a")] == [1, b"3"]
    assert [client("HDEL", "hash", "f", "f"), client("ZREM", "zset", "a", "a")] == [1, 1]


def test_databases_can_be_swapped_and_swapped_back(server, client):
    other = server.connect()
    other("SELECT", 9)
    client.pipeline([("MSET", "a", 1, "b", 2, "c", 3), ("PEXPIREAT", "a", 4102444800000), ("SWAPDB", 0, 9)])
    assert [client("DBSIZE"), other("MGET", "a", "b", "c")] == [0, [b"1", b"2", b"3"]]
    client("SWAPDB", 9, 0)
    assert [other("DBSIZE"), client("DBSIZE"), client("PEXPIRETIME", "a")] == [0, 3, 4102444800000]


def test_a_stored_range_has_negative_zeros_only_past_the_compact_form(client):
    client("CONFIG", "SET", "zset-max-listpack-entries", 0)
    client("ZADD", "source", "-0", "a", "-0", "b", "-0", "c")
    client("CONFIG", "SET", "zset-max-listpack-entries", 2)
    assert client("ZRANGESTORE", "copy", "source", "-inf", "inf", "BYSCORE") == 3
    assert client("ZMSCORE", "copy", "a", "b", "c") == [b"0", b"0", b"-0"]
