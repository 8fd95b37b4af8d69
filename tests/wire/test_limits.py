"""The limits of docs/limits.md. Each request is answered at once, and takes little memory.

Limits that belong to one feature are tested with it; docs/guarantees.md says where.
"""

import contextlib
import re
import resource
import socket

import pytest
from harness import Error, encode, free_port, rdb
from harness.files import refused_start

MEGABYTE = 1 << 20
SPARE_BYTES = 1024 * MEGABYTE
PEAK_GROWTH_MAX = 400 * MEGABYTE  # Less than the largest string, and more than a sanitizer adds.
PROCESSOR_SECONDS_MAX = 30
HUGE = 2**62


def lua(source):
    return ("EVAL", source, 0)


REFUSED = [
    (("SETRANGE", "new", 2**29, "x"), "exceeds maximum allowed size"),
    (("SETRANGE", "new", 2**63 - 1, "xy"), "exceeds maximum allowed size"),
    (("SETBIT", "new", 2**32, 1), "out of range"),
    (("BITFIELD", "new", "SET", "u8", 2**32, 1), "out of range"),
    (("BITFIELD", "new", "SET", "i64", f"#{HUGE}", 1), "out of range"),
    (("INCRBYFLOAT", "new", "0." + "0" * 5118), "not a valid float"),
    (("SRANDMEMBER", "set", -(2**40)), "larger than proto-max-bulk-len"),
    (("HRANDFIELD", "hash", -(2**40), "WITHVALUES"), "larger than proto-max-bulk-len"),
    (("ZRANDMEMBER", "zset", -(2**40)), "larger than proto-max-bulk-len"),
    (("LCS", "text", "text"), "proto-max-bulk-len"),
    (("BF.RESERVE", "new", 1e-9, 2**30), "proto-max-bulk-len"),
    (("BF.RESERVE", "new", 0.5, 2**30 + 1), "capacity"),
    (("BF.RESERVE", "new", 0.5, 1, "EXPANSION", 32769), "expansion"),
    (("ZUNION", HUGE, "zset"), "syntax error"),
    (("HPEXPIREAT", "hash", 2**46, "FIELDS", 1, "a"), "invalid expire time"),
    (("XADD", "new", "0" * 127 + "1", "a", 1), "Invalid stream ID"),
    (("XCFGSET", "stream", "IDMP-MAXSIZE", 10_001), "10000"),
    (("XCFGSET", "stream", "IDMP-DURATION", 86_401), "86400"),
    (("RESTORE", "new", 0, rdb.payload(b"\x00" + rdb.length(2**31))), "Bad data format"),
    (("RESTORE", "new", 0, rdb.payload(b"\x02" + rdb.length(HUGE))), "Bad data format"),
    (("RESTORE", "new", 0, rdb.payload(b"\x00\xc3\x01" + rdb.length(2**30) + b"a")), "Bad data format"),
    (("SELECT", 16), "out of range"),
    (("ACL", "GENPASS", 4097), "4096"),
    (("HOTKEYS", "START", "METRICS", 1, "CPU", "COUNT", 65), "between 1 and 64"),
    (("HOTKEYS", "START", "METRICS", 1, "CPU", "DURATION", 1_000_001), "1000000"),
    (("CLIENT", "TRACKING", "ON", "BCAST", *rdb.pairs(("PREFIX", f"{n}:") for n in range(10_001))), "prefix"),
    (("CONFIG", "SET", "proto-max-bulk-len", "2001mb"), "must be between"),
    (("CONFIG", "SET", "save", "1 1 " * 33), "Invalid save parameters"),
    (("CONFIG", "SET", "latency-tracking-info-percentiles", "50 " * 33), "CONFIG SET failed"),
    (("FUNCTION", "LOAD", "#!lua name=slow\nwhile true do end"), "timeout"),
    (("EVAL", "return 1", HUGE), "greater than number of args"),
    (lua("return struct.pack('i33', 1)"), "larger than limit"),
    (lua("return struct.pack('c2000000000', 'a')"), "too short"),
    (lua("return cjson.decode(string.rep('[', 1001))"), "too many nested"),
    (lua("return cjson.encode({[1e9] = 1})"), "excessively sparse"),
    (lua("return cmsgpack.unpack(string.rep('\\145', 4001))"), "stack overflow"),
    (lua("return cmsgpack.unpack('\\221\\255\\255\\255\\255')"), "Missing bytes"),
    (lua("return string.rep('ab', 2^30)"), "not enough memory"),
    (lua("return string.format('%999999999d', 1)"), "invalid"),
    (lua("return string.find('', string.rep('()', 33))"), "too many captures"),
    (lua("return string.find('', string.rep('a*', 1000))"), "pattern too complex"),
    (lua("return string.byte(string.rep('a', 1e5), 1, -1)"), "too long"),
    (lua("return unpack({}, 1, 2^31 - 1)"), "too many results"),
    (lua("return table.concat({}, '', 1, 2^31 - 1)"), "invalid value"),
]
ANSWERED = [
    (("KEYS", "*a" * 500 + "b"), []),
    (("KEYS", "*a" * 1001), []),
    (("SRANDMEMBER", "set", HUGE), [b"a"]),
    (("HRANDFIELD", "hash", HUGE), [b"a"]),
    (("SPOP", "set", HUGE), [b"a"]),
    (("ZPOPMIN", "zset", HUGE), [b"a", b"1"]),
    (("SORT", "list", "ALPHA", "LIMIT", 0, HUGE), [b"a"]),
    (("LPOS", "list", "a", "COUNT", HUGE), [0]),
    (("LPOP", "list", HUGE), [b"a"]),
    (("HSCAN", "hash", 0, "COUNT", HUGE), [b"0", [b"a", b"1"]]),
    (("XRANGE", "stream", "-", "+", "COUNT", HUGE), [[b"1-1", [b"a", b"1"]]]),
    (("GEOSEARCH", "geo", "FROMLONLAT", 0, 0, "BYRADIUS", 1e300, "km", "COUNT", HUGE), [b"a"]),
    (("BITCOUNT", "text", -HUGE, HUGE, "BIT"), 60_000),
    (lua("return #string.rep('', 2^31 - 1)"), 0),
    (lua("local t = {} table.insert(t, -2^31, 1) table.remove(t, -2^31) return #t"), 0),
    (lua("return string.find(string.rep('a', 4e6), string.rep('a', 2e6) .. 'b', 1, true)"), None),
    (lua("local t = {} t[1] = t return cmsgpack.pack(t)"), b"\x91" * 16 + b"\xc0"),
]


def status_bytes(server, field):
    status = (server.proc / "status").read_text()
    return int(re.search(rf"{field}:\s*(\d+) kB", status)[1]) << 10


@pytest.fixture
def capped(start_server):
    """A server that is killed, or fails the test, if it takes much memory or time."""
    server = start_server("--appendonly", "no")
    data_bytes = status_bytes(server, "VmData") + SPARE_BYTES
    resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (data_bytes, data_bytes))
    resource.prlimit(server.process.pid, resource.RLIMIT_CPU, (PROCESSOR_SECONDS_MAX, PROCESSOR_SECONDS_MAX))
    peak = status_bytes(server, "VmHWM")
    yield server
    assert status_bytes(server, "VmHWM") - peak < PEAK_GROWTH_MAX


@pytest.fixture
def stocked(capped):
    client = capped.connect()
    client.pipeline(
        [
            ("SADD", "set", "a"),
            ("HSET", "hash", "a", 1),
            ("ZADD", "zset", 1, "a"),
            ("GEOADD", "geo", 1, 1, "a"),
            ("RPUSH", "list", "a"),
            ("XADD", "stream", "1-1", "a", 1),
            ("MSET", "text", "a" * 20_000, "a" * 2000, 1),
        ]
    )
    return client


def test_what_passes_a_limit_is_refused(stocked):
    replies = [(command[:3], complaint, stocked(*command)) for command, complaint in REFUSED]
    assert [each for each in replies if not (isinstance(each[2], Error) and each[1] in each[2].text)] == []
    assert stocked("EXISTS", "new") == 0


def test_a_huge_count_or_a_hard_pattern_costs_only_what_is_there(stocked):
    for command, expected in ANSWERED:
        assert stocked(*command) == expected, command


def test_a_script_is_refused_memory_past_its_limit(capped):
    client = capped.connect()
    assert (
        client("CONFIG", "SET", "script-max-memory", "5mb") == client("SET", "big", bytes(MEGABYTE)) == "OK"
    )
    for hoarder in [
        "local t = {} for i = 1, 1e12 do t[i] = i end",
        "local t = {} for i = 1, 1e12 do t = {t, string.rep('x', 999) .. i} end",
        "local s = 'x' while true do s = s .. s end",
        "return string.rep('x', 2e9)",
        "local t = {string.rep('x', 999)} for i = 1, 40 do t = {t, t} end return cjson.encode(t)",
        "local t = {string.rep('x', 1e5)} for i = 1, 14 do t = {t, t} end return cmsgpack.pack(t)",
        "local t = {} for i = 1, 5000 do t[i] = 'big' end return redis.call('MGET', unpack(t))",
        "local s = string.rep('x', 1e5) return s:gsub('.', s)",
        "local t = {} for i = 1, 1e12 do t[i] = redis.call('ECHO', string.rep('x', 9999) .. i) end",
    ]:
        assert "not enough memory" in client(*lua(hoarder)).text, hoarder
        assert client(*lua("return #string.rep('x', 1e6)")) == 1_000_000


def test_a_request_past_a_limit_closes_its_connection(capped):
    capped.connect()("CONFIG", "SET", "requirepass", "secret")
    for request, complaint in [
        (b"*11\r\n", "unauthenticated multibulk length"),
        (b"*2\r\n$4\r\nAUTH\r\n$16385\r\n", "unauthenticated bulk length"),
        (b"*2147483648\r\n", "invalid multibulk length"),
    ]:
        stranger = capped.connect()
        stranger.send_raw(request)
        assert stranger.read() == Error(f"ERR Protocol error: {complaint}")
        assert stranger.hung_up()


def test_a_queued_transaction_counts_as_input(capped):
    client = capped.connect()
    client.pipeline([("CONFIG", "SET", "client-query-buffer-limit", "1mb"), ("MULTI",)])
    with pytest.raises(ConnectionError):
        for _ in range(30):
            client("SET", "key", bytes(100_000))


def test_a_reply_inflated_by_repeated_names_is_refused(capped):
    client = capped.connect()
    client("CONFIG", "SET", "proto-max-bulk-len", "1mb")
    for command in [
        ("COMMAND", "INFO", *["xinfo"] * 5000),
        ("CLIENT", "LIST", "ID", *[client("CLIENT", "ID")] * 9000),
    ]:
        assert "proto-max-bulk-len" in client(*command).text


def test_diagnostics_keep_only_so_much(start_server):
    server = start_server("--enable-debug-command", "yes", "--acllog-max-len", 3, "--slowlog-max-len", 3)
    client = server.connect()
    client("CONFIG", "SET", "slowlog-log-slower-than", 0)
    client.pipeline([lua(f"return redis.error_reply('CODE{n} text')") for n in range(200)])
    client.pipeline([("AUTH", f"user{n}", "guess") for n in range(9)])
    assert len(client.info("errorstats")) == 128
    assert len(client("ACL", "LOG")) == client("SLOWLOG", "LEN") == 3
    client("DEBUG", "LOG", "x" * 5000)
    assert 1000 < max(map(len, server.log().splitlines())) < 1100


@pytest.mark.config("1-epoll")
@pytest.mark.parametrize(
    "flags, complaint",
    [
        (("--databases", 16385), "between 1 and 16384"),
        (("--bind", *[f"127.0.0.{n}" for n in range(1, 34)]), "127.0.0.33"),
        (("--dbfilename", "x" * 239), "dbfilename"),
        (("--appendfilename", "x" * 239), "appendfilename"),
    ],
    ids=["databases", "addresses", "dbfilename", "appendfilename"],
)
def test_a_setting_past_its_limit_stops_the_start(config, tmp_path, flags, complaint):
    assert complaint in refused_start(config, tmp_path, *flags)


@pytest.mark.config("1-epoll")
@pytest.mark.parametrize(
    "name, contents",
    [
        ("dump.rdb", b"REDIS0014\xfb" + rdb.length(HUGE) * 2 + b"\x00\x01k" + rdb.length(HUGE)),
        ("dump.rdb", b"REDIS0014\x02\x01k" + rdb.length(HUGE) + b"\x01a\xff"),
        ("appendonly.aof", b"*2147483648\r\n$3\r\nDEL\r\n"),
        ("appendonly.aof", b"*2\r\n$3\r\nDEL\r\n$2147483648\r\nk\r\n"),
    ],
    ids=range(4),
)
def test_a_huge_length_in_a_file_stops_the_start(config, tmp_path, name, contents):
    (tmp_path / name).write_bytes(contents)
    assert f"{name} at offset" in refused_start(config, tmp_path)


@pytest.mark.config("1-epoll")
@pytest.mark.parametrize(
    "answer", [b"+" + b"x" * 600, b"$%d\r\nREDIS0014\x00" % HUGE + rdb.length(HUGE)], ids=len
)
def test_a_primary_that_talks_too_big_is_left(capped, answer):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(20)
        client = capped.connect()
        client("REPLICAOF", *listener.getsockname())
        with listener.accept()[0] as link:
            link.settimeout(20)
            while b"PSYNC" not in (request := link.recv(4096)):
                link.sendall(b"+PONG\r\n" if request == encode("PING") else b"+OK\r\n")
            link.sendall(b"+FULLRESYNC %b 0\r\n%b" % (b"a" * 40, answer))
            if answer.startswith(b"$"):
                with contextlib.suppress(OSError):  # The replica may have hung up already.
                    link.shutdown(socket.SHUT_WR)
            with contextlib.suppress(ConnectionResetError):
                while link.recv(4096):
                    continue
    assert client.info("replication")["master_link_status"] == "down"


@pytest.mark.config("1-epoll")
def test_one_address_gets_only_so_many_http_connections(start_server):
    port = free_port()
    start_server("--http-port", port)
    with contextlib.ExitStack() as stack:
        last = [stack.enter_context(socket.create_connection(("127.0.0.1", port), 5)) for _ in range(17)][-1]
        assert last.recv(1) == b""
