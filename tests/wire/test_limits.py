"""Small requests for huge things. Each is answered at once, and takes little memory; see docs/limits.md."""

import pytest
from harness import Error

HUGE = 2**62
REFUSED = [
    (("SETRANGE", "new", 2**29, "x"), "exceeds maximum allowed size"),
    (("SETBIT", "new", 2**32, 1), "out of range"),
    (("BITFIELD", "new", "SET", "u8", 2**32, 1), "out of range"),
    (("SRANDMEMBER", "set", -(2**40)), "larger than proto-max-bulk-len"),
    (("HRANDFIELD", "hash", -(2**40), "WITHVALUES"), "larger than proto-max-bulk-len"),
    (("ZRANDMEMBER", "zset", -(2**40)), "larger than proto-max-bulk-len"),
    (("LCS", "text", "text"), "proto-max-bulk-len"),
    (("BF.RESERVE", "new", 1e-9, 2**30), ""),
    (("ZUNION", HUGE, "zset"), "syntax error"),
    (("EVAL", "return 1", HUGE), "greater than number of args"),
    (("HPEXPIREAT", "hash", 2**46, "FIELDS", 1, "a"), "invalid expire time"),
    (("ACL", "GENPASS", 4097), "4096"),
    (("EVAL", "return struct.pack('i33', 1)", 0), "larger than limit"),
    (("EVAL", "return cjson.decode(string.rep('[', 1001))", 0), "too many nested"),
    (("EVAL", "return cmsgpack.unpack(string.rep('\\145', 4001))", 0), "stack overflow"),
    (("EVAL", "return cmsgpack.unpack('\\221\\255\\255\\255\\255')", 0), "Missing bytes"),
]
ANSWERED = [
    (("KEYS", "*a" * 500 + "b"), []),
    (("SRANDMEMBER", "set", HUGE), [b"a"]),
    (("SPOP", "set", HUGE), [b"a"]),
    (("ZPOPMIN", "zset", HUGE), [b"a", b"1"]),
    (("SORT", "list", "ALPHA", "LIMIT", 0, HUGE), [b"a"]),
    (("LPOP", "list", HUGE), [b"a"]),
    (("HSCAN", "hash", 0, "COUNT", HUGE), [b"0", [b"a", b"1"]]),
]


@pytest.fixture
def stocked(client):
    client.pipeline(
        [
            ("SADD", "set", "a"),
            ("HSET", "hash", "a", 1),
            ("ZADD", "zset", 1, "a"),
            ("RPUSH", "list", "a"),
            ("MSET", "text", "a" * 20_000, "a" * 2000, 1),
        ]
    )
    before = int(client.info("memory")["used_memory"])
    yield client
    assert int(client.info("memory")["used_memory"]) - before < 20 << 20


def test_what_passes_a_limit_is_refused(stocked):
    for command, complaint in REFUSED:
        reply = stocked(*command)
        assert isinstance(reply, Error) and complaint in reply.text, (command, reply)
    assert stocked("EXISTS", "new") == 0


def test_a_huge_count_or_a_hard_pattern_costs_only_what_is_there(stocked):
    for command, expected in ANSWERED:
        assert stocked(*command) == expected, command
