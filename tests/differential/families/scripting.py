"""EVAL, SCRIPT and FUNCTION: conversions between Lua and replies, errors, and the libraries."""

import hashlib

from differential import Family, ignore_value
from harness.rdb import payload, string

family = Family()
script_command = {"in_script": False}

NUMBERS = "0 1 -1 -33 127 255 256 -129 65536 -40000 2^32 -2^33 2^53 1e15 0.1 -2.5 1/3 1e-7 1e100".split()
STRINGS = ["''", "'a b'", "'12'", "'q\"/\\\\'", "'\\1\\n\\127'", "'\\d\\x41'", "string.rep('x', 300)"]
JSON_PIECES = ["[", "]", "{", "}", ",", ":", " ", '"a"', '"\\n\\u00e9"', '"\\ud83d\\ude00"', '"\\ud83d"', '"']
JSON_PIECES += ["1", "-0.5e2", "0x1f", "-", "true", "null", "nul"]
FIELDS = "b B h H i3 I l f d c2 c0 s x > < ! !2 z".split()
POLICIES = ["FLUSH", "APPEND", "replace", "x"]
LIBRARY_OPCODE = b"\xf5"
FUNCTION_BODIES = ["return KEYS", "return #ARGV", "return redis.call('incr', KEYS[1])", "error('no')", "("]


def scalar(g):
    return g.choice(g.choice([NUMBERS, NUMBERS, STRINGS, ["true", "false"]]))


def value(g, depth=2):
    """A table has at most one string key, since the order of several is not defined."""
    if depth == 0 or g.chance(0.4):
        return scalar(g)
    if g.chance(0.6):
        return "{" + ", ".join(value(g, depth - 1) for _ in range(g.randrange(4))) + "}"
    field = g.choice(["ok", "err", "double", "big_number", "other"])
    inner = f"{{{field} = {value(g, depth - 1)}}}"
    return g.choice([inner, inner, f"{{map = {inner}}}", f"{{set = {inner}}}"])


def shebang(g):
    flags = g.choice(["", " flags=", " flags=no-writes", " flags=allow-oom,no-cluster", " flags=x", " y"])
    return f"#!lua{flags}\n" if g.chance(0.2) else ""


def run(g, source, *arguments):
    keys = g.keys("string", 2)
    count = len(keys) if g.chance(0.95) else g.choice([-1, 99, "x"])
    return [g.choice(["EVAL", "EVAL", "EVAL_RO"]), shebang(g) + source, count, *keys, *arguments]


@family.command(weight=4, **script_command)
def result(g):
    return run(g, f"redis.setresp({g.choice([2, 3])}) return {value(g)}")


@family.command(weight=4, **script_command)
def nested_command(g):
    words = g.choice(
        [
            f"'set', KEYS[1], {scalar(g)}",
            f"'incrbyfloat', KEYS[1], {scalar(g)}",
            f"'echo', {value(g, 1)}",
            "'mget', unpack(KEYS)",
            "'get', KEYS[2]",
            "'get'",
            "'lpop', KEYS[1], 2",
            "'multi'",
            "'nothing'",
        ]
    )
    use = g.choice(["return redis.call(%s)", "\nreturn {redis.pcall(%s)}", "return {pcall(redis.call, %s)}"])
    return run(g, f"redis.setresp({g.choice([2, 3])}) " + use % words)


@family.command(**script_command)
def failure(g):
    call = g.choice(["error", "redis.error_reply", "redis.status_reply", "redis.sha1hex", "redis.setresp"])
    argument = value(g, 1).replace("\\n", "")  # Redis lets a raised line break corrupt its reply.
    return run(g, g.choice(["", "\n", "return "]) + f"{call}({argument})")


@family.command(weight=3, **script_command)
def json(g):
    if g.chance(0.5):
        return run(g, f"local text = cjson.encode({value(g)}) return {{text, cjson.decode(text)}}")
    return run(g, "return cjson.encode(cjson.decode(ARGV[1]))", "".join(g.choices(JSON_PIECES, k=4)))


@family.command(weight=3, **script_command)
def message_pack(g):
    cut = g.choice([-1, -1, -2, 3])
    packed = f"cmsgpack.pack({value(g)}, {value(g)}):sub(1, {cut})"
    reader = g.choice(["unpack(bytes)", "unpack_one(bytes, 1)", "unpack_limit(bytes, 2)"])
    return run(g, f"local bytes = {packed} return {{bytes, cmsgpack.pack(0, cmsgpack.{reader})}}")


@family.command(weight=2, **script_command)
def struct(g):
    numbers = ", ".join(g.choices(["0", "2", "-3", "300", "70000.5"], k=4))
    source = f"local bytes = struct.pack(ARGV[1], {numbers}) return {{bytes, struct.unpack(ARGV[1], bytes)}}"
    return run(g, g.choice([source, source, "return struct.size(ARGV[1])"]), " ".join(g.choices(FIELDS, k=4)))


@family.command(**script_command)
def seeded_random(g):
    return run(g, f"math.randomseed({g.randrange(99)}) return {{math.random(1000), math.random(-5, 5)}}")


@family.command(weight=2, **script_command)
def cache(g):
    source = f"return {{{g.randrange(4)}, KEYS[1]}}"
    sha = hashlib.sha1(source.encode()).hexdigest()
    return g.choice(
        [
            ["EVAL", source, 1, g.key()],
            ["SCRIPT", "LOAD", source],
            [g.choice(["EVALSHA", "EVALSHA_RO"]), g.choice([sha, sha.upper(), sha[1:]]), 1, g.key()],
            ["SCRIPT", "EXISTS", sha, "x"],
            ["SCRIPT", "FLUSH", *g.maybe(g.choice(["SYNC", "ASYNC", "x"]))],
        ]
    )


@family.command(weight=4, **script_command)
def function(g):
    library, name = g.choice(["one", "two", "no-good"]), g.choice(["f", "F", "g"])
    flags = g.choice(["", "'no-writes'", "'allow-oom', 'ALLOW-STALE'", "'x'"])
    callback = f"function(KEYS, ARGV) {g.choice(FUNCTION_BODIES)} end"
    registration = f"{{function_name = '{name}', callback = {callback}, flags = {{{flags}}}}}"
    code = f"#!lua name={library}\nredis.register_function{registration}"
    return g.choice(
        [
            *[["FUNCTION", "LOAD", *g.maybe("REPLACE", chance=0.6), code]] * 3,
            *[[g.choice(["FCALL", "FCALL_RO"]), name, g.choice([1, 1, 1, 3, "x"]), g.key("string"), "a"]] * 3,
            ["FUNCTION", "LIST", "LIBRARYNAME", library, *g.maybe("WITHCODE")],
            ["FUNCTION", "DELETE", library],
            ["FUNCTION", "STATS"],
        ]
    )


@family.command(weight=0.5, **script_command)
def housekeeping(g):
    return g.choice(
        [
            [g.choice(["SCRIPT", "FUNCTION"]), "KILL"],
            ["FUNCTION", "FLUSH", *g.maybe(g.choice(["SYNC", "ASYNC", "x"]), chance=0.7)],
            ["FUNCTION", "DUMP"],
            ["FUNCTION", "RESTORE", libraries(g), *g.maybe(g.choice(POLICIES), chance=0.7)],
        ]
    )


def libraries(g):
    code = f"#!lua name={g.choice(['one', 'two'])}\nredis.register_function('f', function() return 1 end)"
    return "x" if g.chance(0.1) else payload(LIBRARY_OPCODE + string(code.encode()))


family.normalise("FUNCTION|DUMP", ignore_value)
