"""Linking servers as primary and replica, and a loopback relay with which a test can disturb the link."""

import contextlib
import select
import socket
import threading

from .client import Client
from .waiting import wait_until


def fields(server, section="replication"):
    with Client(server.address) as client:
        return client.info(section)


def wait_for_link(replica, status="up"):
    wait_until(lambda: fields(replica)["master_link_status"] == status)


def follow(replica, primary):
    """Makes `replica` a replica of `primary`, which may be a Relay, and waits for the sync."""
    assert replica.connect()("REPLICAOF", *primary.address) == "OK"
    wait_for_link(replica)


def catch_up(replica, primary):
    """Waits until the replica has applied all that the primary has written by now."""
    wanted = fields(primary)

    def has_arrived():
        now = fields(replica)
        is_linked = now["master_link_status"] == "up" and now["master_replid"] == wanted["master_replid"]
        return is_linked and int(now["slave_repl_offset"]) >= int(wanted["master_repl_offset"])

    wait_until(has_arrived)


def sync_counts(primary):
    """How many full and partial syncs it has served."""
    stats = fields(primary, "stats")
    return int(stats["sync_full"]), int(stats["sync_partial_ok"])


class Relay:
    """Passes one connection at a time on to `server`."""

    def __init__(self, server):
        self._target = server.address
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = self._listener.getsockname()
        self.is_frozen = False  # Nothing passes meanwhile, but the connection stays open.
        self._allowance = None
        self._is_closed = threading.Event()
        self._thread = threading.Thread(target=self._serve)
        self._thread.start()

    def cut_after(self, byte_count):
        """Closes the connection once so many more bytes have come from the server."""
        self._allowance = byte_count

    @property
    def has_cut(self):
        return self._allowance is None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._is_closed.set()
        self._thread.join()
        self._listener.close()

    def _readable(self, sockets):
        while not self._is_closed.is_set():
            ready = select.select(sockets, [], [], 0.02)[0]
            if self.is_frozen:
                self._is_closed.wait(0.02)
            elif ready:
                return ready[0]
        return None

    def _serve(self):
        while self._readable([self._listener]):
            with contextlib.suppress(OSError), self._listener.accept()[0] as near:
                with socket.create_connection(self._target) as far:
                    self._pass_on(near, far)

    def _pass_on(self, near, far):
        while (source := self._readable([near, far])) and (data := source.recv(1 << 16)):
            if source is far and self._allowance is not None:
                if len(data) >= self._allowance:
                    near.sendall(data[: self._allowance])
                    self._allowance = None
                    return
                self._allowance -= len(data)
            (near if source is far else far).sendall(data)


class StandIn:
    """A primary that says only what the test makes it say."""

    def __init__(self):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.settimeout(20)
        self.address = self._listener.getsockname()
        self._connections = []

    def accept(self):
        self._connections.append(self._listener.accept()[0])
        return self._connections[-1]

    def await_psync(self):
        """Returns the connection, and the replica's id and offset."""
        connection = self.accept()
        while b"PSYNC" not in (request := connection.recv(1024)):
            connection.sendall(b"+OK\r\n")
        return connection, request.split()[4], int(request.split()[6])

    def close(self):
        for each in [self._listener, *self._connections]:
            each.close()


def take_snapshot(server, *options):
    """Sends SYNC, and returns the connection and the file."""
    link = server.connect()
    assert link("REPLCONF", *options) == "OK"
    link.send("SYNC")
    with link.socket.makefile("rb", buffering=0) as stream:
        while (header := stream.readline()) == b"\n":
            pass
    file = b""
    while len(file) < int(header[1:]):
        file += link.socket.recv(int(header[1:]) - len(file))
    return link, file


def full_sync(file):
    return b"+FULLRESYNC %s 100\r\n$%d\r\n%s" % (b"a" * 40, len(file), file)
