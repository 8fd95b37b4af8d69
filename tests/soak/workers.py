"""The soak's clients. Each is a generator that checks its replies, and yields how many commands it sent."""

import itertools
import time

from harness import NULL_ARRAY, Client, Error, encode
from harness.replication import catch_up

from .commands import EXPECTED_ERROR, some_commands

ACCOUNTS = [f"account:{number}" for number in range(24)]
QUEUES = [f"queue:{number}" for number in range(6)]
POLICIES = ["volatile-lru", "volatile-lfu", "volatile-random", "volatile-ttl"]


def errors_in(reply):
    if isinstance(reply, list):
        return [error for item in reply for error in errors_in(item)]
    return [reply] if isinstance(reply, Error) and not EXPECTED_ERROR.match(reply.text) else []


def run_all(client, commands):
    replies = client.pipeline(commands)
    for command, reply in zip(commands, replies):
        assert not errors_in(reply), (command[:2], reply)
    return replies


def mixer(rng, primary, _):
    with Client(primary.address, rng.choice([2, 3])) as client:
        run_all(client, [("SELECT", rng.choice([0, 0, 1]))])
        while True:
            commands = [each for _ in range(rng.choice([1, 20, 100])) for each in some_commands(rng)]
            yield len(run_all(client, commands))


def transfer(rng):
    source, target = rng.sample(ACCOUNTS, 2)
    steps = [("DECRBY", source, 7), ("INCRBY", target, 7)]
    script = "redis.call('DECR', KEYS[1]) redis.call('INCR', KEYS[2])"
    return rng.choice(
        [
            [("MULTI",), *steps, ("EXEC",)],
            [("WATCH", source), ("MULTI",), *steps, ("EXEC",)],
            [("EVAL", script, 2, source, target)],
            [("EVAL", script.replace("KEYS", "ARGV"), 0, source, target)],
        ]
    )


def banker(rng, primary, replica):
    """Nobody, on either server, may see half of a transfer."""
    with Client(primary.address) as client, Client(replica.address) as reader:
        while True:
            sent = len(run_all(client, [each for _ in range(8) for each in transfer(rng)]))
            balances = rng.choice([client, reader])("MGET", *ACCOUNTS)
            assert sum(int(balance or 0) for balance in balances) == 0, balances
            yield sent + 1


def dispatcher(rng, primary, _):
    """Each job reaches exactly one waiter."""
    with Client(primary.address) as client, Client(primary.address) as one, Client(primary.address) as two:
        for job in itertools.count(step=2):
            queues = rng.sample(QUEUES, 3)
            one.send("BLPOP", *queues, 0)
            two.send("BRPOP", *queues[1:], 100)
            run_all(client, [("RPUSH", rng.choice(queues[1:]), job + extra) for extra in (0, 1)])
            assert {int(one.read()[1]), int(two.read()[1])} == {job, job + 1}
            if rng.random() < 0.1:
                assert one("BLPOP", *queues, 0.002) == NULL_ARRAY
            yield 4


def publisher(rng, primary, _):
    """Messages arrive once and in order, across channels."""
    with Client(primary.address) as client, Client(primary.address) as listener:
        run_all(listener, [("PSUBSCRIBE", "news:*")])
        for first in itertools.count(step=20):
            numbers = list(range(first, first + 20))
            run_all(client, [("PUBLISH", f"news:{rng.randrange(30)}", number) for number in numbers])
            assert [int(listener.read()[3]) for _ in numbers] == numbers
            yield len(numbers)


def visitor(rng, primary, _):
    """Connections that leave in every state."""
    for number in itertools.count():
        name = f"visit:{number}"
        openings = [
            encode("SET", name, "cut short")[:-5],
            encode("BLPOP", name, f"{name}:other", 0),
            encode("XREAD", "BLOCK", 0, "STREAMS", "stream:1", name, "$", "$"),
            encode("SUBSCRIBE", name, "news:1") + encode("PSUBSCRIBE", "__key*"),
            encode("WATCH", name, ACCOUNTS[0]) + encode("MULTI") + encode("INCR", ACCOUNTS[0]),
            encode("HELLO", 3) + encode("CLIENT", "TRACKING", "ON") + encode("MGET", *ACCOUNTS),
            encode("HELLO", 3) + encode("CLIENT", "TRACKING", "ON", "BCAST", "PREFIX", "hash:"),
            encode("LRANGE", "list:1", 0, -1) * 20,
            encode("MONITOR"),
        ]
        with Client(primary.address) as client:
            client.send_raw(rng.choice(openings))
            yield 1


def operator(rng, primary, replica):
    """Saves, rewrites, and cuts the replica's link. The replica must keep up."""
    chores = [
        ("BGSAVE", "SCHEDULE"),
        ("BGREWRITEAOF",),
        ("INFO", "everything"),
        ("CLIENT", "KILL", "TYPE", "replica"),
        ("CLIENT", "LIST"),
    ]
    with Client(primary.address) as client:
        for chore in itertools.cycle(chores):
            run_all(client, [("CONFIG", "SET", "maxmemory-policy", rng.choice(POLICIES))])
            catch_up(replica, primary)
            reply = client(*chore)
            assert not isinstance(reply, Error) or "already in progress" in reply.text, reply
            yield 1


# Each one's share of the rate.
CREW = [
    *[(mixer, 0.22)] * 3,
    *[(banker, 0.1)] * 2,
    (dispatcher, 0.04),
    (publisher, 0.095),
    (visitor, 0.005),
]


def pace(worker, rate, seconds, has_ended):
    """Runs a worker at `rate` commands a second. Returns how many it sent, and its longest wait."""
    sent, longest = 0, 0
    start = time.monotonic()
    try:
        while (before := time.monotonic()) < start + seconds and not has_ended.is_set():
            sent += next(worker)
            now = time.monotonic()
            longest = max(longest, now - before)
            has_ended.wait(min(sent / rate, seconds) - (now - start))
    except BaseException:
        has_ended.set()
        raise
    finally:
        worker.close()
    return sent, longest
