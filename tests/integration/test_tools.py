"""The tools that operators point at Redis."""

import contextlib
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import wait_until
from harness.client import TIMEOUT_SECONDS, encode
from harness.optional import missing
from harness.server import free_port
from harness.web import fetch, samples

pytestmark = pytest.mark.config("4-io_uring")


def installed(name):
    return shutil.which(name) or missing(f"{name} is not installed: scripts/test --integration installs it")


def run(*command, data=b""):
    result = subprocess.run([*map(str, command)], input=data, capture_output=True, timeout=TIMEOUT_SECONDS)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout.decode()


@contextlib.contextmanager
def running(*command, **options):
    with subprocess.Popen([*map(str, command)], text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def test_promtool_accepts_the_metrics(start_server):
    port = free_port()
    client = start_server("--http-port", port, "--appendonly", "yes").connect()
    client.pipeline([("SET", "key", "value", "EX", 100), ("LLEN", "key"), ("CONFIG", "GET", "port")])
    status, text = fetch(port, "/metrics")
    assert status == 200
    assert run(installed("promtool"), "check", "metrics", data=text.encode()) == ""


def test_redis_exporter_scrapes_without_error_and_agrees(start_server):
    own_port, exporter_port = free_port(), free_port()
    server = start_server("--http-port", own_port)
    server.connect().pipeline([("SET", "key", "value"), ("GET", "key"), ("GET", "other")])
    addresses = [f"-redis.addr=127.0.0.1:{server.port}", f"-web.listen-address=127.0.0.1:{exporter_port}"]

    def scrape():
        with contextlib.suppress(ConnectionRefusedError):
            return samples(fetch(exporter_port, "/metrics")[1])

    with running(installed("prometheus-redis-exporter"), *addresses, stderr=subprocess.PIPE) as exporter:
        wait_until(scrape)
        theirs = scrape()
        exporter.kill()
        assert "level=error" not in exporter.stderr.read()
    ours = samples(fetch(own_port, "/metrics")[1])
    assert theirs["redis_up"] == 1 and theirs['redis_exporter_last_scrape_error{err=""}'] == 0
    for name in ['redis_db_keys{db="db0"}', 'redis_commands_total{cmd="get"}', "redis_keyspace_hits_total"]:
        assert theirs[name] == ours[name] > 0


def test_redis_cli_loads_and_inspects_data(start_server, redis_binary):
    server = start_server("--maxmemory-policy", "allkeys-lfu")
    cli = [Path(redis_binary).with_name("redis-cli"), "-h", "127.0.0.1", "-p", server.port]
    commands = [("SET", f"key{i}", i) for i in range(1000)] + [("RPUSH", "long", *range(5000))]
    commands += [("GET", "key7")] * 2000
    assert "errors: 0, replies: 3001" in run(*cli, "--pipe", data=b"".join(encode(*c) for c in commands))

    assert 'list found "long" has 5000 items' in " ".join(run(*cli, "--bigkeys").split())
    assert 'list found "long" has' in " ".join(run(*cli, "--memkeys").split())
    assert run(*cli, "--hotkeys").split("keyname: ")[1].startswith('"key7"')
    with running("stdbuf", "-oL", *cli, "--stat", stdout=subprocess.PIPE) as stat:
        assert [stat.stdout.readline() for _ in range(3)][2].split()[0] == "1001"
