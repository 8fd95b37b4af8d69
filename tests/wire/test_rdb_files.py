"""Moving from Redis or Valkey, and back to Redis, by copying dump.rdb."""

import shutil

import pytest

from harness import rdb

DATABASES = [0, 9]


def save(server, directory):
    """Fills the server, copies its snapshot into the directory, and returns what that holds."""
    client = server.connect()
    assert client("FUNCTION", "LOAD", rdb.LIBRARY) == b"kept"
    saved = {}
    for database in DATABASES:
        client("SELECT", database)
        if database == 0:
            rdb.fill(client)
        client("SET", "database", database)
        saved[database] = rdb.contents(client)
    assert client("SAVE") == "OK"
    shutil.copy(server.directory / "dump.rdb", directory)
    return saved


def assert_holds(server, saved):
    client = server.connect()
    assert client("FCALL", "answer", 0) == 42
    for database in DATABASES:
        client("SELECT", database)
        rdb.assert_same_contents(rdb.contents(client), saved[database])


@pytest.mark.config("4-io_uring")
def test_files_of_other_servers_load(start_peer, start_server, tmp_path):
    # Under this policy each key is saved with its frequency.
    saved = save(start_peer("--maxmemory-policy", "allkeys-lfu"), tmp_path)
    assert_holds(start_server(directory=tmp_path), saved)


@pytest.mark.parametrize("checksum", ["yes", "no"])
def test_redis_loads_our_file(start_server, start_redis, tmp_path, checksum):
    saved = save(start_server("--rdbchecksum", checksum), tmp_path)
    assert (tmp_path / "dump.rdb").read_bytes().endswith(bytes(8)) == (checksum == "no")
    assert_holds(start_redis("--sanitize-dump-payload", "yes", directory=tmp_path), saved)
