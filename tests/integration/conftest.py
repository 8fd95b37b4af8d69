"""Runs the programs in this folder against a server. Each gets the port in SHERD_PORT."""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.optional import missing

HERE = Path(__file__).parent
PROGRAM_SECONDS = 90


class Programs:
    def __init__(self, port, stack):
        self._options = {"cwd": HERE, "env": {**os.environ, "SHERD_PORT": str(port)}, "text": True}
        self._stack = stack

    def require(self, name, *probe):
        """Goes on only if the command `probe` succeeds."""
        if (
            not shutil.which(probe[0])
            or subprocess.run(probe, capture_output=True, **self._options).returncode
        ):
            missing(f"{name} is not installed: scripts/test --integration installs it")

    def run(self, *command):
        """Runs a program that makes its own assertions, and says "passed" when it has made them all."""
        result = subprocess.run(command, capture_output=True, timeout=PROGRAM_SECONDS, **self._options)
        assert result.returncode == 0 and result.stdout.endswith("passed\n"), result.stdout + result.stderr

    def start(self, *command):
        """Starts a worker that lasts until the test ends."""
        process = self._stack.enter_context(subprocess.Popen(command, **self._options))
        self._stack.callback(process.kill)


@pytest.fixture
def programs(server):
    with contextlib.ExitStack() as stack:
        yield Programs(server.port, stack)
