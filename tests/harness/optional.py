"""Tests that need a program which may not be installed."""

import os

import pytest


def missing(message):
    """Skips the test, or fails it where SHERD_REQUIRE_ALL says that everything should be there."""
    if os.environ.get("SHERD_REQUIRE_ALL"):
        pytest.fail(message, pytrace=False)
    pytest.skip(message)
