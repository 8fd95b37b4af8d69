"""Sends the same commands to sherd and to Redis, and fails at the first difference."""

import collections
import shlex
from dataclasses import dataclass
from typing import Optional

import pytest

from harness import Error
from harness.client import to_bytes

from .normalise import near, unordered, unordered_pairs

HISTORY_LENGTH = 40
DATABASES = 16
CLOCK_TOLERANCE_MS = 20_000
EVENTS_END = b"__key_events_end__:"
READ_WHOLE_VALUE = {
    "string": (["GET"], None),
    "list": (["LRANGE", 0, -1], None),
    "hash": (["HGETALL"], unordered_pairs),
    "set": (["SMEMBERS"], unordered),
    "zset": (["ZRANGE", 0, -1, "WITHSCORES"], None),
    "stream": (["XRANGE", "-", "+"], None),
}


@dataclass
class Request:
    """`words` goes on the wire. If it is a script around one command, that command is `meaning`."""

    words: list
    meaning: Optional[list] = None


def show(words):
    return " ".join(shlex.quote(repr(to_bytes(word))[2:-1]) for word in words)


class Comparison:
    def __init__(self, sherd, redis, protocol, normalisers, how_to_repeat):
        self._servers = sherd, redis
        self._clients = [server.connect(protocol) for server in self._servers]
        self._listeners = []
        self._normalisers = normalisers
        self._how_to_repeat = how_to_repeat
        self._history = collections.deque(maxlen=HISTORY_LENGTH)
        self._queued = []

    def run(self, requests):
        """Sends the requests as one pipeline and compares each reply."""
        commands = [request.words for request in requests]
        for request, ours, theirs in zip(requests, *self._ask_both(commands)):
            self._history.append(request.words)
            command = request.meaning or request.words
            if theirs == "QUEUED":
                self._queued.append(command)
            elif self._is_exec_result(command, ours, theirs):
                for inner, our_item, their_item in zip(self._queued, ours, theirs):
                    self._compare_replies(inner, our_item, their_item)
                ours, theirs = len(ours), len(theirs)
            if theirs != "QUEUED" and to_bytes(command[0]).upper() in (b"EXEC", b"DISCARD", b"RESET"):
                self._queued = []
            self._compare_replies(command, ours, theirs)

    @staticmethod
    def _is_exec_result(command, *replies):
        return to_bytes(command[0]).upper() == b"EXEC" and all(type(reply) is list for reply in replies)

    def _ask_both(self, commands):
        try:
            return [client.pipeline(commands) for client in self._clients]
        except (OSError, AssertionError) as error:
            self._history.extend(commands)
            self._fail(f"no valid reply to one of the last {len(commands)} commands: {error!r}")

    def _compare_replies(self, command, ours, theirs, normaliser=None):
        names = [to_bytes(word).upper().decode("latin-1") for word in command[:2]]
        normaliser = normaliser or self._normalisers.get("|".join(names)) or self._normalisers.get(names[0])
        if normaliser and theirs != "QUEUED" and not any(isinstance(r, Error) for r in (ours, theirs)):
            ours, theirs = normaliser(command, ours), normaliser(command, theirs)
        self._expect_equal(show(command), ours, theirs)

    def _expect_equal(self, subject, ours, theirs):
        if ours != theirs:
            self._fail(f"{subject}\n  sherd: {ours!r:.3000}\n  redis: {theirs!r:.3000}")

    def _fail(self, message):
        recent = "\n".join(f"  {show(words):.400}" for words in self._history)
        pytest.fail(
            f"{message}\nRepeat with {self._how_to_repeat}\nRecent commands:\n{recent}", pytrace=False
        )

    def _check(self, command, normaliser=None):
        (ours,), (theirs,) = self._ask_both([command])
        self._compare_replies(command, ours, theirs, normaliser)
        return theirs

    def compare_data(self):
        """Compares every key of every database: type, encoding, deadline and contents."""
        for database in range(DATABASES):
            self._check(["SELECT", database])
            for key in self._check(["KEYS", "*"], unordered):
                self._check(["OBJECT", "ENCODING", key])
                self._check(["PEXPIRETIME", key], near(CLOCK_TOLERANCE_MS))
                (name, *arguments), normaliser = READ_WHOLE_VALUE[self._check(["TYPE", key])]
                self._check([name, key, *arguments], normaliser)

    def listen_for_events(self):
        self._listeners = [server.connect() for server in self._servers]
        for listener in self._listeners:
            assert listener("CONFIG", "SET", "notify-keyspace-events", "KEAmnoc") == "OK"
            assert listener("PSUBSCRIBE", "__key*__:*")[0] == b"psubscribe"

    def compare_events(self):
        """Compares the keyspace notifications since the last call, in order."""
        self._check(["PUBLISH", EVENTS_END, ""])
        ours, theirs = (self._read_events(listener) for listener in self._listeners)
        self._expect_equal("keyspace notifications", ours, theirs)

    @staticmethod
    def _read_events(listener):
        events = []
        while (message := listener.read())[2] != EVENTS_END:
            events.append(b" ".join(message[2:]))
        return events
