"""Waiting for conditions and for threads, without fixed sleeps."""

import time
from concurrent.futures import ThreadPoolExecutor

from .client import TIMEOUT_SECONDS


def wait_until(condition, seconds=TIMEOUT_SECONDS):
    """Polls until `condition()` is true, and returns its value."""
    deadline = time.monotonic() + seconds
    pause = 0.001
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} seconds"
        time.sleep(pause)
        pause = min(pause * 2, 0.05)
    return result


def run_together(*jobs):
    """Runs each function on its own thread. Returns their results, or raises the first one's failure."""
    with ThreadPoolExecutor(len(jobs)) as pool:
        return [future.result() for future in [pool.submit(job) for job in jobs]]
