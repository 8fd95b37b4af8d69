"""Channels, patterns, shard channels and keyspace notifications."""

import random

import pytest
from harness import Error, Push, run_together, wait_until


def subscribed(server, command, *names, protocol=2):
    subscriber = server.connect(protocol=protocol)
    subscriber.send(command, *names)
    for _ in names:
        subscriber.read()
    return subscriber


def test_each_subscriber_gets_a_message_in_its_own_protocol(server, client):
    old, new = subscribed(server, "SUBSCRIBE", "news"), subscribed(server, "SUBSCRIBE", "news", protocol=3)
    by_pattern = subscribed(server, "PSUBSCRIBE", "n*", "x*")
    for message in (b"", b"a\r\n\0b", b"x" * 100_000):
        assert client("PUBLISH", "news", message) == 3
        assert old.read() == [b"message", b"news", message]
        assert new.read() == Push([b"message", b"news", message])
        assert by_pattern.read() == [b"pmessage", b"n*", b"news", message]


def test_shard_channels_are_a_namespace_of_their_own(server, client):
    sharded, by_pattern = subscribed(server, "SSUBSCRIBE", "news"), subscribed(server, "PSUBSCRIBE", "*")
    assert client("SPUBLISH", "news", "one") == 1
    assert client("PUBLISH", "news", "two") == 1
    assert sharded.read() == [b"smessage", b"news", b"one"]
    assert by_pattern.read() == [b"pmessage", b"*", b"news", b"two"]


def test_confirmations_count_channels_with_patterns_and_shard_channels_apart(client):
    assert client("SUBSCRIBE", "a") == [b"subscribe", b"a", 1]
    assert client("SUBSCRIBE", "a") == [b"subscribe", b"a", 1]
    assert client("PSUBSCRIBE", "p*") == [b"psubscribe", b"p*", 2]
    assert client("SSUBSCRIBE", "s") == [b"ssubscribe", b"s", 1]
    assert client("UNSUBSCRIBE", "never") == [b"unsubscribe", b"never", 2]
    assert client("UNSUBSCRIBE") == [b"unsubscribe", b"a", 1]
    assert client("UNSUBSCRIBE") == [b"unsubscribe", None, 1]
    assert client("PUNSUBSCRIBE") == [b"punsubscribe", b"p*", 0]
    assert client("GET", "key").text.startswith("ERR Can't execute 'get'")
    assert client("SUNSUBSCRIBE") == [b"sunsubscribe", b"s", 0]
    assert client("GET", "key") is None


def test_subscriptions_agree_with_a_model_as_members_come_and_go(server, client):
    source, names = random.Random(1), [b"a", b"b", b"__keyspace@0__:c"]
    model = {server.connect(protocol=3): set() for _ in range(4)}
    for _ in range(300):
        (member, own), name = source.choice(list(model.items())), source.choice(names)
        verb, change = source.choice([(b"subscribe", own.add), (b"unsubscribe", own.discard)])
        change(name)
        assert member(verb, name) == Push([verb, name, len(own)])
        receivers = [each for each in model if name in model[each]]
        assert client("PUBLISH", name, "x") == len(receivers)
        assert all(each.read() == Push([b"message", name, b"x"]) for each in receivers)


def test_confirmations_are_sent_although_replies_are_off(client3):
    client3.send("CLIENT", "REPLY", "OFF")
    assert client3("SUBSCRIBE", "a") == Push([b"subscribe", b"a", 1])
    assert client3("UNSUBSCRIBE") == Push([b"unsubscribe", b"a", 0])
    assert client3("CLIENT", "REPLY", "ON") == "OK"


def test_counts_cover_all_shards_and_drop_on_reset_and_hang_up(server, client):
    names = [b"room%d" % number for number in range(12)] + [b"__keyevent@0__:del"]
    clients = [subscribed(server, "SUBSCRIBE", *names) for _ in range(3)]
    assert clients[0]("PSUBSCRIBE", "room*")[2] == len(names) + 1
    assert sorted(client("PUBSUB", "CHANNELS")) == sorted(names)
    assert client("PUBSUB", "CHANNELS", "*m7") == [b"room7"]
    assert client("PUBSUB", "NUMSUB", "room1", "none", names[-1]) == [b"room1", 3, b"none", 0, names[-1], 3]
    assert client("PUBSUB", "NUMPAT") == 1
    assert client("PUBSUB", "SHARDCHANNELS") == client("PUBSUB", "NUMSUB") == []

    assert clients[0]("RESET") == "RESET"
    clients[2].close()
    wait_until(lambda: client("PUBSUB", "NUMSUB", "room1") == [b"room1", 1])
    assert client("PUBLISH", "room1", "hello") == 1
    assert clients[1].read() == [b"message", b"room1", b"hello"]


def test_a_message_to_oneself_follows_the_reply(client3):
    client3("SUBSCRIBE", "echo")
    assert client3.pipeline([["MULTI"], ["PUBLISH", "echo", "hi"], ["PING"], ["EXEC"]])[-1] == [1, "PONG"]
    assert client3.read() == Push([b"message", b"echo", b"hi"])


def test_a_script_publishes_to_a_channel_that_it_did_not_declare(server, client):
    subscriber = subscribed(server, "SUBSCRIBE", "done")
    assert client("EVAL", "return redis.call('PUBLISH', ARGV[1], KEYS[1])", 1, "job", "done") == 1
    assert subscriber.read() == [b"message", b"done", b"job"]


@pytest.mark.engine
def test_each_publisher_is_heard_in_order_across_channels(server):
    channels, count = [f"channel{number}" for number in range(8)], 400
    subscriber = subscribed(server, "SUBSCRIBE", *channels)

    def publisher(name):
        commands = [["PUBLISH", channels[number % 8], f"{name} {number}"] for number in range(count)]
        return lambda: server.connect().pipeline(commands)

    assert run_together(publisher("a"), publisher("b")) == [[1] * count] * 2
    heard = [subscriber.read()[2].split() for _ in range(2 * count)]
    for name in (b"a", b"b"):
        assert [int(number) for sender, number in heard if sender == name] == list(range(count))


def test_a_subscriber_that_does_not_read_is_dropped(server, client):
    client("CONFIG", "SET", "client-output-buffer-limit", "pubsub 1mb 0 0")
    stuck = subscribed(server, "SUBSCRIBE", "flood")
    wait_until(lambda: client("PUBLISH", "flood", b"x" * 500_000) == 0)
    stuck.close()


def test_notifications_reach_exact_channels_and_keep_to_their_classes(server, client):
    subscriber = subscribed(server, "SUBSCRIBE", "__keyspace@3__:jobs", "__keyevent@3__:rpush")
    client.pipeline([["CONFIG", "SET", "notify-keyspace-events", "KEl"], ["SELECT", 3]])
    client.pipeline([["SET", "jobs", 1], ["DEL", "jobs"], ["RPUSH", "jobs", "a"]])
    assert subscriber.read() == [b"message", b"__keyspace@3__:jobs", b"rpush"]
    assert subscriber.read() == [b"message", b"__keyevent@3__:rpush", b"jobs"]


def test_subkey_notifications_name_the_fields(server, client):
    subscriber = subscribed(server, "PSUBSCRIBE", "__subkey*")
    client("CONFIG", "SET", "notify-keyspace-events", "hSTIV")
    client("HSET", "user", "age", 3, "a,b", 4)
    assert [subscriber.read()[2:] for _ in range(5)] == [
        [b"__subkeyspace@0__:user", b"hset|3:age,3:a,b"],
        [b"__subkeyevent@0__:hset", b"4:user|3:age,3:a,b"],
        [b"__subkeyspaceitem@0__:user\nage", b"hset"],
        [b"__subkeyspaceitem@0__:user\na,b", b"hset"],
        [b"__subkeyspaceevent@0__:hset|user", b"3:age,3:a,b"],
    ]


def test_notification_flags_are_checked_and_shown_as_in_redis(client):
    for given, shown in [("EK$g", b"g$KE"), ("g$lshzxetdaKm", b"AKm"), ("VmcKond", b"dnocKmV"), ("", b"")]:
        assert client("CONFIG", "SET", "notify-keyspace-events", given) == "OK"
        assert client("CONFIG", "GET", "notify-keyspace-events")[1] == shown
    assert client("CONFIG", "SET", "notify-keyspace-events", "KQ") == Error(
        "ERR CONFIG SET failed (possibly related to argument 'notify-keyspace-events') - "
        "Invalid event class character. Use 'Ag$lshzxeKEtmdnocaSTIV'."
    )
