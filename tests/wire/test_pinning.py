"""server-cpulist and bio-cpulist."""

import contextlib
import os
import subprocess

import pytest

from harness import wait_until
from harness.server import SHERD

CPUS = sorted(os.sched_getaffinity(0))

pytestmark = pytest.mark.config("4-io_uring")


def cpus_of_threads(server):
    cpus = {}
    for task in (server.proc / "task").iterdir():
        with contextlib.suppress(
            FileNotFoundError, ProcessLookupError
        ):  # The loading thread may just have ended.
            cpus[(task / "comm").read_text().strip()] = os.sched_getaffinity(int(task.name))
    return cpus


def started(start_server, *flags):
    server = start_server("--appendonly", "yes", *flags)
    if "libtsan" in (server.proc / "maps").read_text():
        pytest.skip("ThreadSanitizer replaces the default attributes of threads")
    wait_until(lambda: "aof-sync" in cpus_of_threads(server))
    return cpus_of_threads(server)


def test_shards_take_the_listed_cpus_in_turn_and_their_threads_do_not_inherit_them(start_server):
    threads = started(start_server, "--server-cpulist", f"{CPUS[0]},{CPUS[-1]}-1023")
    assert [threads[f"shard-{index}"] for index in range(4)] == [{CPUS[0]}, {CPUS[-1]}] * 2
    assert threads["aof-sync"] == set(CPUS)


def test_background_threads_have_a_list_of_their_own(start_server):
    threads = started(start_server, "--bio-cpulist", CPUS[-1])
    assert threads["aof-sync"] == {CPUS[-1]}
    assert threads["shard-0"] == set(CPUS)


def test_the_default_shard_count_follows_the_list(start_server):
    server = start_server("--shards", 0, "--server-cpulist", f"{CPUS[0]}-1023:1023")
    assert server.connect()("CONFIG", "GET", "shards") == [b"shards", b"1"]


def test_a_list_from_another_machine_is_passed_over_with_a_warning(start_server):
    server = start_server("--server-cpulist", "1023")
    assert cpus_of_threads(server)["shard-0"] == set(CPUS)
    assert "server-cpulist names no CPU" in server.log()


@pytest.mark.parametrize("text", ["a", "3-1", "0-7:0", "0,,1", "0-", "-1", "99999999999999999999"])
def test_a_malformed_list_stops_the_start(text):
    result = subprocess.run([SHERD, "--server-cpulist", text], capture_output=True, text=True, timeout=20)
    assert result.returncode == 1
    assert "such as 0,2 or 0-7:2" in result.stderr
