"""Real Sentinel processes fail over a killed primary, and a client that asks them carries on."""

import contextlib
import subprocess
from pathlib import Path

import pytest

from harness import Client, free_port, wait_until
from harness.optional import missing
from harness.replication import fields
from harness.server import DIE_WITH_PARENT

pytestmark = pytest.mark.config("2-io_uring")

SENTINEL_SETTINGS = """
port {port}
bind 127.0.0.1
sentinel monitor main 127.0.0.1 {primary_port} 2
sentinel down-after-milliseconds main 1000
sentinel failover-timeout main 3000
"""
# Sentinel's own periods, in milliseconds, shortened so that the test takes seconds.
HASTE = ["info-period", 300, "ping-period", 100, "publish-period", 200, "ask-period", 100]
# A busy machine must not put them into TILT mode for the usual half minute.
HASTE += ["tilt-period", 1000]
PATIENCE_SECONDS = 60


def ask(port, *words):
    with contextlib.suppress(ConnectionError), Client(("127.0.0.1", port)) as client:
        return client(*words)


@pytest.fixture
def start_sentinel(redis_binary, tmp_path):
    with contextlib.ExitStack() as stack:

        def start(primary):
            port = free_port()
            settings = tmp_path / f"sentinel-{port}.conf"
            settings.write_text(SENTINEL_SETTINGS.format(port=port, primary_port=primary.port))
            command = [*DIE_WITH_PARENT, Path(redis_binary).with_name("redis-sentinel"), settings]
            stack.callback(stack.enter_context(subprocess.Popen(command)).kill)
            wait_until(lambda: ask(port, "SENTINEL", "DEBUG", *HASTE) == "OK")
            return port

        yield start


def knows_everyone(port):
    return b"slaves=2,sentinels=3" in ask(port, "INFO", "sentinel")


def test_sentinel_fails_over_and_no_confirmed_write_is_lost(start_server, start_sentinel, tmp_path):
    try:
        import redis.sentinel
    except ImportError:
        missing("redis-py not found")
    files = [tmp_path / f"sherd-{number}.conf" for number in range(3)]
    for file in files:
        file.touch()
    primary = start_server(config_file=files[0])
    replicas = [start_server("--replicaof", *primary.address, config_file=file) for file in files[1:]]
    wait_until(lambda: fields(primary)["connected_slaves"] == "2")
    ports = [start_sentinel(primary) for _ in range(3)]
    wait_until(lambda: all(map(knows_everyone, ports)), PATIENCE_SECONDS)

    client = redis.sentinel.Sentinel([("127.0.0.1", port) for port in ports]).master_for("main")
    confirmed = []

    def write(replica_count):
        number = len(confirmed)
        with contextlib.suppress(redis.ConnectionError, redis.ReadOnlyError):
            steps = client.pipeline(transaction=False).sadd("numbers", number).wait(replica_count, 1000)
            if steps.execute()[1] >= replica_count:
                confirmed.append(number)
        return len(confirmed) > number

    for _ in range(200):
        wait_until(lambda: write(2))
    primary.kill()
    for _ in range(200):
        wait_until(lambda: write(1), PATIENCE_SECONDS)

    (successor,) = [each for each in replicas if fields(each)["role"] == "master"]
    assert {int(number) for number in client.smembers("numbers")} == set(confirmed)
    assert fields(successor, "stats")["sync_full"] == "0"

    returned = start_server(config_file=files[0], port=primary.port)

    # Each Sentinel that turns it into a replica also closes its clients, which `ask` puts up with.
    def has_rejoined():
        role = ask(returned.port, "ROLE") or []
        return role[2:4] == [successor.port, b"connected"]

    wait_until(has_rejoined, PATIENCE_SECONDS)
    wait_until(lambda: ask(returned.port, "SCARD", "numbers") == len(confirmed))
    assert f"replicaof 127.0.0.1 {successor.port}" in files[0].read_text()
