"""Under the random writes of every family, a replica ends with its primary's data, whoever makes either."""

import os
import subprocess
import threading
from pathlib import Path

import pytest

from differential.comparison import DATABASES, READ_WHOLE_VALUE
from differential.family import family_names, load_family
from differential.source import Source
from differential.steps import MODES, Steps
from harness import Error, encode, run_together, wait_until
from harness.replication import Relay, catch_up, fields, follow, sync_counts

pytestmark = pytest.mark.config("4-io_uring")

SEED = int(os.environ.get("SHERD_DIFF_SEED", 1))
STEPS = int(os.environ.get("SHERD_DIFF_STEPS", 500))
AT_ONCE = [
    "--appendonly",
    "no",
    "--repl-diskless-sync-delay",
    0,
    "--repl-backlog-size",
    "8mb",
    "--shutdown-timeout",
    0,
]
KEY_DEADLINE_MAX = 2**63 - 2  # Redis allows one millisecond more
FIELD_DEADLINE_MAX = 2**46 - 1  # Valkey allows later ones
END_OF_RUN = b"end of the run"
# The families leave these out, since two servers that each run them would differ.
UNREPEATABLE = [
    lambda g: ["SPOP", g.key("set"), *g.maybe(2)],
    lambda g: ["XADD", g.key("stream"), "*", "f", g.value()],
    lambda g: ["PEXPIRE", g.key(), g.randint(1, 3)],
    lambda g: ["HPEXPIRE", g.key("hash"), g.randint(1, 3), "FIELDS", 1, g.member()],
    lambda g: ["BLMOVE", g.key("list"), g.key("list"), "LEFT", "RIGHT", 0.001],
    lambda g: ["SET", g.key("string"), g.randbytes(40_000)],
]


def is_mishandled_by_peers(words):
    """Redis and Valkey do not pass these on faithfully, even to replicas of their own kind."""
    text = b" ".join(encode(*words).upper().split())
    has_two_deadlines = text.count(b" EX") > 1 or text.count(b" PX") > 1
    trims_inside_a_node = b"MINID" in text and b"~" in text and (b"ACKED" in text or b"DELREF" in text)
    return (
        (b"MSETEX" in text and has_two_deadlines)
        or (b"BITFIELD" in text and b"FAIL" in text)
        or trims_inside_a_node
    )


class Load:
    def __init__(self, name, primary_kind="sherd"):
        self.source = Source(f"{SEED} {name}")
        self._is_for_peer = not primary_kind.startswith("sherd")
        # Valkey 9.1 can stall in a long pipeline of these commands.
        self._steps_per_write = 1 if primary_kind == "valkey" else 50
        families = [load_family(each) for each in family_names() if each != "acl"]
        self._steps = [Steps(self.source, families, MODES[mode]) for mode in ("plain", "multi", "script")]

    def _draw(self):
        if self.source.chance(0.03):
            return [self.source.choice(UNREPEATABLE)(self.source)]
        commands = [request.words for request in self.source.choice(self._steps).draw()]
        return [] if self._is_for_peer and any(map(is_mishandled_by_peers, commands)) else commands

    def run(self, server, steps=STEPS):
        """The replies do not matter here, so they are skipped rather than parsed."""
        with server.connect() as client:
            for _ in range(0, steps, self._steps_per_write):
                commands = [words for _ in range(self._steps_per_write) for words in self._draw()]
                commands.append(["ECHO", END_OF_RUN])
                client.send_raw(b"".join(encode(*words) for words in commands))
                tail = b""
                while not tail.endswith(END_OF_RUN + b"\r\n"):
                    received = client.socket.recv(1 << 16)
                    assert received, "the server hung up"
                    tail = tail[-100:] + received


def read_stream_state(client, key):
    def pick(reply, *names):
        return [dict(zip(reply[::2], reply[1::2]))[name] for name in names]

    stream = client("XINFO", "STREAM", key, "FULL", "COUNT", 0)
    if stream == Error("ERR no such key"):
        return None
    *state, groups = pick(stream, b"last-generated-id", b"entries-added", b"max-deleted-entry-id", b"groups")
    for group in groups:
        *position, pending = pick(group, b"name", b"last-delivered-id", b"pending")
        state.append([position, [(entry, owner) for entry, owner, *_ in pending]])
    return state


def read_key(client, key):
    """The key can expire between any two of these commands. The result then differs from any later one."""
    kind, deadline = client.pipeline([("TYPE", key), ("PEXPIRETIME", key)])
    if kind not in READ_WHOLE_VALUE:
        return kind
    (name, *arguments), normaliser = READ_WHOLE_VALUE[kind]
    command = [name, key, *arguments]
    value = client(*command)
    inner = None
    if kind == "hash" and value:
        names = sorted(value[::2])
        deadlines = client("HPEXPIRETIME", key, "FIELDS", len(names), *names)
        inner = [min(each, FIELD_DEADLINE_MAX) for each in deadlines]
    elif kind == "stream":
        inner = read_stream_state(client, key)
    elif kind == "zset":
        value = [(member, float(score)) for member, score in zip(value[::2], value[1::2])]
    return kind, min(deadline, KEY_DEADLINE_MAX), normaliser(command, value) if normaliser else value, inner


def read_data(server):
    client = server.connect()
    data = {"libraries": sorted(each[-1] for each in client("FUNCTION", "LIST", "WITHCODE"))}
    for database in range(DATABASES):
        client("SELECT", database)
        data |= {(database, key): read_key(client, key) for key in client("KEYS", "*")}
    client.close()
    return data


def assert_same_data(primary, *replicas):
    def settled_data():
        """None if something expired meanwhile."""
        data = read_data(primary)
        for replica in replicas:
            catch_up(replica, primary)
        copies = [read_data(replica) for replica in replicas]
        return (data, copies) if read_data(primary) == data else None

    data, copies = wait_until(settled_data)
    for replica, copy in zip(replicas, copies):
        assert fields(replica, "stats")["unexpected_error_replies"] == "0", replica.log()
        for key in data.keys() | copy.keys():
            assert copy.get(key) == data.get(key), key


@pytest.fixture
def start(request, start_server):
    def start_one(kind, *flags, **options):
        if kind.startswith("sherd"):
            return start_server(*AT_ONCE, "--shards", kind.partition("-")[2] or 4, *flags, **options)
        return request.getfixturevalue(f"start_{kind}")(*AT_ONCE, *flags, **options)

    return start_one


@pytest.mark.parametrize(
    "source, target",
    [
        ("redis", "sherd"),
        ("valkey", "sherd"),
        ("sherd", "redis"),
        ("sherd-1", "sherd-5"),
        ("sherd-8", "sherd-1"),
    ],
)
def test_a_replica_syncs_under_load_and_resumes_after_cuts(start, source, target):
    primary, replica = start(source), start(target)
    load = Load(f"{source} {target}", source)
    load.run(primary)
    with Relay(primary) as relay:
        assert replica.connect()("REPLICAOF", *relay.address) == "OK"
        load.run(primary)
        assert_same_data(primary, replica)
        # A FLUSHALL in the load makes Redis drop a sync in progress, so either count may be higher.
        full, partial = sync_counts(primary)
        for cuts in 1, 2:
            relay.cut_after(load.source.randint(1, 5000))
            load.run(primary, 2 * STEPS)
            wait_until(lambda: sync_counts(primary) == (full, partial + cuts))
            assert_same_data(primary, replica)


def test_a_snapshot_with_a_length_loads(start):
    primary, replica = start("redis", "--repl-diskless-sync", "no"), start("sherd")
    load = Load("length", "redis")
    load.run(primary)
    follow(replica, primary)
    load.run(primary)
    assert_same_data(primary, replica)


@pytest.mark.parametrize(
    "kinds", [("redis", "sherd", "redis"), ("sherd", "sherd-2", "sherd-3")], ids="+".join
)
def test_a_chain_passes_the_stream_on_and_survives_a_promotion(start, kinds):
    first, middle, last = map(start, kinds)
    load = Load("chain", kinds[0])
    follow(middle, first)
    selected = first.connect()
    selected.pipeline([("SELECT", 5), ("INCR", "n")])
    catch_up(middle, first)
    follow(last, middle)
    selected("INCR", "n")
    load.run(first)
    assert_same_data(first, middle, last)

    # The steps of docs/replication.md: the old primary becomes the way back.
    assert first.connect()("FAILOVER", "TO", *middle.address) == "OK"
    wait_until(lambda: fields(first).get("master_link_status") == "up")
    load.run(middle)
    assert_same_data(middle, first, last)
    assert sync_counts(middle) == (1, 2)

    assert middle.connect()("FAILOVER", "TO", *first.address) == "OK"
    wait_until(lambda: fields(middle).get("master_link_status") == "up")
    load.run(first)
    assert_same_data(first, middle, last)
    assert sync_counts(first) == (1, 1)


@pytest.mark.parametrize("is_chained", [False, True])
def test_a_full_sync_amid_writes_counts_each_of_them_once(start, is_chained):
    primary, replica = start("sherd"), start("sherd-3")
    source = start("sherd-2") if is_chained else primary
    if is_chained:
        follow(source, primary)
    is_done = threading.Event()

    def write():
        client = primary.connect()
        counting = [("INCR", f"n{number}") for number in range(100)]
        for _ in range(100_000):
            client.pipeline([*counting, ("SELECT", 1), ("MULTI",), *counting, ("EXEC",), ("SELECT", 0)])
            if is_done.is_set():
                return

    def sync():
        try:
            wait_until(lambda: source.connect()("GET", "n0"))
            follow(replica, source)
        finally:
            is_done.set()

    run_together(write, write, sync)
    assert_same_data(primary, replica)
    assert sync_counts(source) == (1, 0)


def test_a_sibling_continues_from_a_promoted_replica(start):
    primary, promoted, sibling, load = start("sherd"), start("sherd-2"), start("sherd-1"), Load("sibling")
    follow(promoted, primary)
    with Relay(primary) as relay:
        follow(sibling, relay)
        load.run(primary)
        relay.is_frozen = True
        load.run(primary, 100)
        catch_up(promoted, primary)
        old_id = fields(primary)["master_replid"]
        primary.kill()
        assert promoted.connect()("REPLICAOF", "NO", "ONE") == "OK"
        assert fields(promoted)["master_replid2"] == old_id
        load.run(promoted)
        follow(sibling, promoted)
    assert_same_data(promoted, sibling)
    assert sync_counts(promoted) == (0, 1)


def test_redis_cli_fetches_files_that_redis_loads(start, redis_binary, tmp_path):
    server = start("sherd")
    Load("cli").run(server)
    library = "#!lua name=kept\nredis.register_function('kept', function() return 1 end)"
    server.connect().pipeline([("FUNCTION", "LOAD", library), ("SET", "k", 1)])

    def fetch(option):
        cli = Path(redis_binary).with_name("redis-cli")
        subprocess.run([cli, "-p", str(server.port), option, tmp_path / "dump.rdb"], check=True, timeout=20)
        return read_data(start("redis", directory=tmp_path))

    def settled_data():
        """None if something expired meanwhile."""
        data, copy = read_data(server), fetch("--rdb")
        return (data, copy) if read_data(server) == data else None

    data, copy = wait_until(settled_data)
    assert copy == data
    assert fetch("--functions-rdb") == {"libraries": data["libraries"]}
