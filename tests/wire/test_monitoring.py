"""INFO, CLIENT, SLOWLOG, LATENCY and MONITOR."""

import re

from harness import Error, wait_until


def fields(text, separator=","):
    return dict(field.split("=", 1) for field in text.split(separator))


def test_info_counts_what_happened(server, client):
    client("CONFIG", "RESETSTAT")
    other = server.connect()
    other.pipeline([("SET", f"k{i}", "v", "EX", 1000) for i in range(100)])
    other.pipeline(
        [("GET", "k1"), ("GET", "none"), ("GET",), ("INCR", "k1"), ("MGET", "k1", "k2", "k3", "k4")]
    )
    info = client.info("all")
    assert (info["keyspace_hits"], info["keyspace_misses"], info["errorstat_ERR"]) == ("5", "1", "count=2")
    assert re.fullmatch(
        r"calls=2,usec=\d+,usec_per_call=[\d.]+,rejected_calls=1,failed_calls=0", info["cmdstat_get"]
    )
    assert fields(info["cmdstat_incr"])["failed_calls"] == fields(info["cmdstat_mget"])["calls"] == "1"
    assert list(fields(info["latency_percentiles_usec_set"])) == ["p50", "p99", "p99.9"]
    keyspace = fields(info["db0"])
    assert (keyspace["keys"], keyspace["expires"]) == ("100", "100") and 0 < int(
        keyspace["avg_ttl"]
    ) <= 1_000_000
    assert sum(int(fields(info[f"shard{i}"])["keys"]) for i in range(int(info["shards"]))) == 100
    assert 0 < int(info["used_memory"]) <= int(info["used_memory_peak"])
    assert "cmdstat_get" not in client.info()


def test_info_works_inside_scripts_and_transactions(client):
    assert b"connected_clients:" in client("EVAL", "return redis.call('info')", 0)
    assert b"blocked_clients:0" in client.pipeline([("MULTI",), ("INFO",), ("EXEC",)])[2][0]


def test_clients_on_every_thread_are_listed_and_killed(server, client):
    others = [server.connect() for _ in range(6)]
    for number, other in enumerate(others):
        assert other.pipeline([("CLIENT", "SETNAME", f"w={number}"), ("SELECT", number)]) == ["OK", "OK"]
    others[0].pipeline([("SUBSCRIBE", "a"), ("SUBSCRIBE", "b")])
    listed = {
        row["name"]: row
        for row in (fields(line, " ") for line in client("CLIENT", "LIST").decode().splitlines())
    }
    assert [listed[f"w={number}"]["db"] for number in range(6)] == list("012345")
    assert (listed["w=0"]["flags"], listed["w=0"]["sub"], listed["w=0"]["cmd"]) == ("P", "2", "subscribe")

    assert client("CLIENT", "KILL", "TYPE", "pubsub") == 1
    assert client("CLIENT", "KILL", listed["w=1"]["addr"]) == "OK"
    assert client("CLIENT", "KILL", "ID", listed["w=2"]["id"], "USER", "default") == 1
    assert all(other.hung_up() for other in others[:3]) and others[3]("PING") == "PONG"
    assert others[3]("CLIENT", "KILL", "ID", listed["w=3"]["id"], "SKIPME", "no") == 1
    assert others[3].hung_up()


def test_replies_can_be_skipped_and_turned_off(client):
    client.send_raw(
        b"CLIENT REPLY SKIP\r\nINCR n\r\nINCR n\r\nCLIENT REPLY OFF\r\nINCR n\r\nCLIENT REPLY ON\r\nGET n\r\n"
    )
    assert [client.read() for _ in range(3)] == [2, "OK", b"3"]


def test_the_slow_log_hides_passwords_and_trims_arguments(client):
    client("CONFIG", "SET", "slowlog-log-slower-than", 0, "slowlog-entry-max-argc", 4)
    client("SLOWLOG", "RESET")
    client("CLIENT", "SETNAME", "me")
    client("AUTH", "default", "secret")
    client("CONFIG", "SET", "masterauth", "secret")
    client("SADD", "s", "x" * 130, 1, 2)
    entries = client("SLOWLOG", "GET", 3)
    assert [entry[3] for entry in entries] == [
        [b"SADD", b"s", b"x" * 128 + b"... (2 more bytes)", b"... (2 more arguments)"],
        [b"CONFIG", b"SET", b"masterauth", b"(redacted)"],
        [b"AUTH", b"(redacted)", b"(redacted)"],
    ]
    assert (
        entries[0][0] == entries[1][0] + 1
        and entries[0][4].startswith(b"127.0.0.1:")
        and entries[0][5] == b"me"
    )


def test_a_slow_command_is_logged_and_is_a_latency_event(start_server):
    client = start_server("--enable-debug-command", "yes", "--latency-monitor-threshold", 10).connect()
    assert client("DEBUG", "SLEEP", 0.02) == "OK"
    entry = next(entry for entry in client("SLOWLOG", "GET") if entry[3][0] == b"DEBUG")
    assert entry[2] >= 19_900
    latest = {event[0]: event for event in client("LATENCY", "LATEST")}
    assert latest[b"command"][3] >= 19
    assert client("LATENCY", "HISTOGRAM", "debug")[1][:2] == [b"calls", 1]
    assert client("LATENCY", "GRAPH", "command").startswith(b"command - high ")
    assert client("LATENCY", "RESET", "command", "other") == 1
    assert client("LATENCY", "GRAPH", "command") == Error("ERR No samples available for event 'command'")


def test_a_monitor_sees_a_pipeline_whole_and_in_order(server, client):
    monitor = server.connect()
    assert monitor("MONITOR") == "OK"
    writes = [("SET", f"k{i}", "v") for i in range(20)]
    script = ("EVAL", "redis.call('get', KEYS[1])", 1, "k1")
    commands = [
        *writes,
        ("PING",),
        ("MGET", "k1", "k2", "k3", "k4"),
        ("MULTI",),
        ("DEL", "k1"),
        ("EXEC",),
        script,
    ]
    client.pipeline(
        [*commands, ("CONFIG", "GET", "port"), ("HELLO", 2, "AUTH", "default", "x"), ("ECHO", b'\n"\xff')]
    )

    shown = [
        *commands,
        ("get", "k1"),
        ("HELLO", 2, "AUTH", "(redacted)", "(redacted)"),
        ("ECHO", r"\n\"\xff"),
    ]
    for command in shown:
        origin, words = re.fullmatch(r"\d+\.\d{6} \[0 (\S+)\] (.*)", monitor.read()).groups()
        assert words == " ".join(f'"{word}"' for word in command)
        assert (origin == "lua") == (command[0] == "get")

    assert monitor("RESET") == "RESET"
    assert client("PING") == "PONG" and monitor.quiet()


def test_a_monitor_may_hang_up_at_any_time(server, client):
    monitor = server.connect()
    assert monitor("MONITOR") == "OK"
    monitor.close()
    assert client.pipeline([("INCR", "n")] * 200)[-1] == 200
    wait_until(lambda: b"flags=O" not in client("CLIENT", "LIST"))


def test_info_has_what_clients_choose_their_features_by(client):
    info = client.info("server")
    assert info["redis_mode"] == "standalone" and info["redis_version"].startswith("8.8.")


def test_a_pipeline_of_scripts_and_stores_shares_batches(client):
    commands = [("EVAL", "return redis.call('SADD', KEYS[1], 1)", 1, "a"), ("SUNIONSTORE", "b", "a")] * 100
    before = int(client.info("shards")["total_batches"])
    client.pipeline(commands)
    # Each shard's upkeep adds ten batches a second.
    assert int(client.info("shards")["total_batches"]) - before < len(commands) // 2
