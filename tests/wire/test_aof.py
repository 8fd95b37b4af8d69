"""The append-only file: replay, rewrites, faults, and its dealings with dump.rdb."""

import contextlib
import os
import random
import resource
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Client, Error, encode, free_port, rdb, wait_until
from harness.files import NO_AOF, everything, fill_everything, refused_start, wait_for_files

pytestmark = pytest.mark.config("4-io_uring")

NOT_REPLAYED = (b"seen-time", b"active-time", b"iids-duplicates")


@pytest.fixture
def start(start_server, tmp_path):
    return lambda *flags: start_server(*flags, directory=tmp_path)


def increment(directory):
    (path,) = (directory / "appendonlydir").glob("*.incr.aof")
    return path


def run_and_kill(server, *commands):
    replies = server.connect().pipeline(commands)
    assert not any(isinstance(reply, Error) for reply in replies), replies
    server.kill()


def without_times(item):
    """Replay gives consumers the time of the replay, and no record of refused duplicates, on Redis too."""
    if isinstance(item, dict):
        return {name: without_times(each) for name, each in item.items() if name not in NOT_REPLAYED}
    return [without_times(each) for each in item] if isinstance(item, list) else item


@pytest.mark.parametrize("rewrite", [False, True], ids=["commands", "rewritten"])
def test_our_files_are_loaded_here_and_by_redis(start, start_redis, tmp_path, rewrite):
    server = start()
    client = server.connect()
    fill_everything(client)
    if rewrite:
        assert client("BGREWRITEAOF") == "Background append only file rewriting started"
        assert wait_for_files(client)["aof_last_bgrewrite_status"] == "ok"
        client("SET", "after", "the rewrite")
    expected = without_times(everything(client))
    server.kill()
    redis = start_redis("--appendonly", "yes", directory=tmp_path)
    assert without_times(everything(redis.connect())) == expected
    redis.kill()
    again = start("--shards", 3)
    assert without_times(everything(again.connect())) == expected
    assert "replayed command" not in again.log()


@pytest.mark.parametrize("base", ["commands", "rdb", "plain"])
def test_files_of_other_servers_are_loaded(start, start_peer, tmp_path, base):
    preamble = "no" if base == "plain" else "yes"
    flags = ["--appendonly", "yes", "--aof-use-rdb-preamble", preamble, "--aof-timestamp-enabled", "yes"]
    server = start_peer(*flags, directory=tmp_path)
    peer = server.connect()
    fill_everything(peer)
    if base != "commands":
        peer("BGREWRITEAOF")
        wait_for_files(peer)
        peer("SET", "after", "the rewrite")
    server.stop()
    server = start_peer(*flags, directory=tmp_path)
    expected = without_times(everything(server.connect()))
    server.stop()
    rdb.assert_same_contents(without_times(everything(start().connect())), expected)


def test_the_single_file_of_redis_6_is_taken_over(start, tmp_path):
    (tmp_path / "appendonly.aof").write_bytes(encode("SELECT", 0) + encode("SET", "old", 1))
    run_and_kill(start(), ("SET", "new", 2))
    assert os.listdir(tmp_path) == ["appendonlydir"]
    assert start().connect()("MGET", "old", "new") == [b"1", b"2"]


def test_replay_does_not_judge_deadlines(start):
    run_and_kill(
        start(),
        ("MULTI",),
        ("SET", "kept", 1, "PX", 20),
        ("PERSIST", "kept"),
        ("SET", "gone", 1, "PX", 20),
        ("INCR", "gone"),
        ("HSETEX", "hash", "PX", 20, "FIELDS", 2, "kept", 1, "gone", 1),
        ("HPERSIST", "hash", "FIELDS", 1, "kept"),
        ("HINCRBY", "hash", "gone", 1),
        ("EXEC",),
    )
    time.sleep(0.03)
    client = start().connect()
    assert client.pipeline([("MGET", "kept", "gone"), ("HGETALL", "hash")]) == [[b"1", None], [b"kept", b"1"]]


def test_what_a_blocked_client_popped_stays_popped(start):
    server = start()
    waiter = server.connect()
    waiter.send("BLPOP", "other", "queue", 0)
    server.wait_for_blocked(1)
    server.connect()("RPUSH", "queue", "first", "second")
    assert waiter.read() == [b"queue", b"first"]
    server.kill()
    assert start().connect()("LRANGE", "queue", 0, -1) == [b"second"]


def test_replay_ignores_passwords_and_memory_limits(start):
    run_and_kill(start(), ("SET", "key", "value"))
    client = start("--maxmemory", 1, "--user", "default", "on", "nopass", "~*", "+ping", "+get").connect()
    assert client("GET", "key") == b"value"


TRANSACTION = encode("MULTI") + encode("SET", "half", 1)


@pytest.mark.parametrize(
    "tail",
    [
        b"*3\r\n$3\r\nSET\r\n$4\r\nha",
        TRANSACTION,
        TRANSACTION + b"*1\r\n$4\r\nEXEC\r",
        b"*3\r\n$" + bytes(5000),
    ],
    ids=["command", "transaction", "exec", "zeros"],
)
def test_a_torn_tail_is_cut_and_later_writes_survive(start, config, tmp_path, tail):
    run_and_kill(start(), ("SET", "before", 1))
    whole = increment(tmp_path).read_bytes()
    increment(tmp_path).write_bytes(whole + tail)
    assert f"at offset {len(whole)}" in refused_start(config, tmp_path, "--aof-load-truncated", "no")
    run_and_kill(start(), ("SET", "after", 1))
    assert start().connect()("MGET", "before", "half", "after") == [b"1", None, b"1"]


@pytest.mark.parametrize(
    "damage, cause",
    [
        (b"garbage\r\n", "a command should start here"),
        (b"*1\r\n$2\r\nPING\r\n", "an argument does not end"),
        (encode("JSON.SET", "key", "$", 1), "unknown command 'JSON.SET'"),
        (encode("SELECT", 16), "it selects a database"),
        (encode("EXEC"), "EXEC without MULTI"),
    ],
)
def test_a_corrupt_file_stops_the_start_and_is_left_alone(start, config, tmp_path, damage, cause):
    run_and_kill(start(), ("SET", "before", 1))
    path = increment(tmp_path)
    whole = path.read_bytes()
    path.write_bytes(whole + damage + whole)
    assert f"appendonlydir/{path.name} at offset {len(whole)}: {cause}" in refused_start(config, tmp_path)
    assert path.read_bytes() == whole + damage + whole


def test_a_missing_part_or_manifest_stops_the_start(start, config, tmp_path):
    run_and_kill(start(), ("SET", "key", 1))
    for path in (increment(tmp_path), tmp_path / "appendonlydir" / "appendonly.aof.manifest"):
        path.rename(tmp_path / "away")
        assert path.name in refused_start(config, tmp_path)
        (tmp_path / "away").rename(path)


def test_the_file_is_rewritten_when_it_has_grown(start, tmp_path):
    client = start("--auto-aof-rewrite-min-size", "50kb").connect()
    client.pipeline([("SET", "key", "x" * 1000)] * 100)
    wait_until(lambda: client.info("persistence")["aof_rewrites"] == "1")
    assert int(wait_for_files(client)["aof_current_size"]) < 1000
    assert increment(tmp_path).name == "appendonly.aof.2.incr.aof"


def test_turning_the_file_on_and_off_while_running(start):
    server = start(*NO_AOF)
    client = server.connect()
    for number, setting in enumerate(["yes", "no", "yes"]):
        client.pipeline([("SET", number, "x"), ("CONFIG", "SET", "appendonly", setting), ("INCR", "count")])
        wait_for_files(client)
    server.kill()
    assert start().connect()("MGET", 0, 1, 2, "count") == [b"x", b"x", b"x", b"3"]


def test_debug_loadaof_sees_the_writes_before_it(start):
    client = start("--enable-debug-command", "yes").connect()
    commands = [("INCR", "count"), ("DEBUG", "POPULATE", 0), ("INCR", "count"), ("DEBUG", "LOADAOF")]
    assert client.pipeline([*commands, *commands, ("GET", "count")])[-2:] == ["OK", b"4"]


def test_a_snapshot_alone_is_loaded_and_never_comes_back(start):
    run_and_kill(start(*NO_AOF), ("MSET", "a", 1, "b", 1), ("SAVE",))
    run_and_kill(start(), ("DEL", "a"), ("INCR", "b"))
    assert start().connect()("MGET", "a", "b") == [None, b"2"]


def test_a_restored_snapshot_beside_other_data_stops_the_start(start, config, tmp_path):
    run_and_kill(start(), ("SET", "key", "backup"), ("SAVE",))
    shutil.copy2(tmp_path / "dump.rdb", tmp_path / "backup")
    run_and_kill(start(), ("SET", "key", "latest"), ("SAVE",))
    shutil.copy2(tmp_path / "backup", tmp_path / "dump.rdb")
    assert "move appendonlydir away" in refused_start(config, tmp_path, "--appendonly", "yes")
    shutil.rmtree(tmp_path / "appendonlydir")
    assert start().connect()("GET", "key") == b"backup"


def test_a_snapshot_copied_beside_an_unused_file_is_loaded(start, start_server, tmp_path):
    start().stop()
    other = start_server()
    other.connect().pipeline([("SET", "key", "copied"), ("SAVE",)])
    shutil.copy(other.directory / "dump.rdb", tmp_path)
    assert start().connect()("GET", "key") == b"copied"


def test_switching_the_file_off_and_on_between_starts_loses_nothing(start):
    run_and_kill(start(), ("INCR", "count"), ("SAVE",), ("INCR", "count"))
    server = start(*NO_AOF, "--save", "900 1")
    assert server.connect()("INCR", "count") == 3
    server.stop()
    run_and_kill(start(), ("INCR", "count"))
    assert start().connect()("GET", "count") == b"4"


def test_a_snapshot_saved_during_a_rewrite_of_an_unused_file_is_the_newer(start, tmp_path):
    server = start(*NO_AOF, "--enable-debug-command", "yes")
    client = server.connect()
    client("DEBUG", "POPULATE", 100_000)
    client("BGREWRITEAOF")
    wait_until(lambda: any((tmp_path / "appendonlydir").glob("*")))
    assert client.pipeline([("FLUSHALL",), ("SET", "later", 1), ("SAVE",)]) == ["OK"] * 3
    assert wait_for_files(client)["aof_last_bgrewrite_status"] == "ok"
    server.kill()
    assert start(*NO_AOF).connect()("GET", "later") == b"1"


def test_half_a_manifest_does_not_replace_the_snapshot_when_the_file_is_off(start, tmp_path):
    server = start()
    client = server.connect()
    client.pipeline([("SET", "key", "old"), ("BGREWRITEAOF",)])
    wait_for_files(client)
    run_and_kill(server, ("SET", "key", "new"), ("SAVE",))
    manifest = tmp_path / "appendonlydir/appendonly.aof.manifest"
    manifest.write_text(manifest.read_text().replace("type i", "type ?"))
    server = start(*NO_AOF)
    assert server.connect()("GET", "key") == b"new"
    assert "appendonly.aof.manifest at offset" in server.log()


def test_both_files_of_redis_need_a_choice(start, start_redis, config, tmp_path):
    redis = start_redis("--appendonly", "yes", directory=tmp_path)
    run_and_kill(redis, ("SET", "key", "value"), ("SAVE",))
    os.utime(tmp_path / "dump.rdb", (time.time() + 5,) * 2)
    assert "dump.rdb was not written together" in refused_start(config, tmp_path)
    server = start("--appendonly", "yes")
    assert "kept as dump.rdb.not-loaded" in server.log()
    server.stop()
    assert start().connect()("GET", "key") == b"value"


def test_two_servers_cannot_share_files(start, config, tmp_path):
    start("--save", "900 1")
    assert "another server is using it" in refused_start(config, tmp_path)
    assert "another server is using it" in refused_start(config, tmp_path, *NO_AOF, "--save", "900 1")
    assert isinstance(start(*NO_AOF).connect()("SAVE"), Error)
    assert start("--appenddirname", "own", "--dbfilename", "own.rdb").connect()("SAVE") == "OK"


@pytest.mark.parametrize("policy", ["everysec", "always"])
def test_a_file_that_cannot_grow_refuses_writes_and_recovers(start, tmp_path, policy):
    server = start("--appendfsync", policy)
    client, writer = server.connect(), server.connect()
    assert client("SET", "key", "x" * 100_000) == "OK"
    limit = increment(tmp_path).stat().st_size + 10
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
    writer.send("SET", "unanswered", 1)
    assert writer.hung_up()
    assert client("SET", "refused", 1) == Error("MISCONF Errors writing to the AOF file: File too large")
    assert client("EVAL", "return redis.call('SET', 'refused', 1)", 0).code == "MISCONF"
    assert client("STRLEN", "key") == 100_000
    assert client.info("persistence")["aof_last_write_status"] == "err"

    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    wait_until(lambda: client("SET", "later", 1) == "OK")
    server.kill()
    assert start().connect()("MGET", "unanswered", "refused", "later") == [b"1", None, b"1"]


@pytest.mark.parametrize("size", [5000, 300_000])
def test_long_arguments_are_recorded_as_they_were_sent(start, size):
    server = start()
    client = server.connect()
    values = [random.Random(number).randbytes(size) for number in range(4)]
    commands = [
        ["SET", "edited", values[0]],
        ["SET", "edited", values[1]],
        ["SETRANGE", "edited", 10, "changed"],
        ["APPEND", "edited", values[2]],
        ["MULTI"],
        ["MSET", "a", values[2], "b", values[3]],
        ["RPUSH", "list", values[0], "short", values[1]],
        ["EXEC"],
        ["EVAL", "for i = 1, 300 do redis.call('SET', i, ARGV[1]:sub(i, i + 4500)) end", 0, values[3]],
    ]
    client.pipeline(commands)
    for command in commands:
        client(*command)
    expected = everything(client)
    server.kill()
    again = start().connect()
    assert everything(again) == expected
    assert again("GET", "edited") == values[1][:10] + b"changed" + values[1][17:] + values[2]


def test_a_write_that_failed_within_a_long_value_is_taken_up_there(start, tmp_path):
    server = start()
    client, writer, value = server.connect(), server.connect(), random.Random(1).randbytes(500_000)
    assert client("SET", "padding", value) == "OK"
    limit = increment(tmp_path).stat().st_size + len(value) // 2
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
    writer.send("SET", "torn", value)
    assert writer.hung_up()
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    wait_until(lambda: client("APPEND", "torn", "!") == len(value) + 1)
    server.kill()
    assert start().connect()("GET", "torn") == value + b"!"


def test_a_script_cut_short_by_a_shutdown_leaves_nothing(start):
    server = start("--busy-reply-threshold", 10)
    client, other = server.connect(), server.connect()
    client("SET", "before", 1)
    client.send("EVAL", "redis.call('SET', 'half', 1) while true do end", 0)
    wait_until(lambda: isinstance(other("PING"), Error))
    other.send("SHUTDOWN", "NOSAVE")
    assert server.wait() == 0
    assert start().connect()("MGET", "before", "half") == [b"1", None]


def test_clients_get_loading_until_the_data_is_there(start, start_server, tmp_path):
    run_and_kill(start(), ("SET", "key", "x" * (2 << 20)))
    # Opening a pipe waits for its other end, which holds the load up for as long as the test likes.
    pipe = tmp_path / "appendonlydir" / "appendonly.aof.2.incr.aof"
    os.mkfifo(pipe)
    (pipe.parent / "appendonly.aof.3.incr.aof").touch()
    with (pipe.parent / "appendonly.aof.manifest").open("a") as manifest:
        manifest.writelines(f"file appendonly.aof.{n}.incr.aof seq {n} type i\n" for n in (2, 3))
    port = free_port()

    def connect():
        with contextlib.suppress(ConnectionError):
            return Client(("127.0.0.1", port))

    def look_and_release():
        with wait_until(connect) as client:
            seen = client("STRLEN", "key"), client.info("persistence")
        pipe.open("wb").close()
        return seen

    with ThreadPoolExecutor(1) as pool:
        looking = pool.submit(look_and_release)
        server = start_server(directory=tmp_path, port=port)
        reply, info = looking.result()
    assert reply.code == "LOADING"
    assert info["loading"] == "1" and int(info["loading_total_bytes"]) > 2 << 20
    assert server.connect()("STRLEN", "key") == 2 << 20


def test_a_bloom_filter_is_replayed_under_a_lower_limit(start):
    run_and_kill(start(), ["BF.RESERVE", "seen", 0.01, 2_000_000], ["BF.ADD", "seen", "item"])
    client = start("--proto-max-bulk-len", "1mb").connect()
    assert client("BF.INFO", "seen", "CAPACITY") == [2_000_000]
    assert client("BF.EXISTS", "seen", "item") == 1


def test_a_stored_sort_is_replayed_without_the_fields_that_had_expired(start):
    server = start("--enable-debug-command", "yes")
    client = server.connect()
    assert client("DEBUG", "SET-ACTIVE-EXPIRE", 0) == "OK"
    client.pipeline(
        [["RPUSH", "ids", 1, 2], ["HSET", "user:1", "name", "a"], ["HSET", "user:2", "name", "b"]]
    )
    assert client("HPEXPIRE", "user:1", 1, "FIELDS", 1, "name") == [1]
    time.sleep(0.01)
    run_and_kill(server, ["SORT", "ids", "GET", "user:*->name", "STORE", "names"])
    assert start().connect()("LRANGE", "names", 0, -1) == [b"", b"b"]


@pytest.fixture
def resize_disk(tmp_path):
    """Puts a file system of 2 GB at tmp_path, and gives a function that changes its size."""
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2g", "tmpfs", tmp_path]).returncode:
        pytest.skip("may not mount a file system")
    yield lambda size: subprocess.run(["mount", "-o", f"remount,size={size}", tmp_path], check=True)
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_a_disk_that_others_fill_refuses_writes_before_any_is_lost(resize_disk, start_server, tmp_path):
    server = start_server(directory=tmp_path)
    client, value = server.connect(), b"x" * 50_000
    client("SET", "first", value)
    file = increment(tmp_path)
    assert file.stat().st_blocks * 512 < 1 << 20
    resize_disk("10m")
    wait_until(lambda: file.stat().st_blocks * 512 > 4 << 20)

    count = next(number for number in range(400) if client("SET", number, value) != "OK")
    assert client("SET", "more", 1).code == "MISCONF"
    resize_disk("2g")
    wait_until(lambda: client("SET", "more", 1) == "OK")
    server.kill()
    assert start_server(directory=tmp_path).connect()("DBSIZE") == count + 2
