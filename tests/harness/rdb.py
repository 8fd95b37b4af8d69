"""For tests of the RDB format: data of every shape, a way to compare it, and bytes built by hand."""

import random

from .replies import Error

FAR_MS = 4_000_000_000_000
INTEGERS = [
    sign * 2**bits + step for bits in (0, 7, 12, 15, 23, 31, 62) for sign in (1, -1) for step in (-1, 0)
]
# Around each width of a listpack item's head and trailer.
LENGTHS = [0, 20, 63, 64, 125, 126, 4095, 4096, 16377, 16378, 16379]
LIBRARY = "#!lua name=kept\nredis.register_function('answer', function() return 42 end)"


def pairs(items):
    return [word for pair in items for word in pair]


def basic_commands():
    noise = random.Random(1).randbytes
    odd = [*dict.fromkeys(INTEGERS), "007", "-0", "1.5", b"\x00\xff", ""]
    texts = ["x" * length for length in LENGTHS]
    many = [f"member:{i}" for i in range(700)]
    yield from (["SET", f"string:{i}", value] for i, value in enumerate([*odd, *texts, noise(40_000)]))
    yield from (["SET", key, "v", "PXAT", FAR_MS] for key in ["", 12345, "k" * 300, "{tag}a", "{tag}b"])
    yield ["PFADD", "hyperloglog", *many]
    for name, members in [("odd", odd), ("few", many[:5]), ("many", many), ("long", texts)]:
        yield ["RPUSH", f"list:{name}", *members]
        yield ["SADD", f"set:{name}", *members]
        yield ["HSET", f"hash:{name}", *pairs(zip(members, reversed(members)))]
        yield ["ZADD", f"zset:{name}", *pairs((i % 7 / 3, member) for i, member in enumerate(members))]
    yield from (["SADD", f"set:{bits}-bit", -(2 ** (bits - 1)), 0, 5] for bits in (16, 32, 64))
    yield ["SADD", "set:integers", *range(600)]
    yield ["ZADD", "zset:edges", "inf", "a", "-inf", "b", 1e300, "c", 5e-324, "d", 2**53, "e"]
    yield ["PEXPIREAT", "hash:many", FAR_MS + 1]

    for i, value in enumerate([*odd, *texts, *many[:250]], 1):
        yield ["XADD", "stream", f"{i // 3}-{1000 - i // 3 + i % 3}", "name" if i % 5 else i, value]
    yield ["XDEL", "stream", "3-997", "50-950"]
    yield ["XTRIM", "stream", "MINID", 2]
    yield from (["XGROUP", "CREATE", "stream", group, 0] for group in ["busy", "idle"])
    yield from (["XREADGROUP", "GROUP", "busy", name, "COUNT", 9, "STREAMS", "stream", ">"] for name in "ba")
    yield ["XGROUP", "CREATECONSUMER", "stream", "busy", "silent"]
    yield ["XACK", "stream", "busy", "2-999"]
    yield ["XDEL", "stream", "4-996"]
    yield ["XGROUP", "CREATE", "stream:empty", "group", "$", "MKSTREAM"]


def knows(client, command):
    return client("COMMAND", "INFO", command) != [None]


def fill(client):
    """Makes keys of every type and encoding that the server has, in the selected database."""
    commands = list(basic_commands())
    if knows(client, "HPEXPIREAT"):
        for key in ["hash:few", "hash:many"]:
            commands += [["HPEXPIREAT", key, FAR_MS - i, "FIELDS", 1, f"member:{i}"] for i in (1, 3)]
    if knows(client, "XNACK"):
        commands += [
            ["XNACK", "stream", "busy", "FAIL", "IDS", 2, "5-995", "2-998"],
            ["XNACK", "stream", "busy", "FATAL", "IDS", 1, "3-998"],
            ["XADD", "stream:once", "1-1", "a", "b"],
            ["XCFGSET", "stream:once", "IDMP-DURATION", 9000, "IDMP-MAXSIZE", 7],
            *(["XADD", "stream:once", "IDMP", f"p{i % 2}", i % 4, "*", "a", "b"] for i in range(6)),
        ]
    errors = [reply for reply in client.pipeline(commands) if isinstance(reply, Error)]
    assert not errors


def as_dict(reply):
    return dict(zip(reply[::2], reply[1::2]))


def stream_contents(client, key):
    info = as_dict(client("XINFO", "STREAM", key, "FULL", "COUNT", 0))
    del info[b"radix-tree-nodes"]
    info[b"groups"] = [as_dict(group) for group in info[b"groups"]]
    for group in info[b"groups"]:
        group[b"consumers"] = [as_dict(consumer) for consumer in group[b"consumers"]]
    return info


def hash_contents(client, key):
    fields = as_dict(client("HGETALL", key))
    deadlines = client("HPEXPIRETIME", key, "FIELDS", len(fields), *fields)
    if isinstance(deadlines, Error):
        deadlines = [-1] * len(fields)
    return sorted(zip(fields.items(), deadlines))


def value_of(client, key):
    kind = client("TYPE", key)
    read = {
        "string": lambda: client("GET", key),
        "list": lambda: client("LRANGE", key, 0, -1),
        "set": lambda: sorted(client("SMEMBERS", key)),
        "zset": lambda: [
            (m, float(s)) for m, s in as_dict(client("ZRANGE", key, 0, -1, "WITHSCORES")).items()
        ],
        "hash": lambda: hash_contents(client, key),
        "stream": lambda: stream_contents(client, key),
    }[kind]
    return {"type": kind, "deadline": client("PEXPIRETIME", key), "value": read()}


def contents(client):
    """All that the selected database holds."""
    return {key: value_of(client, key) for key in client("KEYS", "*")}


def assert_same_contents(loaded, original):
    """The server that loaded them may report more about a stream than an older one that wrote them."""

    def narrowed(item, model):
        if isinstance(item, dict) and isinstance(model, dict):
            return {name: narrowed(item.get(name), model[name]) for name in model}
        if isinstance(item, list) and isinstance(model, list) and len(item) == len(model):
            return [narrowed(*pair) for pair in zip(item, model)]
        return item

    assert loaded.keys() == original.keys()
    for key, value in original.items():
        assert narrowed(loaded[key], value) == value, key


def length(number):
    return bytes([number]) if number < 64 else b"\x81" + number.to_bytes(8, "big")


def string(data):
    return length(len(data)) + data


def listpack(*items):
    """Of short strings, and integers from 0 to 127."""
    encoded = [bytes([item]) if isinstance(item, int) else bytes([0x80 | len(item)]) + item for item in items]
    body = b"".join(item + bytes([len(item)]) for item in encoded) + b"\xff"
    return string((6 + len(body)).to_bytes(4, "little") + len(items).to_bytes(2, "little") + body)


def ziplist(*encoded):
    """Of items that are encoded already."""
    sizes_before = [0, *(len(item) + 1 for item in encoded)]
    body = b"".join(bytes([size]) + item for size, item in zip(sizes_before, encoded))
    header = [(11 + len(body), 4), (10 + len(body) - sizes_before[-1], 4), (len(encoded), 2)]
    return string(b"".join(number.to_bytes(size, "little") for number, size in header) + body + b"\xff")


def payload(value, version=14):
    """For RESTORE. A checksum of zero is not checked."""
    return value + version.to_bytes(2, "little") + bytes(8)
