"""kill -9 at random moments loses no acknowledged write and leaves no half transaction.

SHERD_CRASH_ROUNDS sets the rounds, and SHERD_CRASH_SEED the seed. Each round works on the files that the
last one left, with a new shard count and sync policy.
"""

import os
import random
import shutil
import time

import pytest

from harness import Error, run_together

ROUNDS = int(os.environ.get("SHERD_CRASH_ROUNDS", 5))
SEED = int(os.environ.get("SHERD_CRASH_SEED", 1))
WRITERS = 3
COUNTERS = 4
FILLER_KEYS = 5000
LARGE_FIELDS = 3000

# A step raises each of a writer's counters, and its field of the large hash, by one.
DECLARED = "for i = 2, #KEYS do redis.call('INCR', KEYS[i]) end redis.call('HINCRBY', KEYS[1], ARGV[1], 1)"
UNDECLARED = "for i = 3, #ARGV do redis.call('INCR', ARGV[i]) end redis.call('HINCRBY', ARGV[2], ARGV[1], 1)"


def counters_of(writer):
    return [f"counter:{writer}:{index}" for index in range(COUNTERS)]


def step_commands(rng, writer, step):
    keys = counters_of(writer)
    in_hash = ("HINCRBY", "large", writer, 1)
    kind = rng.randrange(4)
    if kind == 0:
        return [("EVAL", DECLARED, 1 + COUNTERS, "large", *keys, writer)]
    if kind == 1:
        return [("EVAL", UNDECLARED, 0, writer, "large", *keys)]
    if kind == 2:
        return [("MULTI",), *(("INCR", key) for key in keys), in_hash, ("EXEC",)]
    return [("MULTI",), ("MSET", *(word for key in keys for word in (key, step))), in_hash, ("EXEC",)]


def write_until_killed(client, rng, writer, step):
    """Returns the last step that was acknowledged, and the last that was sent."""
    while True:
        sent = step + rng.randint(1, 8)
        commands = [each for n in range(step + 1, sent + 1) for each in step_commands(rng, writer, n)]
        commands.append(("SET", f"brief:{rng.randrange(50)}", "x", "PX", rng.randint(1, 30)))
        try:
            replies = client.pipeline(commands)
        except OSError:
            return step, sent
        assert not any(isinstance(reply, Error) for reply in replies), replies
        step = sent


def save_and_kill(server, rng):
    admin = server.connect()
    try:
        for _ in range(rng.randint(1, 6)):
            admin(rng.choice(["BGREWRITEAOF", "BGREWRITEAOF", "BGSAVE", "PING"]))
            time.sleep(rng.random() ** 2 * 0.03)
    finally:
        server.kill()


def steps_in(client):
    """Each writer's step, once the data has been found whole."""
    steps = []
    for writer in range(WRITERS):
        values = [*client("MGET", *counters_of(writer)), client("HGET", "large", writer)]
        assert len(set(values)) == 1, f"half a transaction of writer {writer}: {values}"
        steps.append(int(values[0] or 0))
    assert client("HLEN", "large") == LARGE_FIELDS + sum(step > 0 for step in steps)
    assert client("EVAL", "return #redis.call('KEYS', 'filler:*')", 0) == FILLER_KEYS
    return steps


def fill(client):
    rng = random.Random(0)
    assert client("MSET", *(word for n in range(FILLER_KEYS) for word in (f"filler:{n}", n))) == "OK"
    fields = (word for n in range(LARGE_FIELDS) for word in (f"field:{n}", rng.randbytes(800)))
    assert client("HSET", "large", *fields) == LARGE_FIELDS


def check_snapshot(start_server, data, scratch):
    scratch.mkdir(exist_ok=True)
    shutil.copy(data / "dump.rdb", scratch)
    server = start_server("--appendonly", "no", directory=scratch)
    steps_in(server.connect())
    server.stop()


@pytest.mark.config("4-io_uring")
def test_acknowledged_writes_survive_kills(start_server, tmp_path):
    rng = random.Random(SEED)
    data = tmp_path / "data"
    data.mkdir()
    bounds = [(0, 0)] * WRITERS
    for round_number in range(ROUNDS + 1):
        flags = [
            "--shards",
            rng.choice([1, 2, 4, 7]),
            "--appendfsync",
            rng.choice(["everysec", "always", "no"]),
        ]
        server = start_server(*flags, *rng.choice([[], ["--io-backend", "epoll"]]), directory=data)
        if round_number == 0:
            fill(server.connect())
        steps = steps_in(server.connect())
        for step, (acknowledged, sent) in zip(steps, bounds):
            assert acknowledged <= step <= sent, f"round {round_number}"
        if round_number == ROUNDS:
            break

        def writer_job(writer, seed):
            client = server.connect()
            return lambda: write_until_killed(client, random.Random(seed), writer, steps[writer])

        jobs = [writer_job(writer, rng.random()) for writer in range(WRITERS)]
        *bounds, _ = run_together(*jobs, lambda: save_and_kill(server, rng))
        server.stop()
        if round_number % 5 == 4 and (data / "dump.rdb").exists():
            check_snapshot(start_server, data, tmp_path / "snapshot")
    assert min(steps) > 0
