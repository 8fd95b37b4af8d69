"""Starts, resets and stops sherd and the reference Redis, and notices when either misbehaves."""

import functools
import os
import re
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from .client import TIMEOUT_SECONDS, Client
from .replies import Error
from .waiting import wait_until

ROOT = Path(__file__).resolve().parents[2]
SHERD = str(Path(os.environ.get("SHERD_BINARY", ROOT / "build" / "sherd")).resolve())
SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|SUMMARY|FATAL): \w+Sanitizer|runtime error:")
START_ATTEMPTS = 3
PEERS = {
    "redis-7.0": ("SHERD_REDIS_7_SERVER", "redis-server", "7.0"),
    "redis-8.8": ("SHERD_REDIS_SERVER", "redis-server", "8.8"),
    "valkey-9.1": ("SHERD_VALKEY_SERVER", "valkey-server", "9.1"),
}
# A test run that is itself killed must leave no server behind.
DIE_WITH_PARENT = ["setpriv", "--pdeathsig", "KILL"]


class Config(NamedTuple):
    shards: int
    backend: str

    def __str__(self):
        return f"{self.shards}-{self.backend}"

    @classmethod
    def parse(cls, name):
        shards, backend = name.split("-")
        return cls(int(shards), backend)

    def flags(self):
        # Redis may stand in for sherd, to check a test against the reference.
        if version_of(SHERD).startswith("Redis server"):
            return []
        return ["--shards", self.shards, "--io-backend", self.backend]


@functools.cache
def version_of(binary):
    return subprocess.run([binary, "--version"], capture_output=True, text=True, check=True).stdout


def find_redis():
    """The path of Redis 8.8, or None."""
    return find_peer("redis-8.8")


def find_peer(name):
    """The path of one of PEERS, or None."""
    variable, program, version = PEERS[name]
    binary = shutil.which(os.environ.get(variable, program))
    return binary if binary and f"v={version}." in version_of(binary) else None


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Server:
    """One server process on a free loopback port. It works in `directory`, a temporary one by default."""

    def __init__(self, flags=(), binary=SHERD, directory=None, config_file=None, port=None):
        self._scratch = tempfile.TemporaryDirectory(prefix="sherd-")
        self._log_path = Path(self._scratch.name) / "output.log"
        self._clients = []
        self._pristine = None
        self._exit_was_checked = False
        self.directory = Path(directory or self._scratch.name)
        for _ in range(START_ATTEMPTS):
            self.port = port or free_port()
            defaults = ["--port", self.port, "--bind", "127.0.0.1", "--save", ""]
            self._spawn([binary, *([config_file] if config_file else []), *defaults, *flags])
            # Someone else may take the port between free_port() and the server's bind().
            if self.running() or "in use" not in self.log():
                break
        assert self.running(), f"the server did not start:\n{self.log()}"

    def _spawn(self, command):
        with self._log_path.open("wb") as log:
            self.process = subprocess.Popen(
                [*DIE_WITH_PARENT, *map(str, command)],
                cwd=self.directory,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        try:
            wait_until(lambda: not self.running() or self._answers())
        except BaseException:
            self.kill()
            raise

    def _answers(self):
        try:
            with Client(self.address) as client:
                reply = client("PING")
        except ConnectionError:
            return False
        return not (isinstance(reply, Error) and reply.code == "LOADING")

    @property
    def address(self):
        return ("127.0.0.1", self.port)

    def connect(self, protocol=2):
        """A new connection, which is closed when the test ends."""
        client = Client(self.address, protocol)
        self._clients.append(client)
        return client

    def wait_for_blocked(self, count):
        """Waits until exactly `count` clients are blocked."""
        with Client(self.address) as client:
            wait_until(lambda: int(client.info("clients")["blocked_clients"]) == count)

    def running(self):
        return self.process.poll() is None

    @property
    def proc(self):
        """Its folder in /proc."""
        return Path(f"/proc/{self.process.pid}")

    def descriptors(self):
        return len(os.listdir(self.proc / "fd"))

    def log(self):
        return self._log_path.read_text(errors="replace")

    def wait(self):
        """Waits for an exit that the test has caused, and returns the status for the test to judge."""
        status = self.process.wait(TIMEOUT_SECONDS)
        self._exit_was_checked = True
        return status

    def kill(self):
        """Ends the process as a power cut would."""
        self.process.kill()
        self.wait()

    def stop(self):
        """Sends SIGTERM. Fails on a crash, a hang, a status other than 0 or a sanitizer's report."""
        self._close_clients()
        if not self._exit_was_checked:
            self.process.terminate()
            try:
                status = self.wait()
            except subprocess.TimeoutExpired:
                self.kill()
                raise AssertionError(f"the server ignored SIGTERM:\n{self.log()}") from None
            assert status == 0, f"the server exited with status {status}:\n{self.log()}"
        assert not SANITIZER_REPORT.search(self.log()), f"a sanitizer reported:\n{self.log()}"

    def discard(self):
        """Stops the server and removes its files."""
        with self._scratch:
            self.stop()

    def _close_clients(self):
        while self._clients:
            self._clients.pop().close()

    def remember_settings(self):
        """Records the state that reset() returns to."""
        with Client(self.address) as client:
            self._pristine = self._settings(client), client("ACL", "LIST")

    @staticmethod
    def _settings(client):
        reply = client("CONFIG", "GET", "*")
        return {} if isinstance(reply, Error) else dict(zip(reply[::2], reply[1::2]))

    def reset(self):
        """Undoes what a test did. Returns False if that failed, and the server should be replaced."""
        self._close_clients()
        settings, users = self._pristine
        try:
            with Client(self.address) as client:
                current = self._settings(client)
                undo = [
                    ("CONFIG", "SET", name, value)
                    for name, value in settings.items()
                    if current.get(name) != value
                ]
                restored = all(reply == "OK" for reply in client.pipeline([*undo, ("FLUSHALL",)]))
                client.pipeline([("SCRIPT", "FLUSH"), ("FUNCTION", "FLUSH"), ("CONFIG", "RESETSTAT")])
                restored = restored and client("ACL", "LIST") == users
        except OSError:
            return False
        return restored and not SANITIZER_REPORT.search(self.log())
