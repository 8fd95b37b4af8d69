"""SAVE, BGSAVE, save rules and the save on shutdown."""

import os
import random
import signal

import pytest

from harness import Error, rdb, wait_until
from harness.files import NO_AOF, fill_everything, everything, refused_start, wait_for_files
from harness.rdb import LIBRARY

pytestmark = pytest.mark.config("4-io_uring")


@pytest.mark.parametrize("command", ["SAVE", "BGSAVE"])
def test_redis_and_another_shard_count_load_our_snapshot(start_server, start_redis, tmp_path, command):
    server = start_server(*NO_AOF, directory=tmp_path)
    client = server.connect()
    fill_everything(client)
    assert not isinstance(client(command), Error)
    assert wait_for_files(client)["rdb_changes_since_last_save"] == "0"
    expected = everything(client)
    server.kill()
    assert os.listdir(tmp_path) == ["dump.rdb"]
    assert everything(start_redis(directory=tmp_path).connect()) == expected
    assert everything(start_server("--shards", 3, directory=tmp_path).connect()) == expected


def test_snapshots_of_other_servers_are_loaded(start_server, start_peer, tmp_path):
    peer = start_peer(directory=tmp_path).connect()
    fill_everything(peer)
    assert peer("SAVE") == "OK"
    rdb.assert_same_contents(everything(start_server(directory=tmp_path).connect()), everything(peer))


CHANGES = {
    "overwrites": [("SET", f"key:{n}", "changed" * (n % 9)) for n in range(0, 6000, 7)],
    "removals": [("DEL", f"key:{n}") for n in range(0, 6000, 7)] + [("UNLINK", "large:0")],
    "new keys": [("SET", f"new:{n}", n) for n in range(3000)],
    "renames": [("RENAME", f"key:{n}", f"key:{n + 1}") for n in range(0, 3000, 2)],
    "large values": [("HSET", f"large:{n % 2}", f"field:{n}", "changed") for n in range(200)],
    "a script on a large value": [("EVAL", "return redis.call('HDEL', 'large:1', 'field:7')", 0)],
    "a swap": [("SWAPDB", 0, 1), ("SELECT", 1), ("SET", "key:5999", "changed"), ("MOVE", "key:5998", 0)],
    "a flush": [("FLUSHALL",), ("SET", "key:5999", "changed")],
}


def test_a_background_save_is_of_its_own_instant(start_server, tmp_path):
    client = start_server(*NO_AOF, "--enable-debug-command", "yes", directory=tmp_path).connect()
    rng = random.Random(1)
    client("DEBUG", "POPULATE", 6000)
    for key in ("large:0", "large:1"):
        client("HSET", key, *(word for n in range(400) for word in (f"field:{n}", rng.randbytes(700))))
    digest = """
        local keys, parts = redis.call('KEYS', '*'), {}
        table.sort(keys)
        for i, key in ipairs(keys) do
            local is_hash = key:sub(1, 5) == 'large'
            local value = is_hash and redis.call('HVALS', key) or {redis.call('GET', key)}
            table.sort(value)
            parts[i] = key .. table.concat(value)
        end
        return redis.sha1hex(table.concat(parts))
    """
    expected = client("EVAL", digest, 0)
    for name, changes in CHANGES.items():
        replies = client.pipeline([("BGSAVE",), *changes, ("SELECT", 0)])
        assert replies[0] == "Background saving started"
        assert not any(isinstance(reply, Error) for reply in replies)
        assert wait_for_files(client)["rdb_last_bgsave_status"] == "ok"
        assert client("DEBUG", "RELOAD", "NOSAVE") == "OK"
        assert client("EVAL", digest, 0) == expected, name
        assert list(client.info("keyspace")) == ["db0"], name


def test_a_save_rule_fires(start_server, tmp_path):
    client = start_server(*NO_AOF, "--save", "1 2", directory=tmp_path).connect()
    started = client("LASTSAVE")
    client("MSET", "a", 1, "b", 2)
    client("CONFIG", "RESETSTAT")
    wait_until(lambda: client("LASTSAVE") > started)
    assert (tmp_path / "dump.rdb").exists()


@pytest.mark.parametrize(
    "flags, ending, saves",
    [
        (["--save", "900 1"], ["SHUTDOWN"], True),
        (["--save", "900 1"], ["SHUTDOWN", "NOSAVE"], False),
        ([], ["SHUTDOWN"], False),
        ([], ["SHUTDOWN", "SAVE"], True),
        (["--save", "900 1"], signal.SIGTERM, True),
        (["--save", "900 1", "--shutdown-on-sigint", "nosave"], signal.SIGINT, False),
        (["--shutdown-on-sigterm", "save"], signal.SIGTERM, True),
    ],
)
def test_when_a_shutdown_saves(start_server, tmp_path, flags, ending, saves):
    server = start_server(*NO_AOF, *flags, directory=tmp_path)
    client = server.connect()
    client("SET", "key", "value")
    if isinstance(ending, list):
        client.send(*ending)
    else:
        server.process.send_signal(ending)
    assert server.wait() == 0
    assert os.listdir(tmp_path) == (["dump.rdb"] if saves else [])


def test_a_failing_save_stops_writes_and_a_shutdown_until_it_works_again(start_server, tmp_path):
    client = start_server(*NO_AOF, "--save", "900 1", directory=tmp_path).connect()
    client("SET", "key", "value")
    (tmp_path / "dump.rdb").mkdir()
    client("BGSAVE")
    assert wait_for_files(client)["rdb_last_bgsave_status"] == "err"
    assert client("SET", "key", "other").code == "MISCONF"
    assert client("GET", "key") == b"value"
    assert client("SHUTDOWN") == Error("ERR Errors trying to SHUTDOWN. Check logs.")
    (tmp_path / "dump.rdb").rmdir()
    wait_until(lambda: client("SET", "key", "other") == "OK")
    assert os.listdir(tmp_path) == ["dump.rdb"]


def test_a_corrupt_snapshot_stops_the_start_and_is_left_alone(start_server, config, tmp_path):
    server = start_server(*NO_AOF, directory=tmp_path)
    server.connect().pipeline([("SET", "key", "value"), ("FUNCTION", "LOAD", LIBRARY), ("SAVE",)])
    server.stop()
    path = tmp_path / "dump.rdb"
    whole = path.read_bytes()
    for damaged in (whole[:-12], whole.replace(b"value", b"VALUE"), b"REDIS0099" + whole[9:]):
        path.write_bytes(damaged)
        assert "dump.rdb at offset" in refused_start(config, tmp_path, "--save", "900 1")
        assert path.read_bytes() == damaged
        assert os.listdir(tmp_path) == ["dump.rdb"]


def test_save_rules_are_checked_and_replaced(client):
    assert client("CONFIG", "SET", "save", "900 1 60 5") == "OK"
    assert client("CONFIG", "SET", "save", "300 2") == "OK"
    for bad in ("300", "0 1", "1 -1", "a b"):
        assert isinstance(client("CONFIG", "SET", "save", bad), Error)
    assert client("CONFIG", "GET", "save") == [b"save", b"300 2"]
