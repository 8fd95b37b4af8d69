"""Choosing between io_uring and epoll."""

from pathlib import Path

import pytest

import harness
from harness.server import SHERD

WITHOUT_IO_URING = Path(harness.__file__).with_name("without_io_uring.py")


@pytest.fixture
def start_without_io_uring(private_servers, monkeypatch):
    monkeypatch.setenv("SHERD_BINARY", str(SHERD))
    return lambda *flags: private_servers(["--shards", 3, *flags], binary=WITHOUT_IO_URING)


def test_epoll_takes_over_with_one_log_line_when_io_uring_is_refused(start_without_io_uring):
    server = start_without_io_uring()
    client = server.connect()
    assert client("INCR", "visits") == 1
    assert client.info("server")["multiplexing_api"] == "epoll"
    assert server.log().count("io_uring is not available") == 1
