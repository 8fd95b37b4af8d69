"""Flags, the config file and CONFIG."""

import os
import resource
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from harness import Client, Error, wait_until
from harness.server import SHERD, free_port

pytestmark = pytest.mark.config("4-io_uring")


def value(client, name):
    return client("CONFIG", "GET", name)[1].decode()


def refusal(*arguments):
    result = subprocess.run([SHERD, *map(str, arguments)], capture_output=True, text=True, timeout=20)
    assert result.returncode == 1
    return result.stderr


@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_an_untidy_file_reads_like_a_clean_one(start_server, tmp_path, line_end):
    (tmp_path / "10.extra").write_text("timeout 7\nmaxclients 1\n")
    lines = [
        "MaxMemory\t2GB",
        "  # it's a comment",
        f"include {tmp_path}/*.extra",
        "maxclients 99 ",
        "hash-max-ziplist-entries 5",
        'requirepass "a \\x41\\"b"',
        "client-output-buffer-limit replica 1k 1kb 3",
        "LOGLEVEL Verbose",
        "io-threads 4",
    ]
    (tmp_path / "a.conf").write_bytes(line_end.join(lines).encode("utf-8-sig"))
    server = start_server("--timeout", 8, config_file=tmp_path / "a.conf")
    client = server.connect()
    assert client("AUTH", 'a A"b') == "OK"
    names = ["maxmemory", "maxclients", "timeout", "hash-max-listpack-entries", "loglevel"]
    assert [value(client, name) for name in names] == ["2147483648", "99", "8", "5", "verbose"]
    assert "slave 1000 1024 3 pubsub 33554432" in value(client, "client-output-buffer-limit")
    assert server.log().count("'io-threads' has no effect") == 1


@pytest.mark.parametrize(
    "line, cause",
    [
        ("maxmemory 99999999999gb", "must be a memory value"),
        ("port 65536", "between 0 and 65535"),
        ("requirepass two secrets", "wrong number of arguments"),
        ('requirepass "secrets', "unbalanced quotes"),
        ("requirepass=secrets", "not '='"),
        ("maxmemmory 1", "unknown setting"),
        ("cluster-enabled yes", "no cluster mode"),
        ("loadmodule x.so", "no modules"),
        ("include missing.conf", "No such file"),
        ("include {itself}", "nested too deeply"),
        ("dir /missing/folder", "No such file"),
        ("user u on secrets", "Syntax error"),
        ("rename-command nothing other", "No such command"),
        ("rename-command get set", "already exists"),
    ],
)
def test_a_bad_line_is_refused_with_its_place_and_cause(tmp_path, line, cause):
    path = tmp_path / "bad.conf"
    path.write_text("# first\n\n" + line.format(itself=path))
    message = refusal(path)
    assert f"{path}, line 3" in message and cause in message
    assert "secrets" not in message


def test_utf16_and_bad_flags_are_refused(tmp_path):
    (tmp_path / "wide.conf").write_text("port 1\n", encoding="utf-16")
    assert "UTF-16" in refusal(tmp_path / "wide.conf")
    assert "'--shards': argument must be between 0 and 64" in refusal("--shards", 65)
    assert "'--port': wrong number of arguments" in refusal("--port")


def test_flags_are_split_as_redis_server_splits_them(start_server):
    client = start_server("--timeout 5", "--save", "--requirepass", "--dashes").connect()
    assert client("AUTH", "--dashes") == "OK"
    assert value(client, "timeout") == "5"


def test_shards_follow_the_affinity_mask(private_servers):
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        server = private_servers([])
    finally:
        os.sched_setaffinity(0, allowed)
    assert value(server.connect(), "shards") == "1"


def test_config_set_changes_all_or_nothing(client):
    reply = client("CONFIG", "SET", "timeout", 100, "requirepass", "x", "maxmemory", "lots")
    assert reply == Error(
        "ERR CONFIG SET failed (possibly related to argument 'maxmemory') - argument must be a memory value"
    )
    assert (value(client, "timeout"), value(client, "requirepass")) == ("0", "")
    assert client("CONFIG", "SET", "dir", "/").text.endswith("can't set protected config")
    assert client("CONFIG", "SET", "shards", 2).text.endswith("can't set immutable config")
    assert client("CONFIG", "SET", "lua-time-limit", 1, "busy-reply-threshold", 2).text.endswith(
        "duplicate parameter"
    )
    assert client("DEBUG", "SLEEP", 0).text.startswith("ERR DEBUG command not allowed")


def test_a_rewritten_file_restores_settings_and_users(start_server, tmp_path):
    path = tmp_path / "a.conf"
    path.write_text("# Keep me.\ntimeout 1000\ntimeout 2000\nuser old on nopass\n")
    path.chmod(0o640)
    first = start_server(config_file=path).connect()
    password = b'a "b"\n\xff'
    assert (
        first("CONFIG", "SET", "timeout", 3000, "requirepass", password, "notify-keyspace-events", "Kg")
        == "OK"
    )
    assert first("ACL", "SETUSER", "u", "on", ">p", '~"quoted', "(+get", "~x)") == "OK"
    assert first("ACL", "DELUSER", "old") == 1
    assert first("CONFIG", "REWRITE") == "OK"
    once = path.read_text()
    assert once.startswith("# Keep me.\ntimeout 3000\n") and "2000" not in once
    assert first("CONFIG", "REWRITE") == "OK"
    assert path.read_text() == once and path.stat().st_mode & 0o777 == 0o640

    second = start_server("--appenddirname", "second", config_file=path).connect()
    assert second("AUTH", password) == "OK"
    assert second("ACL", "LIST") == first("ACL", "LIST")
    assert value(second, "notify-keyspace-events") == "gK"


def test_a_daemon_keeps_a_pid_file_and_a_log(tmp_path):
    port = free_port()
    flags = f"--port {port} --bind 127.0.0.1 --save --daemonize yes --pidfile pid --logfile log --shards 1"
    subprocess.run([SHERD, "--dir", tmp_path, *flags.split()], check=True, timeout=20)
    pidfile = tmp_path / "pid"
    wait_until(lambda: pidfile.exists() and pidfile.read_text())
    pid = int(pidfile.read_text())
    try:
        wait_until(lambda: "Ready to accept" in (tmp_path / "log").read_text())
        with Client(("127.0.0.1", port)) as client:
            assert client.info("server")["process_id"] == str(pid)
            assert Path(value(client, "dir")) == tmp_path.resolve()
    finally:
        os.kill(pid, signal.SIGTERM)
    wait_until(lambda: not pidfile.exists())


def test_a_crash_logs_a_backtrace(start_server):
    server = start_server("--enable-debug-command", "local")
    server.connect().send("DEBUG", "PANIC")
    assert server.wait() == -signal.SIGABRT
    assert "crashed with signal 6" in server.log() and "sherd(" in server.log()


def test_a_rewrite_keeps_a_return_to_the_default(start_server, tmp_path):
    (tmp_path / "base.conf").write_text("timeout 1000\nhz 10\n")
    path = tmp_path / "a.conf"
    path.write_text(f"include {tmp_path}/base.conf\n")
    client = start_server(config_file=path).connect()
    assert client.pipeline([("CONFIG", "SET", "timeout", 0), ("CONFIG", "REWRITE")]) == ["OK", "OK"]
    names = dict(line.partition(" ")[::2] for line in path.read_text().splitlines())
    assert names["timeout"] == "0" and "dir" in names
    assert not {"hz", "maxmemory", "busy-poll-us"} & set(names)


def test_a_rewrite_after_a_promotion_names_no_primary(start_server, tmp_path):
    path = tmp_path / "a.conf"
    path.write_text(f"slaveof 127.0.0.1 {free_port()}\n")
    client = start_server(config_file=path).connect()
    assert client.pipeline([("REPLICAOF", "NO", "ONE"), ("CONFIG", "REWRITE")]) == ["OK", "OK"]
    assert path.read_text().startswith("replicaof no one\n")


def listens(host, port):
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0


def test_the_port_and_addresses_change_while_clients_stay(start_server):
    server, port = start_server(), free_port()
    client = server.connect()
    assert client("CONFIG", "SET", "port", port) == "OK"
    assert not listens("127.0.0.1", server.port)
    assert client("CONFIG", "SET", "bind", "127.0.0.1 127.0.0.2") == "OK"
    for host in "127.0.0.1", "127.0.0.2":
        with Client((host, port)) as other:
            assert other.info("server")["tcp_port"] == str(port)
    assert client("CONFIG", "SET", "bind", "127.0.0.2", "port", server.port) == "OK"
    assert listens("127.0.0.2", server.port) and not listens("127.0.0.2", port)


def test_a_port_that_is_taken_leaves_the_old_one_open(start_server):
    server = start_server()
    client = server.connect()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        reply = client("CONFIG", "SET", "port", taken.getsockname()[1])
    assert reply.text.endswith("'port') - Unable to listen on this port. Check server logs.")
    with socket.create_server(("127.0.0.2", server.port)):
        reply = client("CONFIG", "SET", "bind", "127.0.0.3 127.0.0.2")
    assert reply.text.endswith("'bind') - Failed to bind to specified addresses.")
    assert client("CONFIG", "SET", "port", free_port(), "shutdown-on-sigint", "never").code == "ERR"
    assert (value(client, "port"), value(client, "bind")) == (str(server.port), "127.0.0.1")
    assert server.connect()("PING") == "PONG" and not listens("127.0.0.3", server.port)


def test_maxclients_cannot_pass_the_limit_on_open_files(client):
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    reply = client("CONFIG", "SET", "maxclients", most_files)
    assert "not able to handle the specified number of clients" in reply.text
    assert client("CONFIG", "SET", "maxclients", reply.text.split()[-1]) == "OK"


def test_the_log_follows_a_rotation(start_server, tmp_path):
    log = tmp_path / "log"
    client = start_server("--logfile", log, "--enable-debug-command", "local").connect()
    old = log.rename(tmp_path / "log.1")
    assert client("DEBUG", "LOG", "after the move") == "OK"
    assert "after the move" in log.read_text() and "after the move" not in old.read_text()
