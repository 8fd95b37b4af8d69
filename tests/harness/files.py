"""Helpers for tests of snapshots and the append-only file."""

import contextlib
import subprocess

from . import rdb
from .client import TIMEOUT_SECONDS
from .server import DIE_WITH_PARENT, SANITIZER_REPORT, SHERD, free_port
from .waiting import wait_until

NO_AOF = ("--appendonly", "no")


def fill_everything(client):
    rdb.fill(client)
    replies = client.pipeline(
        [("FUNCTION", "LOAD", rdb.LIBRARY), ("SELECT", 9), ("SET", "far", 1), ("SELECT", 0)]
    )
    assert replies == [b"kept", "OK", "OK", "OK"]


def everything(client):
    """What fill_everything() leaves, wherever it is."""
    _, far, _, answer = client.pipeline(
        [("SELECT", 9), ("GET", "far"), ("SELECT", 0), ("FCALL", "answer", 0)]
    )
    return {**rdb.contents(client), "far": far, "answer": answer}


def wait_for_files(client):
    """Waits until no save or rewrite is running or scheduled, and returns INFO persistence."""

    def info_when_idle():
        info = client.info("persistence")
        busy = ("rdb_bgsave_in_progress", "aof_rewrite_in_progress", "aof_rewrite_scheduled")
        return all(info[name] == "0" for name in busy) and info

    return wait_until(info_when_idle)


def refused_start(config, directory, *flags):
    """Starts a server that must give up, and returns its log."""
    command = [*DIE_WITH_PARENT, SHERD, "--port", free_port(), "--bind", "127.0.0.1", *config.flags(), *flags]
    result = subprocess.run(
        list(map(str, command)), cwd=directory, capture_output=True, text=True, timeout=TIMEOUT_SECONDS
    )
    log = result.stdout + result.stderr
    assert result.returncode == 1 and not SANITIZER_REPORT.search(log), log
    return log


@contextlib.contextmanager
def stalled_snapshot(server, directory):
    """A replica that reads nothing stops a snapshot part of the way. Afterwards it is saved as dump.rdb."""
    client, link, waiting = server.connect(), server.connect(), [0]

    def has_stalled():
        waiting.append(int(client.info("memory")["mem_not_counted_for_evict"]))
        return len(waiting) > 5 and waiting[-5] == waiting[-1] > 500_000

    assert link("REPLCONF", "capa", "eof") == "OK"
    link.send("PSYNC", "?", -1)
    with link.socket.makefile("rb") as stream:
        while not (header := stream.readline()).startswith(b"$EOF:"):
            assert header
        wait_until(has_stalled)
        yield
        file, end_mark = bytearray(), header[5:45]
        while not file.endswith(end_mark):
            more = stream.read1(1 << 20)
            assert more, "the snapshot was cut short"
            file += more
    (directory / "dump.rdb").write_bytes(file[:-40])
