"""A small blocking RESP2 and RESP3 client that rejects malformed replies and returns errors as values."""

import re
import select
import socket

from .replies import FALSE, NULL_ARRAY, TRUE, BigNumber, Double, Error, Map, Push, Set, Verbatim

TIMEOUT_SECONDS = 20
CANONICAL_INTEGER = re.compile(rb"0|-?[1-9][0-9]*")
RESP2_TYPES = b"+-:$*"


class ProtocolError(AssertionError):
    pass


def to_bytes(argument):
    return argument if isinstance(argument, bytes) else str(argument).encode()


def encode(*arguments):
    """One command as it goes on the wire."""
    words = [to_bytes(argument) for argument in arguments]
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%b\r\n" % (len(word), word) for word in words)


def parse_integer(text):
    if not CANONICAL_INTEGER.fullmatch(text):
        raise ProtocolError(f"malformed integer {text!r}")
    return int(text)


class Client:
    def __init__(self, address, protocol=2, tls=None):
        """`address` is (host, port) or the path of a Unix socket. `tls` is an ssl.SSLContext."""
        if isinstance(address, tuple):
            self.socket = socket.create_connection(address, TIMEOUT_SECONDS)
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        else:
            self.socket = socket.socket(socket.AF_UNIX)
            self.socket.settimeout(TIMEOUT_SECONDS)
            self.socket.connect(str(address))
        if tls:
            self.socket = tls.wrap_socket(self.socket)
        self._input = bytearray()
        self._may_speak_resp3 = False
        if protocol == 3:
            greeting = self("HELLO", 3)
            assert isinstance(greeting, Map), greeting

    def __call__(self, *arguments):
        """Sends one command and returns the next reply."""
        self.send(*arguments)
        return self.read()

    def send(self, *arguments):
        self.send_raw(encode(*arguments))

    def send_raw(self, data):
        self._may_speak_resp3 = self._may_speak_resp3 or b"hello" in data.lower()
        self.socket.sendall(data)

    def pipeline(self, commands):
        """Writes all the commands at once, then reads one reply for each."""
        encoded = [encode(*command) for command in commands]
        self.send_raw(b"".join(encoded))
        return [self.read() for _ in encoded]

    def quiet(self, seconds=0.05):
        """Whether nothing arrives, not even a hang-up, for this long."""
        poller = select.poll()
        poller.register(self.socket, select.POLLIN)
        return not self._input and not poller.poll(seconds * 1000)

    def hung_up(self):
        """Waits for the next thing from the server, and tells whether it is the end of the connection."""
        try:
            if not self._input:
                self._receive()
        except ConnectionError:
            return True
        return False

    def info(self, *sections):
        """INFO as a dict of strings."""
        reply = self("INFO", *sections)
        assert isinstance(reply, (bytes, Verbatim)), reply
        text = (reply.data if isinstance(reply, Verbatim) else reply).decode()
        return dict(line.split(":", 1) for line in text.splitlines() if ":" in line)

    def close(self):
        self.socket.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def read(self):
        """The next reply or push. Raises ConnectionError on a hang-up."""
        line = self._read_line()
        kind, rest = line[:1], line[1:]
        if kind not in RESP2_TYPES and not self._may_speak_resp3:
            raise ProtocolError(f"{line!r} on a RESP2 connection")
        if kind == b"$":
            return None if rest == b"-1" else self._read_payload(rest)
        if kind == b":":
            return parse_integer(rest)
        if kind == b"+":
            return rest.decode(errors="backslashreplace")
        if kind == b"-":
            return Error(rest.decode(errors="backslashreplace"))
        if kind == b"*":
            return NULL_ARRAY if rest == b"-1" else self._read_items(rest)
        return self._read_resp3(kind, rest)

    def _read_resp3(self, kind, rest):
        if kind == b"_" and not rest:
            return None
        if kind == b"#" and rest in (b"t", b"f"):
            return TRUE if rest == b"t" else FALSE
        if kind == b",":
            return Double(rest.decode())
        if kind == b"(":
            return BigNumber(rest.decode())
        if kind == b"=":
            payload = self._read_payload(rest)
            return Verbatim(payload[4:], payload[:3].decode())
        if kind == b"~":
            return Set(self._read_items(rest))
        if kind == b">":
            return Push(self._read_items(rest))
        if kind == b"%":
            return Map((self.read(), self.read()) for _ in range(parse_integer(rest)))
        raise ProtocolError(f"unexpected line {kind + rest!r}")

    def _read_items(self, count):
        return [self.read() for _ in range(parse_integer(count))]

    def _read_payload(self, length):
        size = parse_integer(length)
        while len(self._input) < size + 2:
            self._receive()
        if self._input[size : size + 2] != b"\r\n":
            raise ProtocolError(f"no CRLF after a string of {size} bytes")
        return self._take(size)

    def _read_line(self):
        while (end := self._input.find(b"\r\n")) < 0:
            self._receive()
        return self._take(end)

    def _take(self, size):
        data = bytes(self._input[:size])
        del self._input[: size + 2]
        return data

    def _receive(self):
        data = self.socket.recv(1 << 16)
        if not data:
            raise ConnectionError("the server closed the connection")
        self._input += data
