"""maxmemory and its policies, the access counts behind them, and maxmemory-clients."""

import random

import pytest
from harness import Error, wait_until
from harness.files import NO_AOF, stalled_snapshot

VALUE = "v" * 1000
ROOM = 1 << 20
ALLKEYS = ["allkeys-lru", "allkeys-lfu", "allkeys-lrm", "allkeys-random"]
VOLATILE = ["volatile-lru", "volatile-lfu", "volatile-lrm", "volatile-random", "volatile-ttl"]


@pytest.fixture
def server(start_server):
    """A shared one would give back the buffers of earlier tests, and so make room at any moment."""
    return start_server()


def used(client):
    memory = client.info("memory")
    return int(memory["used_memory"]) - int(memory["mem_not_counted_for_evict"])


def evicted(client):
    return int(client.info("stats")["evicted_keys"])


def set_limit(client, policy, room=ROOM):
    limit = used(client) + room
    assert client("CONFIG", "SET", "maxmemory-policy", policy, "maxmemory", limit) == "OK"
    return limit


def fill(client, prefix, count, *options, value=VALUE):
    replies = []
    for first in range(0, count, 50):
        numbers = range(first, min(first + 50, count))
        replies += client.pipeline([["SET", f"{prefix}{i}", value, *options] for i in numbers])
    return replies


def surviving(client, prefix, count):
    return client("EXISTS", *(f"{prefix}{i}" for i in range(count)))


def wait_ms(client, milliseconds):
    client("SET", "timer", 1, "PX", milliseconds)
    wait_until(lambda: not client("EXISTS", "timer"))


@pytest.mark.parametrize("policy", ALLKEYS + VOLATILE)
def test_writes_go_on_at_the_limit_and_use_the_whole_budget(client, policy):
    limit = set_limit(client, policy, room=5 * ROOM)  # The buffers that come and go are 3% of this.
    assert set(fill(client, "k", 7000, "EX", 1000)) == {"OK"}
    assert limit * 0.95 < used(client) < limit * 1.05
    # Asking takes memory too, so a key may be evicted between any two commands.
    most, gone, least = client("DBSIZE"), evicted(client), client("DBSIZE")
    assert 7000 > most >= 7000 - gone >= least > 4000


@pytest.mark.parametrize("policy", ["noeviction", "volatile-lru", "volatile-ttl"])
def test_with_nothing_to_evict_only_commands_that_need_memory_are_refused(client, policy):
    limit = set_limit(client, policy)
    stored = [f"k{i}" for i, reply in enumerate(fill(client, "k", 4000)) if reply == "OK"]
    assert 400 < len(stored) < 4000 and client("DBSIZE") == len(stored)
    assert used(client) < limit * 1.05
    client("CONFIG", "SET", "maxmemory", 1)
    assert client("SET", "more", 1) == Error("OOM command not allowed when used memory > 'maxmemory'.")
    assert client("GET", "k0") == VALUE.encode()
    assert client("DEL", *stored) == len(stored)
    client("CONFIG", "SET", "maxmemory", limit)
    assert client("SET", "more", 1) == "OK"


@pytest.mark.parametrize(
    "command",
    [
        "SETRANGE key{} 200000 x",
        "SETBIT key{} 1600000 1",
        "BITFIELD key{} GET u8 0 SET i64 #25000 1",
        "BF.RESERVE key{} 0.01 150000",
        "COPY list key{}",
        "BITOP NOT key{} source",
    ],
)
@pytest.mark.parametrize("in_transactions", [False, True])
def test_short_commands_that_store_much_pass_the_limit_by_one_result(client, command, in_transactions):
    client("SETRANGE", "source", 200_000, "x")
    client("RPUSH", "list", *[VALUE] * 200)  # A copy of a long string would share its bytes.
    limit = set_limit(client, "noeviction")
    commands = [command.format(i).split() for i in range(40)]
    if in_transactions:
        commands = [step for each in commands for step in (["MULTI"], each, ["EXEC"])]
    client.pipeline(commands)
    assert 3 < client("DBSIZE") < 11
    assert used(client) < limit + 450_000


@pytest.mark.parametrize("name", ["EVAL", "FCALL", "RESTORE"])
def test_scripts_and_compressed_payloads_pass_the_limit_by_one_result(client, name):
    body = "return redis.call('SETRANGE', KEYS[1], 200000, 'x')"
    client("FUNCTION", "LOAD", f"#!lua name=lib\nredis.register_function('f', function(KEYS) {body} end)")
    client("SETRANGE", "source", 200_000, "x")
    before, after = {
        "EVAL": ([body, 1], []),
        "FCALL": (["f", 1], []),
        "RESTORE": ([], [0, client("DUMP", "source")]),
    }[name]
    limit = set_limit(client, "noeviction")
    # Small scripts come first, so that the guess at a script's size must rise again.
    client.pipeline([["EVAL", "return 1", 0]] * 300)
    client(name, *before, "first", *after)
    client.pipeline([[name, *before, f"key{i}", *after] for i in range(40)])
    assert 3 < client("DBSIZE") < 11
    assert used(client) < limit + 450_000


def test_a_write_on_one_shard_evicts_on_another(client):
    set_limit(client, "allkeys-lru")
    fill(client, "{a}", 1500)
    assert client("DBSIZE") > 400
    wait_ms(client, 40)
    for tag in "bcdefg":
        assert set(fill(client, "{%s}" % tag, 500)) == {"OK"}
    assert surviving(client, "{a}", 1500) < 50


def test_evicting_small_keys_takes_no_more_than_needed(client):
    fill(client, "k", 10000, value="v" * 80)
    set_limit(client, "allkeys-random", room=-100_000)
    wait_until(lambda: client("DBSIZE") < 10000)
    assert client("DBSIZE") > 8000


def test_rare_keys_with_a_deadline_are_found_however_far_off_it_is(client):
    fill(client, "lasting", 5000, value="x")
    fill(client, "soon", 3, "EX", 1000, value="x")
    client("SELECT", 5)
    fill(client, "lasting", 500, value="x")
    fill(client, "far", 3, "EX", 2_000_000_000, value="x")
    client("CONFIG", "SET", "maxmemory-policy", "volatile-random", "maxmemory", 1)
    wait_until(lambda: isinstance(client("SETNX", "lasting0", 1), Error))
    assert client("DBSIZE") == 500
    client("SELECT", 0)
    assert client("DBSIZE") == 5000


@pytest.mark.parametrize(
    "policy, use, keeps_used",
    [
        ("allkeys-lru", ["GET"], True),
        ("allkeys-lfu", ["GET"], True),
        ("allkeys-lrm", ["APPEND", "x"], True),
        ("allkeys-lrm", ["GET"], False),
        ("volatile-ttl", ["EXPIRE", 9000], True),
    ],
)
def test_a_policy_keeps_the_keys_that_it_values(client, policy, use, keeps_used):
    client("CONFIG", "SET", "maxmemory-policy", policy)
    fill(client, "used", 200, "EX", 1000)
    wait_ms(client, 35)
    fill(client, "other", 1000, "EX", 2000)
    wait_ms(client, 35)
    client.pipeline([[use[0], f"used{i}", *use[1:]] for i in range(200)])
    while client("DBSIZE") > 850:  # In steps, as buffers that go back meanwhile make some of the room.
        limit = set_limit(client, policy, room=-50_000)
        wait_until(lambda: used(client) < limit + 30_000)
    kept = surviving(client, "used", 200)
    assert kept > 190 if keeps_used else kept < 80


def test_a_large_value_that_is_still_being_freed_saves_other_keys(client):
    for first in range(0, 100_000, 10_000):
        client("SADD", "large", *(f"member:{i:032}" for i in range(first, first + 10_000)))
    client("EXPIRE", "large", 100)
    fill(client, "k", 100, "EX", 1000)
    limit = set_limit(client, "volatile-ttl", room=-2 * ROOM)
    client("CONFIG", "SET", "maxmemory-samples", 64)
    wait_until(lambda: used(client) < limit)
    assert client("EXISTS", "large") == 0 and client("DBSIZE") > 50


@pytest.mark.parametrize(
    "deletion",
    ["DEL large", "FLUSHALL ASYNC", "MULTI;UNLINK large;EXEC", "EVAL redis.call('DEL',KEYS[1]) 1 large"],
)
@pytest.mark.parametrize("write", ["SET key 1", "EVAL redis.call('SET',KEYS[1],1) 1 key"])
def test_a_write_right_behind_a_large_deletion_is_not_refused(client, deletion, write):
    client("EVAL", "for i = 1, 50000 do redis.call('SADD', KEYS[1], i .. ARGV[1]) end", 1, "large", "v" * 200)
    set_limit(client, "noeviction", room=-5 * ROOM)
    client("CONFIG", "SET", "maxmemory-eviction-tenacity", 0)
    commands = [command.split() for command in (write, *deletion.split(";"), write, "GET key")]
    replies = client.pipeline(commands)
    assert replies[0].code == "OOM" and replies[-1] == b"1"


def fill_lists(client, names):
    """With half a megabyte each, which does not compress."""
    chance = random.Random(1)
    commands = [["RPUSH", name, *(chance.randbytes(100_000) for _ in range(5))] for name in names]
    assert client.pipeline(commands) == [5] * len(names)


def test_victims_that_a_snapshot_has_yet_to_save_do_not_empty_the_server(start_server, tmp_path):
    server = start_server(*NO_AOF)
    client, old = server.connect(), [f"old{number}" for number in range(80)]
    fill_lists(client, old)
    expected = [client("LINDEX", name, -1) for name in old]
    limit = set_limit(client, "allkeys-lru")
    with stalled_snapshot(server, tmp_path):
        for first in range(0, 60, 20):
            fill_lists(client, [f"new{number}" for number in range(first, first + 20)])
            assert used(client) < 1.1 * limit
            assert client("DBSIZE") >= 65
    loaded = start_server(*NO_AOF, directory=tmp_path).connect()
    assert [loaded("LINDEX", name, -1) for name in old] == expected


@pytest.mark.parametrize("policy", ["noeviction", "allkeys-lru"])
def test_a_flush_during_a_snapshot_makes_room(start_server, tmp_path, policy):
    server = start_server(*NO_AOF, "--rdbcompression", "no")
    client = server.connect()
    fill(client, "kept", 20_000)
    client("SELECT", 1)
    fill(client, "flushed", 20_000)
    limit = set_limit(client, policy, room=ROOM // 10)
    with stalled_snapshot(server, tmp_path):
        assert client("FLUSHDB") == "OK"
        for part in range(20):
            assert set(fill(client, f"new{part}:", 500)) == {"OK"}
            assert used(client) < 1.05 * limit
        assert client("DBSIZE") > 9500
    loaded = start_server(*NO_AOF, directory=tmp_path).connect()
    assert loaded.pipeline([["DBSIZE"], ["SELECT", 1], ["DBSIZE"]]) == [20_000, "OK", 20_000]


def test_an_eviction_is_announced_and_spoils_a_watch(server, client):
    listener, watcher = server.connect(), server.connect()
    client("CONFIG", "SET", "notify-keyspace-events", "Ee")
    listener("SUBSCRIBE", "__keyevent@0__:evicted")
    client("SET", "key", 1)
    watcher("WATCH", "key")
    client("CONFIG", "SET", "maxmemory-policy", "allkeys-lru", "maxmemory", 1)
    assert listener.read() == [b"message", b"__keyevent@0__:evicted", b"key"]
    client("CONFIG", "SET", "maxmemory", 0)
    assert watcher.pipeline([["MULTI"], ["PING"], ["EXEC"]])[-1] != ["PONG"]


def test_nothing_is_evicted_while_writes_are_paused(client):
    client("SET", "key", 1)
    client("CLIENT", "PAUSE", 10000, "WRITE")
    client("CONFIG", "SET", "maxmemory-policy", "allkeys-lru", "maxmemory", 1)
    assert client("DBSIZE") == 1
    client("CLIENT", "UNPAUSE")
    assert client("DBSIZE") == 0


def test_frequency_is_counted_only_under_an_lfu_policy(client):
    client("SET", "key", 1)
    assert client("OBJECT", "IDLETIME", "key") <= 1
    assert "not selected" in client("OBJECT", "FREQ", "key").text
    client("CONFIG", "SET", "maxmemory-policy", "allkeys-lfu", "lfu-log-factor", 0, "lfu-decay-time", 0)
    client("SET", "new", 1)
    assert client("OBJECT", "FREQ", "new") == 5
    client.pipeline([["GET", "new"]] * 10 + [["EXISTS", "new"], ["MEMORY", "USAGE", "new"]])
    assert client("OBJECT", "FREQ", "new") == 15
    client.pipeline([["GET", "new"]] * 300)
    assert client("OBJECT", "FREQ", "new") == 255
    assert "idle time not tracked" in client("OBJECT", "IDLETIME", "new").text


def test_the_client_with_the_largest_buffers_is_closed_unless_it_is_exempt(server, client):
    def start_request(sender, size):
        sender.send_raw(b"*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$%d\r\n" % size + b"x" * size)

    small, large, exempt = server.connect(), server.connect(), server.connect()
    exempt("CLIENT", "NO-EVICT", "ON")
    start_request(exempt, 2 << 20)
    start_request(small, 10_000)
    start_request(large, 600_000)
    client("CONFIG", "SET", "maxmemory-clients", "512kb")
    assert large.hung_up()
    for survivor in (small, exempt):
        survivor.send_raw(b"\r\n")
        assert survivor.read() == "OK"
    assert int(client.info("stats")["evicted_clients"]) == 1


def test_the_limit_on_clients_may_be_a_percentage(client):
    assert client("CONFIG", "SET", "maxmemory-clients", "5%") == "OK"
    assert client("CONFIG", "GET", "maxmemory-clients") == [b"maxmemory-clients", b"5%"]
    assert "less or equal to 100" in client("CONFIG", "SET", "maxmemory-clients", "101%").text


@pytest.mark.config("4-io_uring")
def test_evictions_reach_the_append_only_file(start_server):
    server = start_server("--appendonly", "yes", "--save", "")
    client = server.connect()
    wait_until(lambda: client("PING") == "PONG")
    set_limit(client, "allkeys-random")
    fill(client, "k", 2500)
    client("CONFIG", "SET", "maxmemory", 0)
    kept = sorted(client("KEYS", "*"))
    assert 400 < len(kept) < 2500
    server.stop()

    client = start_server("--appendonly", "yes", directory=server.directory).connect()
    wait_until(lambda: client("PING") == "PONG")
    assert sorted(client("KEYS", "*")) == kept
