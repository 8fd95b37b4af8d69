"""Fetching pages and metrics over HTTP."""

import contextlib
import http.client

from .client import TIMEOUT_SECONDS


def fetch(port, path, method="GET", host="127.0.0.1"):
    """The status and the text."""
    with contextlib.closing(http.client.HTTPConnection(host, port, timeout=TIMEOUT_SECONDS)) as connection:
        connection.request(method, path)
        response = connection.getresponse()
        return response.status, response.read().decode()


def samples(text):
    """Prometheus's text format as a dict from name, with its labels, to value."""
    lines = (line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#"))
    return {name: float(value) for name, value in lines}
