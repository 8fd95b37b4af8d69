"""Client-side caching: which reads are remembered, and who hears of a change."""

import pytest
from harness import Push, wait_until


def invalidation(*keys):
    return Push([b"invalidate", [key.encode() for key in keys]])


def heard(client):
    """The pushes that have been caused so far."""
    client.send("PING")
    pushes = []
    while (reply := client.read()) != "PONG":
        pushes.append(reply)
    return pushes


def test_a_read_is_invalidated_once(client, client3):
    client3.pipeline([["CLIENT", "TRACKING", "ON"], ["MGET", "a", "b", "c"]])
    client.pipeline([["SET", "b", 1], ["SET", "b", 2], ["SET", "unread", 1], ["SET", "a", 1]])
    assert heard(client3) == [invalidation("b"), invalidation("a")]


def test_ones_own_change_is_announced_after_its_reply_unless_noloop(client3):
    client3.pipeline([["CLIENT", "TRACKING", "ON"], ["GET", "a"]])
    assert client3("SET", "a", 1) == "OK"
    assert heard(client3) == [invalidation("a")]
    client3.pipeline([["CLIENT", "TRACKING", "ON", "NOLOOP"], ["GET", "a"], ["SET", "a", 2]])
    assert heard(client3) == []


def test_a_woken_command_replies_before_the_invalidation_that_it_causes(server, client, client3):
    client3.pipeline([["CLIENT", "TRACKING", "ON"], ["LLEN", "working"]])
    client3.send("BRPOPLPUSH", "jobs", "working", 0)
    server.wait_for_blocked(1)
    client("LPUSH", "jobs", "a")
    assert [client3.read(), client3.read()] == [b"a", invalidation("working")]


def test_expiry_and_flushes_invalidate(client, client3):
    client3.pipeline([["CLIENT", "TRACKING", "ON"], ["SET", "a", 1], ["GET", "a"]])
    client("FLUSHALL")
    assert heard(client3) == [Push([b"invalidate", None])]
    client3.pipeline([["MULTI"], ["SET", "a", 1, "PX", 20], ["GET", "a"], ["EXEC"]])
    assert client3.read() == invalidation("a")


def test_a_script_is_tracked_by_what_it_reads(client, client3):
    client3("CLIENT", "TRACKING", "ON")
    client3("EVAL_RO", "return redis.call('GET', KEYS[2])", 2, "declared", "read")
    client.pipeline([["SET", "declared", 1], ["SET", "read", 1]])
    assert heard(client3) == [invalidation("read")]


@pytest.mark.parametrize("mode, choice, tracked", [("OPTIN", "YES", "bde"), ("OPTOUT", "NO", "acfg")])
def test_caching_covers_the_next_command_or_transaction(client, client3, mode, choice, tracked):
    caching = ["CLIENT", "CACHING", choice]
    client3.pipeline([["CLIENT", "TRACKING", "ON", mode], ["GET", "a"], caching, ["GET", "b"], ["GET", "c"]])
    client3.pipeline([caching, ["MULTI"], ["GET", "d"], ["EXEC"]])
    client3.pipeline([["MULTI"], ["GET", "f"], caching, ["GET", "e"], ["EXEC"], ["GET", "g"]])
    client.pipeline([["SET", key, 1] for key in "abcdefg"])
    assert heard(client3) == [invalidation(key) for key in tracked]


def test_broadcast_groups_a_transactions_keys_by_prefix(client, client3):
    client3("CLIENT", "TRACKING", "ON", "BCAST", "NOLOOP", "PREFIX", "a:", "PREFIX", "b:")
    client3("SET", "a:own", 1)
    keys = ["a:{t}2", "b:{t}1", "a:{t}1", "c:{t}1", "a:{t}2"]
    client.pipeline([["MULTI"], *(["INCR", key] for key in keys), ["EXEC"]])
    assert sorted(heard(client3), key=repr) == [invalidation("a:{t}1", "a:{t}2"), invalidation("b:{t}1")]
    assert "overlaps with an existing" in client3("CLIENT", "TRACKING", "ON", "BCAST", "PREFIX", "a").text


def test_redirection_reaches_resp2_and_lasts_until_its_target_closes(server, client, client3):
    target = server.connect()
    target_id = target("CLIENT", "ID")
    client3.pipeline([["CLIENT", "TRACKING", "ON", "REDIRECT", target_id], ["MGET", "a", "b"]])
    target.pipeline([["RESET"], ["SUBSCRIBE", "__redis__:invalidate"]])
    client("SET", "a", 1)
    assert target.read() == [b"message", b"__redis__:invalidate", [b"a"]]

    assert target("QUIT") == "OK"
    client("SET", "b", 1)
    assert heard(client3) == [Push([b"tracking-redir-broken", target_id])]
    assert b"broken_redirect" in dict(client3("CLIENT", "TRACKINGINFO"))[b"flags"]
    assert client3("CLIENT", "GETREDIR") == target_id


def test_keys_over_the_limit_are_invalidated_and_forgotten(client, client3):
    client3.pipeline([["CLIENT", "TRACKING", "ON"], ["MGET", *range(50)]])
    client("CONFIG", "SET", "tracking-table-max-keys", 10)
    wait_until(lambda: client.info("stats")["tracking_total_keys"] == "10")
    assert len(heard(client3)) == 40
