"""The HTTP port: metrics and probes."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_until
from harness.client import Client, encode
from harness.server import free_port
from harness.web import fetch, samples

pytestmark = pytest.mark.config("4-io_uring")


@pytest.fixture
def port():
    return free_port()


def test_metrics_follow_info_and_hold_no_secrets(start_server, port):
    client = start_server("--http-port", port, "--requirepass", "hunter2").connect()
    client("AUTH", "hunter2")
    client.pipeline([("SET", "private-key", "private-value", "EX", 1000), ("GET", "x"), ("GET", "y")])
    client("EVAL", r"""return redis.error_reply('O"D\\D code')""", 0)
    status, text = fetch(port, "/metrics")
    found = samples(text)
    assert status == 200
    assert found["redis_keyspace_misses_total"] == found['redis_commands_total{cmd="get"}'] == 2
    assert found['redis_db_keys{db="db0"}'] == found["redis_rdb_last_bgsave_status"] == 1
    assert 900 < found['redis_db_avg_ttl_seconds{db="db0"}'] <= 1000
    assert found[r'redis_errors_total{err="O\"D\\D"}'] == 1
    assert sum(found[f'sherd_shard_keys{{shard="{shard}"}}'] for shard in range(4)) == 1
    assert "hunter2" not in text and "private" not in text


def test_only_the_three_pages_are_served_and_only_where_bound(start_server, port):
    start_server("--http-port", port)
    assert fetch(port, "/readyz") == (200, "ready\n")
    assert fetch(port, "/livez", method="HEAD") == (200, "")
    assert fetch(port, "/")[0] == 404
    assert fetch(port, "/metrics", method="POST")[0] == 405
    with pytest.raises(ConnectionRefusedError):
        fetch(port, "/livez", host="127.0.0.2")


def test_the_server_is_live_but_not_ready_while_it_loads(start_server, port, tmp_path):
    increments, redis_port = 100_000, free_port()
    (tmp_path / "appendonly.aof").write_bytes(encode("INCR", "n") * increments)

    def is_live():
        with contextlib.suppress(ConnectionRefusedError):
            return fetch(port, "/livez")[0] == 200

    def read_as_soon_as_ready():
        wait_until(is_live)
        while (answer := fetch(port, "/readyz"))[0] != 200:
            assert answer == (503, "loading\n")
        with Client(("127.0.0.1", redis_port)) as client:
            assert int(client("GET", "n")) == increments

    flags = ["--http-port", port, "--appendonly", "yes"]
    with ThreadPoolExecutor() as pool:
        reader = pool.submit(read_as_soon_as_ready)
        start_server(*flags, directory=tmp_path, port=redis_port)
        reader.result()


def test_a_replica_is_ready_from_its_first_sync_on(start_server, port):
    primary = start_server("--requirepass", "secret")
    replica = start_server("--http-port", port, "--replicaof", "127.0.0.1", primary.port).connect()
    assert fetch(port, "/readyz") == (503, "syncing\n") and fetch(port, "/livez")[0] == 200
    replica("CONFIG", "SET", "masterauth", "secret")
    wait_until(lambda: fetch(port, "/readyz")[0] == 200)
    assert samples(fetch(port, "/metrics")[1])["redis_master_link_up"] == 1
    primary.kill()
    wait_until(lambda: samples(fetch(port, "/metrics")[1])["redis_master_link_up"] == 0)
    assert fetch(port, "/readyz")[0] == 200


@pytest.mark.engine
def test_liveness_fails_while_one_shard_is_stuck(start_server, port):
    server = start_server("--http-port", port, "--http-timeout-ms", 100, "--busy-reply-threshold", 20)
    wait_until(lambda: fetch(port, "/livez") == (200, "live\n"))
    server.connect().send("EVAL", "redis.call('GET', KEYS[1]) while true do end", 1, "key")
    other = server.connect()
    wait_until(lambda: other("GET", "key") is not None)
    assert fetch(port, "/livez")[0] == fetch(port, "/metrics")[0] == 503
    assert other("SCRIPT", "KILL") == "OK"
    wait_until(lambda: fetch(port, "/livez")[0] == 200)
