"""The soak's course: rounds of load, and checks while the servers rest between them."""

import contextlib
import functools
import random
import shutil
import statistics
import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple

from harness import Client, Server, run_together, wait_until
from harness.files import wait_for_files
from harness.replication import catch_up, fields

from . import data
from .commands import BRIEF_MS, LASTING_S
from .workers import CREW, operator, pace, run_all

MEGABYTE = 1 << 20
ROUND_SECONDS = 120
CHORE_SECONDS = 3
STALL_SECONDS = 10
TRIM_SECONDS = 1.3  # Servers give back spare buffers once a second.
# What an emptied server may gain after the first round, as some buffers keep their peak size.
KEPT_BYTES = 4 * MEGABYTE
RESIDENT_GROWTH = 1.25  # Free room among the data comes and goes.


class Options(NamedTuple):
    seconds: float = 1800
    rate: int = 10_000
    seed: int = 1
    shards: int = 16
    megabytes: int = 48
    backend: str = "auto"


def ask(server, *command):
    with Client(server.address) as client:
        return run_all(client, [command])[0]


def number(server, name):
    return int(fields(server, "everything")[name])


def counted_bytes(server):
    info = fields(server, "memory")
    return int(info["used_memory"]) - int(info["mem_not_counted_for_evict"])


class Soak:
    def __init__(self, options, start_server):
        self.options = options
        self.start_server = start_server
        self.primary = start_server(options.shards, "--notify-keyspace-events", "KEA")
        self.replica = start_server(max(options.shards // 3, 1))
        self.servers = {"primary": self.primary, "replica": self.replica}
        self.maxmemory = number(self.primary, "used_memory") + options.megabytes * MEGABYTE
        self.resident = {name: [] for name in self.servers}  # Each round's median.

    def fill(self):
        """So that eviction starts at once."""
        count = self.options.megabytes * 256
        with Client(self.primary.address) as client:
            run_all(client, [("SET", f"cached:{n}", bytes(4096), "EX", LASTING_S) for n in range(count)])

    def sample_resident(self, samples):
        while True:
            samples.append([number(server, "used_memory_rss") for server in self.servers.values()])
            yield 1

    def run_load(self, index, seconds):
        samples = []
        crew = [(worker, share * self.options.rate) for worker, share in CREW]
        crew.append((operator, max(1 / CHORE_SECONDS, 5 / seconds)))
        paced = [
            (worker(random.Random(f"{self.options.seed} {index} {place}"), self.primary, self.replica), rate)
            for place, (worker, rate) in enumerate(crew)
        ]
        paced.append((self.sample_resident(samples), 1))
        has_ended = threading.Event()
        sent, waits = zip(
            *run_together(*(functools.partial(pace, *each, seconds, has_ended) for each in paced))
        )
        assert max(waits) < STALL_SECONDS, f"a client waited for {max(waits):.1f} s"
        for medians, column in zip(self.resident.values(), zip(*samples)):
            medians.append(statistics.median(column))
        return sum(sent), max(waits)

    def come_to_rest(self):
        ask(self.primary, "CONFIG", "SET", "maxmemory", 0)  # Reading the data must not evict any.
        time.sleep(BRIEF_MS / 1000)
        catch_up(self.replica, self.primary)
        for server in self.servers.values():
            with Client(server.address) as client:
                info = wait_for_files(client)
                assert info["rdb_last_bgsave_status"] == info["aof_last_bgrewrite_status"] == "ok", info
                wait_until(lambda: client("CLIENT", "LIST", "TYPE", "normal").count(b"\n") == 1)

    def run_round(self, index, seconds):
        """Returns the data."""
        ask(self.primary, "CONFIG", "SET", "maxmemory", self.maxmemory, "maxmemory-policy", "volatile-lru")
        if index % 2:
            # A history of its own costs the replica a full sync, under load.
            ask(self.replica, "REPLICAOF", "NO", "ONE")
            ask(self.replica, "SET", "stray", 1)
            ask(self.replica, "REPLICAOF", *self.primary.address)
        sent, longest = self.run_load(index, seconds)
        self.come_to_rest()
        expected = data.contents(self.primary)
        catch_up(self.replica, self.primary)
        data.assert_equal(expected, data.contents(self.replica), "on the replica")
        assert number(self.replica, "unexpected_error_replies") == 0
        usage = "; ".join(
            f"{name} {self.resident[name][-1] / MEGABYTE:.1f} MB resident, {server.descriptors()} descriptors"
            for name, server in self.servers.items()
        )
        print(
            f"Round {index + 1}: {sent} commands, longest wait {longest:.2f} s, {len(expected)} keys; {usage}"
        )
        return expected

    def empty(self):
        """Under maxmemory a leak only displaces keys, so it shows best when there are none."""
        ask(self.primary, "FLUSHALL", "SYNC")
        self.come_to_rest()
        for server in self.servers.values():
            ask(server, "SCRIPT", "FLUSH")
        time.sleep(TRIM_SECONDS)
        return {name: (counted_bytes(server), server.descriptors()) for name, server in self.servers.items()}

    def check_files(self, expected):
        with tempfile.TemporaryDirectory(prefix="sherd-") as copy:
            shutil.copytree(self.primary.directory / "appendonlydir", Path(copy) / "appendonlydir")
            restarted = self.start_server(2, directory=copy)
            data.assert_equal(expected, data.contents(restarted), "in the append-only file")
            restarted.stop()

    def check_all_happened(self):
        names = ["evicted_keys", "expired_keys", "expired_subkeys", "rdb_saves", "aof_rewrites"]
        names += ["sync_full", "sync_partial_ok", "cross_shard_commands", "total_connections_received"]
        counts = {name: number(self.primary, name) for name in names}
        print(", ".join(f"{name} {count}" for name, count in counts.items()))
        assert all(counts.values()), "part of the soak did not happen"

    def check_flat(self, first, last):
        for name, server in self.servers.items():
            (bytes_before, files_before), (bytes_after, _) = first[name], last[name]
            print(f"The emptied {name} held {bytes_before} bytes at first, and {bytes_after} at the end")
            wait_until(lambda: counted_bytes(server) <= bytes_before + KEPT_BYTES)
            wait_until(lambda: server.descriptors() <= files_before)
            # The data has settled by the third round. Rounds with and without a full sync differ.
            medians = self.resident[name]
            if len(medians) >= 6:
                late = statistics.median(medians[-(len(medians) // 3) :])
                assert late <= max(medians[2:4]) * RESIDENT_GROWTH, f"the {name} grew: {medians}"

    def run(self):
        seconds = self.options.seconds
        count = max(round(seconds / ROUND_SECONDS), 6 if seconds >= 60 else 2)
        ask(self.replica, "REPLICAOF", *self.primary.address)
        self.fill()
        self.run_round(0, seconds / count)
        first = self.empty()
        self.fill()
        for index in range(1, count):
            expected = self.run_round(index, seconds / count)
        self.check_files(expected)
        self.check_all_happened()
        self.check_flat(first, self.empty())


def soak(options):
    with contextlib.ExitStack() as stack:

        def start_server(shards, *flags, **where):
            server = Server(["--shards", shards, "--io-backend", options.backend, *flags], **where)
            stack.callback(server.discard)
            stack.push(lambda failure, *_: failure and print(server.log()[-1500:]))
            return server

        Soak(options, start_server).run()
