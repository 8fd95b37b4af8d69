"""TLS: serving, client certificates, and reloading."""

import random
import shutil
import socket
import ssl
import subprocess
from types import SimpleNamespace

import pytest

from harness import wait_until
from harness.certificates import Authority
from harness.client import Client, encode
from harness.server import SHERD, free_port

one_config = pytest.mark.config("4-io_uring")


@pytest.fixture(scope="module")
def pki(tmp_path_factory):
    authority = Authority(tmp_path_factory.mktemp("trusted"))
    return SimpleNamespace(
        authority=authority,
        server=authority.issue("server"),
        alice=authority.issue("alice"),
        stranger=Authority(tmp_path_factory.mktemp("untrusted")).issue("alice"),
    )


@pytest.fixture
def start_tls(start_server, pki):
    def start(*flags):
        port = free_port()
        server = start_server("--tls-port", port, *pki.authority.server_flags(pki.server), *flags)
        server.tls_address = ("127.0.0.1", port)
        server.connect_tls = lambda identity=pki.alice: Client(
            server.tls_address, tls=pki.authority.client_context(identity)
        )
        return server

    return start


def name_of_server(client):
    return client.socket.getpeercert()["subject"][0][0][1]


def assert_turned_away(connect):
    # In TLS 1.3 a client learns of a refused certificate only when it reads.
    with pytest.raises((ssl.SSLError, ConnectionError)), connect() as client:
        client("PING")


def test_pipelines_large_values_and_pushes_pass_through(start_tls):
    server = start_tls()
    plain = server.connect()
    values = [random.Random(size).randbytes(size) for size in (0, 1, 5000, 16384, 16385, 3_000_000)]
    with server.connect_tls() as client:
        assert client.pipeline([("SET", len(value), value) for value in values]) == ["OK"] * len(values)
        assert client.pipeline([("GET", len(value)) for value in values] * 3) == values * 3
        assert client.pipeline([("INCR", "n")] * 3000) == list(range(1, 3001))
        assert plain("GET", 16385) == values[4]

        client("SUBSCRIBE", "news")
        assert plain("PUBLISH", "news", values[4]) == 1
        assert client.read() == [b"message", b"news", values[4]]
    wait_until(lambda: plain.info("clients")["connected_clients"] == "1")


def test_records_may_arrive_a_byte_at_a_time(start_tls, pki):
    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    session = pki.authority.client_context(pki.alice).wrap_bio(incoming, outgoing)

    def drive(step):
        while True:
            try:
                return step()
            except ssl.SSLWantReadError:
                for byte in outgoing.read():
                    raw.sendall(bytes([byte]))
                received = raw.recv(65536)
                assert received, "the server hung up without ending the session"
                incoming.write(received)

    with Client(start_tls().tls_address).socket as raw:
        drive(session.do_handshake)
        session.write(encode("QUIT"))
        assert drive(session.read) == b"+OK\r\n"
        assert drive(session.read) == b""


def test_a_broken_session_ends_only_its_own_connection(start_tls):
    server = start_tls()
    with server.connect_tls() as client, server.connect_tls() as spoilt, Client(server.tls_address) as plain:
        plain.send("PING")
        assert plain.socket.recv(5) != b"+PONG"

        assert spoilt("PING") == "PONG"
        socket.socket.sendall(spoilt.socket, b"\x17\x03\x03\x00\x20" + bytes(32))
        with pytest.raises(ssl.SSLError, match="BAD_RECORD_MAC"):
            spoilt.read()
        wait_until(lambda: client.info("clients")["connected_clients"] == "1")


def test_output_limits_count_what_waits_to_be_encrypted(start_tls):
    server = start_tls("--client-output-buffer-limit", "pubsub 8mb 0 0")
    plain = server.connect()
    with server.connect_tls() as deaf:
        deaf("SUBSCRIBE", "news")
        wait_until(lambda: plain("PUBLISH", "news", bytes(2_000_000)) == 0)
    assert plain.info("stats")["client_output_buffer_limit_disconnections"] == "1"


@one_config
def test_client_certificates_are_required_optional_or_ignored(start_tls, pki):
    server = start_tls()
    for mode, admitted in [("yes", [pki.alice]), ("optional", [pki.alice, None]), ("no", None)]:
        assert server.connect()("CONFIG", "SET", "tls-auth-clients", mode) == "OK"
        for identity in (pki.alice, None, pki.stranger):
            if admitted is None or identity in admitted:
                with server.connect_tls(identity) as client:
                    assert client("PING") == "PONG"
            else:
                assert_turned_away(lambda: server.connect_tls(identity))


@one_config
def test_a_certificate_can_name_the_user(start_tls, pki):
    server = start_tls("--tls-auth-clients-user", "CN", "--requirepass", "secret")
    admin = server.connect()
    admin("AUTH", "secret")

    def who(identity):
        with server.connect_tls(identity) as client:
            reply = client("ACL", "WHOAMI")
            return getattr(reply, "code", reply)

    assert who(pki.alice) == "NOAUTH"
    admin("ACL", "SETUSER", "alice", "off", "+@all")
    assert who(pki.alice) == "NOAUTH"
    assert admin.info("stats")["acl_access_denied_tls_cert"] == "2"
    admin("ACL", "SETUSER", "alice", "on")
    assert who(pki.alice) == b"alice"
    admin("CONFIG", "SET", "tls-auth-clients", "no")
    assert who(pki.stranger) == "NOAUTH"


@one_config
def test_config_set_reloads_and_a_bad_file_changes_nothing(start_tls, pki, tmp_path):
    certificate, key = (shutil.copy(path, tmp_path) for path in pki.server)
    server = start_tls("--tls-cert-file", certificate, "--tls-key-file", key)
    with server.connect_tls() as old:
        for name, value in [
            ("tls-cert-file", tmp_path / "missing"),
            ("tls-key-file", pki.alice.key),
            ("tls-ca-cert-file", ""),
            ("tls-protocols", "TLSv9"),
            ("tls-ciphers", "NONE-SUCH"),
        ]:
            before = old("CONFIG", "GET", name)
            assert "Unable to update TLS configuration" in old("CONFIG", "SET", name, value).text
            assert old("CONFIG", "GET", name) == before

        for source, target in zip(pki.authority.issue("renewed", password="sesame"), (certificate, key)):
            shutil.copy(source, target)
        assert old("CONFIG", "SET", "tls-cert-file", certificate).code == "ERR"
        with server.connect_tls() as client:
            assert name_of_server(client) == "server"
        assert old("CONFIG", "SET", "tls-key-file-pass", "sesame", "tls-protocols", "TLSv1.2") == "OK"
        with server.connect_tls() as client:
            assert (name_of_server(client), client.socket.version()) == ("renewed", "TLSv1.2")
            assert client("PING") == old("PING") == "PONG"
    assert "sesame" not in server.log()


@one_config
@pytest.mark.parametrize("caching", ["yes", "no"])
def test_sessions_are_resumed_if_caching_is_on(start_tls, pki, caching):
    server = start_tls("--tls-session-caching", caching)
    context = pki.authority.client_context(pki.alice)
    with Client(server.tls_address, tls=context) as first:
        first("PING")
        raw = socket.create_connection(server.tls_address)
        with context.wrap_socket(raw, session=first.socket.session) as second:
            assert second.session_reused == (caching == "yes")


def test_the_server_does_not_start_without_its_certificate(tmp_path):
    command = [SHERD, "--port", "0", "--bind", "127.0.0.1", "--tls-port", str(free_port())]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=20)
    assert result.returncode == 1 and "tls-cert-file must be set" in result.stdout


@one_config
def test_tls_can_take_over_the_port_of_a_running_server(start_server, pki):
    server = start_server()
    admin = server.connect()
    assert "Unable to update TLS configuration" in admin("CONFIG", "SET", "tls-port", free_port()).text
    assert admin("CONFIG", "SET", "port", 0, "tls-port", server.port).code == "ERR"
    assert server.connect()("PING") == "PONG"

    files = [str(word).removeprefix("--") for word in pki.authority.server_flags(pki.server)]
    assert admin("CONFIG", "SET", "port", 0, "tls-port", server.port, *files) == "OK"
    with Client(server.address, tls=pki.authority.client_context(pki.alice)) as client:
        assert client("CONFIG", "SET", "tls-port", 0, "port", server.port) == "OK"
    assert server.connect()("PING") == "PONG"
