"""Concurrent clients see what they would see on one thread, though the keys are on many shards."""

import itertools
import random
import threading
from functools import partial

import pytest

from harness import NULL_ARRAY, encode, run_together

pytestmark = pytest.mark.engine

KEYS = [b"key:%d" % i for i in range(12)]


def race(server, writers, readers):
    """Runs each writer once and each reader over and over meanwhile, all on connections of their own."""
    done = threading.Event()

    def write():
        try:
            return run_together(*(partial(writer, server.connect()) for writer in writers))
        finally:
            done.set()

    def read(reader, client):
        finished = False
        while not finished:
            finished = done.is_set()
            reader(client)

    return run_together(write, *(partial(read, reader, server.connect()) for reader in readers))[0]


def seeded(function, count):
    return [partial(function, random.Random(seed)) for seed in range(count)]


def atomically(commands):
    return [("MULTI",), *commands, ("EXEC",)]


def as_mset(keys, value):
    return [("MSET", *(word for key in keys for word in (key, value)))]


def as_transaction(keys, value):
    return atomically(("SET", key, value) for key in keys)


@pytest.mark.parametrize("write_all", [as_mset, as_transaction])
def test_a_write_to_many_keys_is_never_seen_torn(server, write_all):
    def write(source, client):
        for _ in range(30):
            writes = [write_all(source.sample(KEYS, len(KEYS)), source.getrandbits(40)) for _ in range(8)]
            client.pipeline(itertools.chain(*writes))

    def read(client):
        for values in client.pipeline([("MGET", *KEYS)] * 8):
            assert len(set(values)) == 1, values

    race(server, seeded(write, 3), [read, read])
    assert server.connect()("EXISTS", *KEYS) == len(KEYS)


@pytest.mark.parametrize(
    "add, move, read_all",
    [
        ("RPUSH", lambda a, b, _: ("LMOVE", a, b, "LEFT", "RIGHT"), lambda key: ("LRANGE", key, 0, -1)),
        ("SADD", lambda a, b, item: ("SMOVE", a, b, item), lambda key: ("SMEMBERS", key)),
    ],
    ids=["lists", "sets"],
)
def test_moves_conserve_elements(server, client, add, move, read_all):
    items = [b"%02d" % i for i in range(20)]
    client(add, KEYS[0], *items)

    def shuffle(source, client):
        moves = ([move(*source.sample(KEYS, 2), source.choice(items)) for _ in range(30)] for _ in range(30))
        return sum(bool(reply) for commands in moves for reply in client.pipeline(commands))

    def count(client):
        contents = client.pipeline(atomically(map(read_all, KEYS)))[-1]
        assert sorted(itertools.chain(*contents)) == items

    assert sum(race(server, seeded(shuffle, 3), [count])) > 0


def test_a_renamed_key_is_always_in_exactly_one_place(server, client):
    client("SET", KEYS[0], "token")

    def rename(source, client):
        for _ in range(30):
            client.pipeline(("RENAME", *source.sample(KEYS, 2)) for _ in range(30))

    def count(client):
        assert client.pipeline([("EXISTS", *KEYS), ("DBSIZE",)] * 5) == [1] * 10

    race(server, seeded(rename, 3), [count])


def test_other_connections_see_a_pipelines_writes_in_order(server, client):
    client.pipeline(as_mset(KEYS, 0))

    def write(client):
        for _ in range(60):
            client.pipeline([("INCR", key) for key in KEYS] * 5)

    # The writer goes up the keys, so whoever reads down them must never find an earlier key behind.
    def read_in_turn(client):
        counts = [int(value) for value in client.pipeline(("GET", key) for key in reversed(KEYS))]
        assert counts == sorted(counts)

    def read_at_once(client):
        counts = [int(value) for value in client("MGET", *reversed(KEYS))]
        assert counts == sorted(counts) and counts[-1] - counts[0] <= 1

    race(server, [write], [read_in_turn, read_in_turn, read_at_once])
    assert client("MGET", *KEYS) == [b"300"] * len(KEYS)


def test_an_acknowledged_write_is_visible_on_every_connection(server):
    clients = [server.connect() for _ in range(9)]
    for number in range(300):
        key = KEYS[number % len(KEYS)]
        assert clients[number % 9]("SET", key, number) == "OK"
        assert clients[(number + 4) % 9]("GET", key) == b"%d" % number


def test_concurrent_increments_each_get_a_number_of_their_own(server):
    def increment(client):
        return [number for _ in range(20) for number in client.pipeline([("INCR", "counter")] * 25)]

    numbers = race(server, [increment] * 4, [])
    assert all(own == sorted(own) for own in numbers)
    assert sorted(itertools.chain(*numbers)) == list(range(1, 2001))


def test_each_job_is_delivered_once_despite_timeouts_and_hang_ups(server, client):
    queues, delivered = KEYS[:4], []
    jobs = [[b"%d.%d" % (producer, i) for i in range(200)] for producer in range(2)]

    def produce(own_jobs, client):
        source = random.Random(own_jobs[0])
        for job in own_jobs:
            assert client("LPUSH", source.choice(queues), job) > 0

    def consume(source, client):
        reply = client("BRPOP", *source.sample(queues, source.randint(1, 4)), source.choice([0.001, 0.01]))
        if reply != NULL_ARRAY:
            delivered.append(reply[1])

    # A job popped for a client just as it dies is gone on any server, so those that hang up move theirs.
    def move_and_vanish(source, client):
        with server.connect() as leaver:
            leaver.send("BRPOPLPUSH", source.choice(queues), "claimed", 0)
            client("PING")

    readers = [*seeded(consume, 4), *seeded(move_and_vanish, 2)]
    race(server, [partial(produce, own_jobs) for own_jobs in jobs], readers)
    server.wait_for_blocked(0)
    left = client.pipeline(atomically(("LRANGE", key, 0, -1) for key in [*queues, "claimed"]))[-1]
    assert delivered
    assert sorted(itertools.chain(delivered, *left)) == sorted(itertools.chain(*jobs))


def test_nothing_is_popped_for_a_waiter_that_has_hung_up(server, client):
    with server.connect() as leaver:
        leaver.send("BRPOP", *KEYS, 0)
        server.wait_for_blocked(1)
    server.wait_for_blocked(0)
    client.pipeline(("LPUSH", key, "job") for key in KEYS)
    assert client("EXISTS", *KEYS) == len(KEYS)


# With more threads, the one that reads the push may be ahead of the one that reads the hang-up.
@pytest.mark.config("1-epoll")
def test_a_push_right_behind_a_hang_up_is_kept(server, client):
    for pushed in range(1, 101):
        with server.connect() as leaver:
            leaver.send("BRPOP", f"jobs:{pushed}", 0)
            server.wait_for_blocked(1)
        client("LPUSH", f"jobs:{pushed}", "job")
        server.wait_for_blocked(0)
        assert client("DBSIZE") == pushed


def test_waiters_are_served_oldest_first_before_the_next_command(server, client):
    waiters = [server.connect() for _ in range(6)]
    for count, waiter in enumerate(waiters, 1):
        waiter.send_raw(encode("BLPOP", KEYS[count], "jobs", 0) + encode("ECHO", "behind"))
        server.wait_for_blocked(count)
    assert client.pipeline([("RPUSH", "jobs", *range(7)), ("LRANGE", "jobs", 0, -1)]) == [7, [b"6"]]
    for number, waiter in enumerate(waiters):
        assert [waiter.read(), waiter.read()] == [[b"jobs", b"%d" % number], b"behind"]


def test_watched_transfers_keep_their_sum(server, client):
    accounts = KEYS[:5]
    client.pipeline(as_mset(accounts, 100))

    def transfer(source, client):
        ledger = dict.fromkeys(accounts, 0)
        for _ in range(80):
            payer, payee = source.sample(accounts, 2)
            amount = source.randint(1, 9)
            _, paying, paid = client.pipeline([("WATCH", payer, payee), ("GET", payer), ("GET", payee)])
            writes = [("SET", payer, int(paying) - amount), ("SET", payee, int(paid) + amount)]
            if client.pipeline(atomically(writes))[-1] != NULL_ARRAY:
                ledger[payer] -= amount
                ledger[payee] += amount
        return ledger

    def audit(client):
        assert sum(map(int, client("MGET", *accounts))) == 500

    ledgers = race(server, seeded(transfer, 4), [audit])
    assert any(any(ledger.values()) for ledger in ledgers)
    for account in accounts:
        assert int(client("GET", account)) == 100 + sum(ledger[account] for ledger in ledgers)
