"""The Helm chart's start-up and failover scripts, with real servers and Sentinels. A pod is a loopback
address and a folder."""

import contextlib
import os
import shutil
import signal
import subprocess

import pytest

from harness import Error, wait_until
from harness.certificates import Authority
from harness.client import TIMEOUT_SECONDS, Client
from harness.server import DIE_WITH_PARENT, ROOT, SHERD, free_port

SCRIPTS = ROOT / "deploy" / "helm" / "sherd" / "scripts"
HOSTS = ["127.0.0.11", "127.0.0.12", "127.0.0.13"]
PASSWORD = 'a "difficult" pass\\word'
KEYS = 100
SETTLE_SECONDS = 60  # Sentinels whose votes split try again only after a pause.


class Pod:
    def __init__(self, host, folder, environment, tls):
        self.host, self.data, self._log, self._tls = host, folder / "data", folder / "log", tls
        self.port, self.sentinel_port = (
            int(environment[f"SHERD_{name}"]) for name in ("PORT", "SENTINEL_PORT")
        )
        self._environment = {**environment, "SHERD_NODE": host, "SHERD_CONFIG_DIR": str(folder)}
        self._processes = []
        self.data.mkdir(parents=True)
        (folder / "sherd.conf").write_text(self._listen(self.port) + "repl-diskless-sync-delay 0\n")
        timing = "sentinel down-after-milliseconds main 700\nsentinel failover-timeout main 1200\n"
        (folder / "sentinel.conf").write_text(self._listen(self.sentinel_port) + timing)

    def _listen(self, port):
        if not self._tls:
            return f"bind {self.host}\nport {port}\n"
        folder = self._environment["SHERD_TLS_DIR"]
        files = {"cert": "tls.crt", "key": "tls.key", "ca-cert": "ca.crt"}
        lines = [f"tls-{name}-file {folder}/{file}\n" for name, file in files.items()]
        return f"bind {self.host}\nport 0\ntls-port {port}\ntls-replication yes\n" + "".join(lines)

    def run(self, script):
        with self._log.open("ab") as log:
            command = [*DIE_WITH_PARENT, "bash", SCRIPTS / script]
            options = {"stdout": log, "stderr": log, "start_new_session": True}
            self._processes.append(subprocess.Popen(command, cwd=self.data, env=self._environment, **options))
        return self._processes[-1]

    def start(self):
        self.run("start-sentinel")
        self.server = self.run("start-sherd")
        hurry = ("SENTINEL", "DEBUG", "info-period", 100, "publish-period", 100, "ping-period", 100)
        wait_until(lambda: self.ask(*hurry, port=self.sentinel_port) == "OK")

    def kill(self, wipe=False):
        while self._processes:
            process = self._processes.pop()
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        if wipe:
            shutil.rmtree(self.data)
            self.data.mkdir()

    def connect(self, port=None):
        client = Client((self.host, port or self.port), tls=self._tls)
        client("AUTH", PASSWORD)
        return client

    def ask(self, *command, port=None):
        """The reply, or None if the process is down."""
        with contextlib.suppress(OSError), self.connect(port) as client:
            return client(*command)

    def candidates(self):
        """The hosts that this pod's Sentinel would promote."""
        rows = self.ask("SENTINEL", "REPLICAS", "main", port=self.sentinel_port)
        wanted = {b"flags": b"slave", b"slave-priority": b"100", b"master-link-status": b"ok"}
        replicas = [dict(zip(row[::2], row[1::2])) for row in rows]
        return [replica[b"ip"].decode() for replica in replicas if wanted.items() <= replica.items()]

    def log(self):
        return self._log.read_text(errors="replace")


@pytest.fixture
def make_pods(tmp_path, redis_binary):
    pods = []

    def make(with_tls):
        (tmp_path / "sherd").symlink_to(SHERD)
        (tmp_path / "redis-sentinel").symlink_to(redis_binary)
        (tmp_path / "password").write_text(PASSWORD)
        environment = {
            "PATH": f"{tmp_path}:{os.environ['PATH']}",
            "SHERD_PASSWORD_FILE": str(tmp_path / "password"),
            "SHERD_NODES": " ".join(HOSTS),
            "SHERD_PRIMARY_NAME": "main",
            "SHERD_PORT": str(free_port()),
            "SHERD_SENTINEL_PORT": str(free_port()),
            "SHERD_PAUSE_SECONDS": "0.2",
        }
        tls = None
        if with_tls:
            authority = Authority(tmp_path)
            tls = authority.client_context(authority.issue("tls"))
            shutil.copy(authority.root.certificate, tmp_path / "ca.crt")
            environment["SHERD_TLS_DIR"] = str(tmp_path)
        pods.extend(Pod(host, tmp_path / host, environment, tls) for host in HOSTS)
        for pod in pods:
            pod.start()
        assert settled_primary(pods, keys=0) is pods[0]
        pods[0].ask("MSET", *(word for i in range(KEYS) for word in (f"key{i}", i)))
        settled_primary(pods)
        return pods

    yield make
    for pod in pods:
        pod.kill()
        print(f"==== {pod.host}\n{pod.log()}")


def settled_primary(pods, keys=KEYS):
    """Waits until the pods agree on a primary, have its data, and could each take over."""

    def primary():
        names = [
            pod.ask("SENTINEL", "GET-MASTER-ADDR-BY-NAME", "main", port=pod.sentinel_port) for pod in pods
        ]
        return next(
            (pod for pod in pods if all(name and name[0].decode() == pod.host for name in names)), None
        )

    def follows(pod, leader):
        role = pod.ask("ROLE")
        if not isinstance(role, list) or pod.ask("DBSIZE") != keys:
            return False
        if pod is leader:
            return role[0] == b"master"
        connected = role[:4] == [b"slave", leader.host.encode(), leader.port, b"connected"]
        return connected and all(pod.host in observer.candidates() for observer in pods)

    wait_until(lambda: (leader := primary()) and all(follows(pod, leader) for pod in pods), SETTLE_SECONDS)
    return primary()


def test_a_primary_that_restarts_empty_does_not_wipe_its_replicas(make_pods):
    pods = make_pods(with_tls=False)
    pods[0].kill(wipe=True)
    pods[0].start()
    primary = settled_primary(pods)
    assert primary is not pods[0]

    # Everything stops at once, and only the replicas' volumes survive.
    for pod in pods:
        assert pod.ask("SAVE") == "OK"
    for pod in pods:
        pod.kill(wipe=pod is primary)
    for pod in pods:
        pod.start()
    assert settled_primary(pods) is not primary


def test_after_a_full_restart_the_primary_goes_on_from_its_own_files(make_pods):
    pods = make_pods(with_tls=False)
    for pod in reversed(pods[1:]):
        assert pod.ask("SAVE") == "OK"
        pod.kill()
    assert pods[0].ask("SET", "latest", 1) == pods[0].ask("SAVE") == "OK"
    pods[0].kill()
    for pod in pods:
        pod.start()
    assert settled_primary(pods, keys=KEYS + 1) is pods[0]


def test_a_hand_over_loses_no_write_and_a_lost_pod_is_not_waited_for(make_pods):
    pods = make_pods(with_tls=True)
    with pods[0].connect() as writer:
        handing_over = pods[0].run("hand-over")
        acknowledged = 0
        writer.socket.settimeout(1)
        with contextlib.suppress(OSError):
            while not isinstance(reply := writer("INCR", "key0"), Error):
                acknowledged = reply
        assert handing_over.wait(TIMEOUT_SECONDS) == 0
    assert "has taken over" in pods[0].log()
    pods[0].kill()
    primary = settled_primary(pods[1:])
    assert int(primary.ask("GET", "key0")) >= acknowledged > 0
