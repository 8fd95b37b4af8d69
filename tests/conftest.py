"""The fixtures that give tests their servers. tests/README.md describes them."""

import contextlib
import ctypes
import functools
import os

import pytest

from harness.optional import missing
from harness.server import PEERS, Config, Server, find_peer, find_redis

DEFAULT_CONFIGS = ["1-epoll", "4-io_uring"]
ENGINE_CONFIGS = ["1-epoll", "1-io_uring", "8-epoll", "8-io_uring"]
SYS_IO_URING_SETUP = 425  # the same on every architecture
IO_URING_PARAMS_BYTES = 120


@functools.cache
def io_uring_is_allowed():
    ring = ctypes.CDLL(None).syscall(
        SYS_IO_URING_SETUP, 1, ctypes.create_string_buffer(IO_URING_PARAMS_BYTES)
    )
    if ring >= 0:
        os.close(ring)
    return ring >= 0


def pytest_report_header():
    return None if io_uring_is_allowed() else "io_uring is refused here: every configuration uses epoll"


def pytest_generate_tests(metafunc):
    if "config" not in metafunc.fixturenames:
        return
    if chosen := os.environ.get("SHERD_CONFIGS"):
        names = chosen.split(",")
    elif marker := metafunc.definition.get_closest_marker("config"):
        names = marker.args
    else:
        names = ENGINE_CONFIGS if metafunc.definition.get_closest_marker("engine") else DEFAULT_CONFIGS
    if not io_uring_is_allowed():
        names = dict.fromkeys(name.replace("io_uring", "epoll") for name in names)
    metafunc.parametrize("config", [Config.parse(name) for name in names], ids=str)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    if (yield).get_result().failed:
        item.has_failed = True


@pytest.fixture(scope="session")
def idle_servers():
    servers = {}
    yield servers
    with contextlib.ExitStack() as stack:
        for idle in servers.values():
            stack.callback(idle.discard)


def lend(request, idle_servers, name, start):
    """Lends a shared server to one test. One that fails a test or cannot be reset is not used again."""
    shared = idle_servers.pop(name, None)
    reusable = False
    try:
        if shared is None:
            shared = start()
            shared.remember_settings()
        yield shared
        reusable = not getattr(request.node, "has_failed", False) and shared.reset()
    finally:
        if reusable:
            idle_servers[name] = shared
        elif shared is not None:
            shared.discard()


@pytest.fixture
def server(request, idle_servers, config):
    yield from lend(request, idle_servers, config, lambda: Server(config.flags()))


@pytest.fixture
def client(server):
    return server.connect()


@pytest.fixture
def client3(server):
    return server.connect(protocol=3)


@pytest.fixture(scope="session")
def redis_binary():
    return find_redis() or missing("Redis 8.8 not found: put it on PATH or set SHERD_REDIS_SERVER")


@pytest.fixture
def redis(request, idle_servers, redis_binary):
    yield from lend(request, idle_servers, "redis", lambda: Server(binary=redis_binary))


@pytest.fixture
def private_servers():
    with contextlib.ExitStack() as stack:

        def start(flags, **options):
            started = Server(flags, **options)
            stack.callback(started.discard)
            return started

        yield start


@pytest.fixture
def start_server(private_servers, config):
    return lambda *flags, **options: private_servers([*config.flags(), *flags], **options)


@pytest.fixture
def start_redis(private_servers, redis_binary):
    return lambda *flags, **options: private_servers(flags, binary=redis_binary, **options)


def peer_starter(name, private_servers):
    binary = find_peer(name) or missing(f"{name} not found: set {PEERS[name][0]}")
    return lambda *flags, **options: private_servers(flags, binary=binary, **options)


@pytest.fixture
def start_valkey(private_servers):
    return peer_starter("valkey-9.1", private_servers)


@pytest.fixture(params=PEERS)
def start_peer(request, private_servers):
    """Runs a test once for each of the servers whose files and payloads sherd must read."""
    return peer_starter(request.param, private_servers)
