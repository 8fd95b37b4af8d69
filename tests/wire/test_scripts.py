"""Scripts and functions: atomicity, the cache, the sandbox, and runaways."""

import hashlib
import random

import pytest
from harness import Error, run_together, wait_until

NO_SCRIPT = Error("NOSCRIPT No matching script. Please use EVAL.")
KEYS = [f"key:{n}" for n in range(16)]


def sha(script):
    return hashlib.sha1(script.encode()).hexdigest()


def library(name, body, function="run"):
    return f"#!lua name={name}\nredis.register_function('{function}', function(KEYS, ARGV) {body} end)"


def start_slow(server, client, *command):
    """Returns the connection that waits for the command, once others are told that it is busy."""
    client("CONFIG", "SET", "busy-reply-threshold", 5)
    runner = server.connect()
    runner.send(*command)
    wait_until(lambda: getattr(client("PING"), "code", None) == "BUSY")
    return runner


@pytest.mark.engine
@pytest.mark.parametrize("source, target", [("KEYS[1]", "KEYS[2]"), ("ARGV[1]", "ARGV[2]")])
def test_nobody_sees_half_of_a_script(server, source, target):
    move = f"redis.call('decr', {source}) return redis.call('incr', {target})"
    declared = 2 if source == "KEYS[1]" else 0

    def transfer(step):
        moves = [("EVAL", move, declared, KEYS[n % 16], KEYS[n * step % 16]) for n in range(40)]
        client = server.connect()
        for _ in range(5):
            assert all(isinstance(reply, int) for reply in client.pipeline(moves))

    def audit():
        client = server.connect()
        for _ in range(60):
            assert sum(int(value or 0) for value in client("MGET", *KEYS)) == 0

    run_together(lambda: transfer(3), lambda: transfer(7), audit)


def test_a_script_builds_key_names_and_walks_the_keyspace(client):
    spread = "for n = 1, 20 do redis.call('set', ARGV[1] .. n, n) end"
    assert client("EVAL", spread, 1, "declared", "made:") is None
    assert client("EVAL", "return redis.call('del', unpack(redis.call('keys', 'made:*')))", 0) == 20


@pytest.mark.config("4-io_uring")
def test_only_a_proved_script_runs_without_every_shard(client):
    def joint_runs(script):
        client("SCRIPT", "LOAD", script)
        client("CONFIG", "RESETSTAT")
        client.pipeline([("EVALSHA", sha(script), 1, key) for key in KEYS])
        return int(client.info("all")["cross_shard_commands"])

    assert joint_runs("return redis.call('get', KEYS[1] .. '')") == joint_runs(
        "return redis.call('get', KEYS[1])"
    ) + len(KEYS)


def test_a_script_wakes_a_waiter_only_when_it_has_ended(server, client):
    waiter = server.connect()
    waiter.send("BLPOP", "jobs", 0)
    server.wait_for_blocked(1)
    push = "redis.call('lpush', 'jobs', 'a') return redis.call('lpush', 'jobs', 'b')"
    assert client("EVAL", push, 0) == 2
    assert waiter.read() == [b"jobs", b"b"]


def test_a_pipeline_sees_the_cache_change_in_order(client):
    script = "return redis.call('exists', KEYS[1])"
    by_sha = [("EVALSHA", sha(script), 1, key) for key in KEYS]
    round_trip = [("EVAL", script, 1, "first"), *by_sha, ("SCRIPT", "FLUSH"), *by_sha]
    assert client.pipeline(round_trip * 3) == ([0] * 17 + ["OK"] + [NO_SCRIPT] * 16) * 3


def test_flushes_by_another_client_never_fail_an_eval(server):
    def count():
        increments = [("EVAL", "return redis.call('incr', KEYS[1])", 1, key) for key in KEYS]
        client = server.connect()
        for expected in range(1, 31):
            assert client.pipeline(increments) == [expected] * len(KEYS)

    run_together(count, lambda: server.connect().pipeline([("SCRIPT", "FLUSH")] * 30))


def test_the_least_recently_used_eval_is_evicted_but_never_a_loaded_script(client):
    client("SCRIPT", "LOAD", "return 'pinned'")
    client.pipeline([("EVAL", f"return {n}", 0) for n in [*range(500), 0, 500]])
    names = [sha(f"return {n}") for n in ("'pinned'", 0, 1, 2)]
    assert client("SCRIPT", "EXISTS", *names) == [1, 1, 0, 1]
    assert int(client.info("stats")["evicted_scripts"]) == 1


@pytest.mark.parametrize(
    "attempt",
    [
        "leak = 1",
        "rawset(_G, 'leak', 1)",
        "rawget(_G, 'string').leak = 1",
        "setmetatable(redis, nil)",
        "table.insert(math, 1)",
        "table.insert(_G, 5, 1)",
        "select(2, pairs(table)).leak = 1",
        "select(2, next(getmetatable(''))).leak = 1",
        "getmetatable(_G).__index = nil",
        "loadstring('leak = 1')()",
        "coroutine.wrap(function() leak = 1 end)()",
    ],
)
def test_shared_tables_cannot_be_changed(client, attempt):
    assert "Attempt to modify a readonly table" in client("EVAL", attempt, 0).text


def test_nothing_outside_the_sandbox_can_be_reached(client):
    for name in "io debug jit ffi package require dofile loadfile getfenv setfenv newproxy print".split():
        assert f"nonexistent global variable '{name}'" in client("EVAL", f"return {name}", 0).text
    assert client("EVAL", "return {next(os), next(os, 'clock') == nil}", 0) == [b"clock", 1]
    assert client("EVAL", "return loadstring(string.dump(function() end)) == nil", 0) == 1
    for source in ["return 1LL", "return 0x1ull", "return 2i"]:
        assert "malformed number" in client("EVAL", source, 0).text
        assert b"malformed number" in client("EVAL", "return select(2, loadstring(ARGV[1]))", 0, source)


def test_a_script_leaves_nothing_for_the_next(client):
    look = "return {ARGV[2] or 'none', KEYS[2] or 'none', cjson.encode(1 / 3), math.random(2 ^ 30)}"
    spoil = "ARGV[2] = 1 KEYS[2] = 1 cjson.encode_number_precision(2) math.randomseed(1)"
    seen = client.pipeline([("EVAL", script, 1, "key", "a") for script in [look, spoil] * 3])[::2]
    assert all(reply[:3] == [b"none", b"none", b"0.33333333333333"] for reply in seen)
    assert len({reply[3] for reply in seen}) == 3


def test_cjson_reads_and_writes_numbers_as_the_c_library_does(client):
    chance = random.Random(1)
    texts = ["0", "-0", "-7", "1.", "0.0001", "0.00009", "99999999999999", "100000000000000", "1e3", "1.5E-7"]
    texts += [
        f"{chance.uniform(-1, 1) * 10 ** chance.randint(-5, 15):.{chance.randint(1, 17)}f}"
        for _ in range(3000)
    ]
    reply = client("EVAL", "return cjson.encode(cjson.decode(ARGV[1]))", 0, f"[{','.join(texts)}]")
    assert reply.decode()[1:-1].split(",") == [f"{float(text):.14g}" for text in texts]


def test_table_insert_appends_and_shifts(client):
    script = """local t = setmetatable({}, {__newindex = error})
        table.insert(t, 'b') table.insert(t, 1, 'a') table.insert(t, 3, 'd') table.insert(t, 3, 'c')
        table.insert(t, 9, 'far') return {t[9], unpack(t, 1, 5)}"""
    assert client("EVAL", script, 0) == [b"far", b"a", b"b", b"c", b"d"]
    assert "wrong number of arguments to 'insert'" in client("EVAL", "table.insert({})", 0).text
    assert (
        "bad argument #1 to 'insert' (table expected, got nil)"
        in client("EVAL", "table.insert(nil, 1)", 0).text
    )


def test_equal_tables_encode_alike_on_every_shard(client):
    encode = "local t = cjson.decode(ARGV[1]) return cjson.encode(t) .. cmsgpack.pack(t)"
    json = "{" + ",".join(f'"field{n}":{{"a":1,"b":2,"c":3}}' for n in range(20)) + "}"
    assert len(set(client.pipeline([("EVAL", encode, 1, key, json) for key in KEYS]))) == 1


@pytest.mark.parametrize(
    "script, error",
    [
        ("local t = {} t[1] = t t[2] = t return t", "reached lua stack limit"),
        ("local t = {} t.map = {[t] = t} return t", "reached lua stack limit"),
        ("local function f() return 1 + f() end return f()", "stack overflow"),
        ("local function f() while true do pcall(string.gsub, 'a', 'a', f) end end f()", "stack overflow"),
        ("local function f() string.gsub('a', 'a', f) end f()", "stack overflow"),
        ("local function f() coroutine.wrap(f)() end f()", "stack overflow"),
        ("cjson.decode_max_depth(1e9) cjson.decode(string.rep('[', 1e6))", "too many nested"),
        ("cjson.encode_max_depth(1e9) local t = {} t.t = t cjson.encode(t)", "excessive nesting"),
        ("cmsgpack.unpack(string.rep('\\145', 1e6))", "stack overflow"),
        ("cmsgpack.unpack('\\221\\255\\255\\255\\255')", "Missing bytes"),
        ("return " + "(" * 9000, "too many syntax levels"),
    ],
    ids=lambda text: text[:40],
)
def test_endless_nesting_is_an_error(client, script, error):
    assert error in client("EVAL", script, 0).text
    assert client("EVAL", "return 1", 0) == 1


def test_a_reply_that_repeats_its_tables_is_bounded(client):
    client("CONFIG", "SET", "proto-max-bulk-len", "1mb")
    doubling = "local t = {string.rep('x', 999)} for i = 1, 60 do t = {t, t} end return t"
    assert "proto-max-bulk-len" in client("EVAL", doubling, 0).text


@pytest.mark.parametrize(
    "runaway",
    [
        "while true do end",
        "while true do pcall(function() while true do redis.call('get', KEYS[1]) end end) end",
        "local function spin() while true do end end return xpcall(spin, spin)",
        "while true do coroutine.resume(coroutine.create(function() while true do end end)) end",
        "return tostring(setmetatable({}, {__tostring = tostring}))",
        "return string.find(string.rep('a', 99), string.rep('a*', 40) .. 'b')",
        "return string.gsub(string.rep('(', 1e6), '%b()', '')",
    ],
)
def test_a_runaway_script_can_be_killed(server, client, runaway):
    client("SCRIPT", "LOAD", runaway)
    runner = start_slow(server, client, "EVALSHA", sha(runaway), 1, "key")
    assert client("FUNCTION", "KILL").code == "BUSY"
    assert client("SCRIPT", "KILL") == "OK"
    assert runner.read().text.startswith("ERR Script killed by user")
    assert runner("EVAL", "for i = 1, 3000 do end return 1", 1, "key") == 1
    assert runner("SCRIPT", "KILL").code == "NOTBUSY"


def test_a_runaway_function_is_described_and_killed(server, client):
    client("FUNCTION", "LOAD", library("slow", "while true do end"))
    runner = start_slow(server, client, "FCALL", "run", 0, "a")
    assert client("FUNCTION", "STATS")[1][:4] == [b"name", b"run", b"command", [b"FCALL", b"run", b"0", b"a"]]
    assert client("FUNCTION", "KILL") == "OK"
    assert "killed by user" in runner.read().text


def test_a_script_that_has_written_yields_only_to_a_shutdown(start_server):
    server = start_server()
    client = server.connect()
    start_slow(server, client, "EVAL", "redis.call('set', 'key', 1) while true do end", 0)
    assert client("SCRIPT", "KILL").code == "UNKILLABLE"
    client.send("SHUTDOWN", "NOSAVE")
    assert client.hung_up()


def test_a_library_has_one_set_of_variables_whatever_the_keys(client):
    code = (
        "#!lua name=counter\nlocal n = 0 redis.register_function('count', function() n = n + 1 return n end)"
    )
    client("FUNCTION", "LOAD", code)
    assert client.pipeline([("FCALL", "count", 1, key) for key in KEYS]) == list(range(1, 17))


def test_libraries_move_to_and_from_redis(client, redis):
    peer = redis.connect()
    client("FUNCTION", "LOAD", library("ours", "return 1 " + " " * 200, "one"))
    assert peer("FUNCTION", "RESTORE", client("FUNCTION", "DUMP"), "FLUSH") == "OK"
    peer("FUNCTION", "LOAD", library("theirs", "return 2 " + " " * 200, "two"))
    assert client("FUNCTION", "RESTORE", peer("FUNCTION", "DUMP"), "REPLACE") == "OK"
    assert [end("FCALL", name, 0) for end in (client, peer) for name in ("one", "two")] == [1, 2, 1, 2]


def test_a_pause_of_writes_lets_read_only_scripts_through(server, client):
    writer = server.connect()
    client("CLIENT", "PAUSE", 60_000, "WRITE")
    writer.send("EVAL", "return 'late'", 0)
    assert client("EVAL", "#!lua flags=no-writes\nreturn 1", 0) == 1
    assert client("EVAL_RO", "return 2", 0) == 2
    assert writer.quiet()
    client("CLIENT", "UNPAUSE")
    assert writer.read() == b"late"


def test_a_pause_of_writes_holds_a_transaction_that_has_queued_a_script(server, client):
    writer = server.connect()
    assert writer.pipeline([("MULTI",), ("EVAL", "return redis.call('incr', 'n')", 0)]) == ["OK", "QUEUED"]
    assert client("CLIENT", "PAUSE", 60_000, "WRITE") == "OK"
    try:
        writer.send("EXEC")
        server.wait_for_blocked(1)
        assert client("GET", "n") is None
    finally:
        client("CLIENT", "UNPAUSE")
    assert writer.read() == [1]


def test_a_script_has_only_its_users_permissions(start_server):
    client = start_server().connect()
    client("ACL", "SETUSER", "reader", "on", ">secret", "+eval", "+get", "~open:*")
    client("AUTH", "reader", "secret")
    check = "return {redis.acl_check_cmd('get', 'open:1'), redis.acl_check_cmd('get', 'closed')}"
    assert client("EVAL", check, 0) == [1, None]
    assert client("EVAL", "return redis.pcall('get', 'closed')", 0) == Error(
        "ERR ACL failure in script: No permissions to access a key"
    )
