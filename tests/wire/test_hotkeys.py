"""HOTKEYS, and each shard's load in INFO."""

import pytest

from harness import wait_until


def report(client):
    (fields,) = client("HOTKEYS", "GET")
    return {name.decode(): value for name, value in zip(fields[::2], fields[1::2])}


@pytest.mark.config("4-io_uring")
def test_replies_and_traffic_are_those_of_redis(start_server, start_redis):
    start = "HOTKEYS START METRICS"
    bad_options = ["COUNT 0", "COUNT 65", "DURATION 0", "SAMPLE x", "SLOTS 1 5", "COUNT", "OTHER 1"]
    script = [
        *["HOTKEYS GET", "HOTKEYS STOP", "HOTKEYS RESET", "HOTKEYS START"],
        *[f"{start} {metrics}" for metrics in ["0 CPU", "2 CPU", "2 NET NET", "1 DISK"]],
        *[f"{start} 1 CPU {option}" for option in bad_options],
        *[f"{start} 2 NET CPU COUNT 3", f"{start} 1 CPU", "HOTKEYS RESET"],
        *["SET a 12345", "GET a", "MGET a bb", "GET ccc", "RPUSH list x y z", "SPUBLISH channel message"],
        *["EVAL return(redis.call('GET','inner')) 1 outer", "HOTKEYS STOP", "GET a", "HOTKEYS STOP"],
    ]
    ours, theirs = start_server().connect(), start_redis().connect()
    for line in script:
        assert ours(*line.split()) == theirs(*line.split()), line
    our_report, their_report = report(ours), report(theirs)
    assert list(our_report) == list(their_report)
    for name in ["tracking-active", "sample-ratio", "selected-slots", "total-net-bytes", "by-net-bytes"]:
        assert our_report[name] == their_report[name]
    assert ours("HOTKEYS", "RESET") == "OK" and ours("HOTKEYS", "GET") is None


def test_a_key_that_turns_hot_late_is_found_among_many(start_server):
    client = start_server().connect()
    client("HOTKEYS", "START", "METRICS", 2, "CPU", "NET", "COUNT", 2)
    client("MGET", *(f"early{i}" for i in range(10_000)))
    client("MGET", *("hot" if i % 100 == 0 else f"late{i}" for i in range(20_000)))
    client("EVAL", "local n = 0 for i = 1, 2e7 do n = n + i end return n", 1, "slow")
    found = report(client)
    assert found["by-net-bytes"][0] == b"hot" and len(found["by-net-bytes"]) == 4
    assert found["by-cpu-time-us"][0] == b"slow"


@pytest.mark.config("4-io_uring")
def test_sampling_counts_a_share_and_the_session_ends_by_itself(start_server):
    client = start_server().connect()
    client("HOTKEYS", "START", "METRICS", 1, "NET", "SAMPLE", 10, "DURATION", 1)
    client.pipeline([("GET", "key")] * 2000)
    wait_until(lambda: client.info("hotkeys")["hotkeys-tracking-active"] == "0")
    found = report(client)
    assert found["collection-duration-ms"] == 1000
    assert 0.05 < found["by-net-bytes"][1] / found["net-bytes-all-commands-all-slots"] < 0.2


@pytest.mark.config("4-io_uring")
def test_info_shows_which_shard_is_busy(client):
    client.pipeline([("INCR", "{one}counter")] * 5000)
    info = client.info("shards")
    shards = [dict(item.split("=") for item in info[f"shard{index}"].split(",")) for index in range(4)]
    assert [int(shard["tasks"]) >= 5000 for shard in shards] == [shard["keys"] == "1" for shard in shards]
    assert all(0 < int(shard["joint_tasks"]) < 5000 for shard in shards)
