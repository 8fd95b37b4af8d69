"""Choosing between io_uring and epoll, and what each must get right."""

import ctypes
import os
import platform
import resource
import signal
import socket
import time
from pathlib import Path

import pytest

import harness
from harness import wait_until
from harness.server import SHERD

WITHOUT_IO_URING = Path(harness.__file__).with_name("without_io_uring.py")
SYS_IO_URING_ENTER, SYS_PIDFD_GETFD = 426, 438  # On every architecture.
ENTER_NO_IOWAIT = 1 << 7


def threads_of(server):
    return list((server.proc / "task").iterdir())


def processor_seconds(server):
    fields = (server.proc / "stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@pytest.mark.parametrize(
    "refusal",
    ["setup EPERM", "setup ENOSYS", "setup ENOMEM", "setup EINVAL", "register EINVAL", "enter EPERM"],
)
def test_epoll_takes_over_with_one_log_line_when_io_uring_is_refused(private_servers, monkeypatch, refusal):
    monkeypatch.setenv("SHERD_BINARY", str(SHERD))
    monkeypatch.setenv("SHERD_REFUSE", refusal)
    server = private_servers(["--shards", 3], binary=WITHOUT_IO_URING)
    client = server.connect()
    assert client("INCR", "visits") == 1
    assert client.info("server")["multiplexing_api"] == "epoll"
    assert server.log().count("io_uring is not available") == 1


@pytest.mark.parametrize("kilobytes", [0, 64])
def test_every_shard_serves_with_little_locked_memory(private_servers, tmp_path, kilobytes):
    limit = min(kilobytes << 10, resource.getrlimit(resource.RLIMIT_MEMLOCK)[1] % 2**64)
    unprivileged = "setpriv --bounding-set -ipc_lock" if os.geteuid() == 0 else ""
    launcher = tmp_path / "launcher"
    launcher.write_text(f'#!/bin/sh\nexec prlimit --memlock={limit} {unprivileged} "{SHERD}" "$@"\n')
    launcher.chmod(0o755)
    server = private_servers(["--shards", 16], binary=launcher)
    clients = [server.connect() for _ in range(32)]
    assert [client("INCR", "visits") for client in clients] == list(range(1, 33))
    fell_back = clients[0].info("server")["multiplexing_api"] == "epoll"
    assert server.log().count("io_uring is not available") == fell_back


@pytest.mark.config("1-epoll", "1-io_uring")
def test_more_input_at_once_than_there_are_receive_buffers(start_server):
    server = start_server()
    clients = [server.connect() for _ in range(150)]
    assert all(client("PING") == "PONG" for client in clients)
    value = os.urandom(30_000)
    server.process.send_signal(signal.SIGSTOP)
    try:
        for client in clients:
            client.send("ECHO", value)
    finally:
        server.process.send_signal(signal.SIGCONT)
    assert all(client.read() == value and client("PING") == "PONG" for client in clients)


def test_an_idle_server_sleeps(start_server):
    server = start_server("--busy-poll-us", 200)
    client = server.connect()
    server.connect().send("BLPOP", "a", "b", 600)
    for number in range(200):
        assert client("SET", number, 1, "EX", 600) == "OK"

    def rests():
        before = processor_seconds(server)
        time.sleep(0.5)
        is_asleep = all("S (sleeping)" in (thread / "status").read_text() for thread in threads_of(server))
        return is_asleep and processor_seconds(server) - before < 0.05

    wait_until(rests)


@pytest.mark.config("2-io_uring")
def test_sleep_in_the_ring_does_not_count_as_waiting_for_a_disk(start_server, config):
    if config.backend != "io_uring" or [int(part) for part in platform.release().split(".")[:2]] < [6, 15]:
        pytest.skip("needs io_uring on Linux 6.15")
    server = start_server()

    def flags_of_sleepers():
        calls = [(thread / "syscall").read_text().split() for thread in threads_of(server)]
        return [int(call[4], 16) for call in calls if call[0] == str(SYS_IO_URING_ENTER)]

    try:
        assert all(flags & ENTER_NO_IOWAIT for flags in wait_until(flags_of_sleepers))
    except PermissionError:
        pytest.skip("may not look at another process's system calls")


def test_small_replies_are_not_held_back_by_the_kernel(start_server):
    server = start_server()
    client = server.connect()
    details = dict(field.split(b"=") for field in client("CLIENT", "INFO").split())
    process = os.pidfd_open(server.process.pid)
    copy = ctypes.CDLL(None).syscall(SYS_PIDFD_GETFD, process, int(details[b"fd"]), 0)
    os.close(process)
    if copy < 0:
        pytest.skip("may not copy another process's descriptors")
    with socket.socket(fileno=copy) as servers_end:
        assert servers_end.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
