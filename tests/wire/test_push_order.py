"""Faults in the order and form of pushes, most of them first found by the simulation."""

from harness import Push

KEYS = [f"list{number}" for number in range(12)]


def test_a_transactions_events_all_come_before_those_of_the_clients_it_wakes(server, client):
    client("CONFIG", "SET", "notify-keyspace-events", "El")
    listener = server.connect()
    listener("PSUBSCRIBE", "__keyevent*")
    for key in KEYS:
        server.connect().send("BLPOP", key, 0)
    server.wait_for_blocked(len(KEYS))
    client.pipeline([("MULTI",), *[("RPUSH", key, "a") for key in KEYS], ("EXEC",)])
    events = [listener.read()[2:] for _ in range(2 * len(KEYS))]
    assert events == [
        [b"__keyevent@0__:" + name, key.encode()] for name in (b"rpush", b"lpop") for key in KEYS
    ]


def test_a_message_keeps_the_protocol_that_held_when_it_was_published(client3):
    client3("SUBSCRIBE", "news")
    replies = client3.pipeline([("PUBLISH", "news", "a"), ("RESET",)])
    assert replies == [1, Push([b"message", b"news", b"a"])]
    assert client3.read() == "RESET"


def test_a_silenced_blocking_command_stays_silent_when_it_is_woken(server, client):
    waiter = server.connect()
    waiter.send("CLIENT", "REPLY", "SKIP")
    waiter.send("BLPOP", "jobs", 0)
    server.wait_for_blocked(1)
    client("RPUSH", "jobs", "a")
    assert waiter("PING") == "PONG"
    assert client("LLEN", "jobs") == 0


def test_a_woken_command_s_events_come_between_its_transaction_s_and_the_next_command_s(server, client):
    client("CONFIG", "SET", "notify-keyspace-events", "EA")
    listener, waiter = server.connect(), server.connect()
    listener("PSUBSCRIBE", "__keyevent@0__:*")
    # Some of these keys are on another shard than the list.
    for key in "abcdefgh":
        waiter.send("BRPOP", "list", 0)
        server.wait_for_blocked(1)
        client.pipeline([["MULTI"], ["LPUSH", "list", 1], ["SET", key, 1], ["EXEC"], ["INCR", key]])
        assert waiter.read() == [b"list", b"1"]
        events = [listener.read()[2].partition(b":")[2] for _ in range(5)]
        assert events == [b"lpush", b"set", b"rpop", b"del", b"incrby"]
