"""Transactions as other connections and the clock affect them. The differential test covers the rest."""

import time

import pytest

from harness import NULL_ARRAY, Error, wait_until

pytestmark = pytest.mark.engine

KEYS = [f"key:{i}" for i in range(16)]
EXECABORT = Error("EXECABORT Transaction discarded because of previous errors.")


def transact(client, *commands):
    *queued, result = client.pipeline([("MULTI",), *commands, ("EXEC",)])
    assert queued == ["OK"] + ["QUEUED"] * len(commands)
    return result


def test_queued_commands_are_invisible_until_exec(server, client):
    other = server.connect()
    assert client("MULTI") == "OK"
    assert [client("SET", key, 1) for key in KEYS] == ["QUEUED"] * 16
    assert other("EXISTS", *KEYS) == 0
    assert client("EXEC") == ["OK"] * 16
    assert other("EXISTS", *KEYS) == 16


def test_a_failing_command_does_not_stop_the_others(client):
    assert transact(client, ("SET", "a", "text"), ("INCR", "a"), ("SET", "b", 1)) == [
        "OK",
        Error("ERR value is not an integer or out of range"),
        "OK",
    ]


def test_a_command_refused_while_queueing_discards_everything(client):
    assert client.pipeline([("MULTI",), ("SET", "a", 1), ("GET",), ("EXEC",)])[-1] == EXECABORT
    assert client("EXISTS", "a") == 0


def test_select_inside_a_transaction_lasts(server, client):
    assert transact(client, ("SET", "a", 0), ("SELECT", 5), ("SET", "a", 5)) == ["OK"] * 3
    assert client("GET", "a") == b"5"
    assert server.connect()("GET", "a") == b"0"


@pytest.mark.parametrize(
    "change",
    [("SET", "key:7", "old"), ("DEL", "key:7"), ("EXPIRE", "key:7", 100), ("RENAME", "key:7", "x")]
    + [("MSET", "x", 1, "key:9", 1), ("MOVE", "key:7", 1), ("FLUSHDB",), ("FLUSHALL",), ("SWAPDB", 0, 1)],
    ids=lambda change: change[0],
)
def test_another_clients_change_to_a_watched_key_aborts(server, client, change):
    client("SET", "key:7", "old")
    assert client("WATCH", *KEYS) == "OK"
    assert not isinstance(server.connect()(*change), Error)
    assert transact(client, ("SET", "result", 1)) == NULL_ARRAY
    assert transact(client, ("EXISTS", "result")) == [0]


def test_reads_failed_writes_and_other_databases_do_not_abort(server, client):
    client("SET", "a", "old")
    client("WATCH", "a", "absent")
    harmless = [("GET", "a"), ("SETNX", "a", 1), ("INCR", "a"), ("DEL", "absent")]
    server.connect().pipeline([*harmless, ("SELECT", 1), ("SET", "a", 1), ("FLUSHDB",)])
    assert transact(client, ("GET", "a")) == [b"old"]


def test_making_a_watched_counter_dense_does_not_abort(client):
    client.pipeline([("PFADD", "key", "a"), ("WATCH", "key")])
    assert client.pipeline([("PFDEBUG", "TODENSE", "key"), ("MULTI",), ("EXEC",)]) == [1, "OK", []]


def test_an_abort_is_a_null_in_resp3(client, client3):
    client3("WATCH", "a")
    client("SET", "a", 1)
    assert transact(client3, ("PING",)) is None


@pytest.mark.parametrize("ending", [[("UNWATCH",)], [("MULTI",), ("DISCARD",)], [("RESET",)]], ids=str)
def test_watches_can_be_ended(server, client, ending):
    client.pipeline([("WATCH", *KEYS), *ending])
    server.connect()("SET", KEYS[3], 1)
    assert transact(client, ("PING",)) == ["PONG"]


def test_a_watched_key_that_expires_aborts(client):
    def watch_a_live_key():
        return client.pipeline([("UNWATCH",), ("SET", "a", 1, "PX", 30), ("WATCH", "a"), ("EXISTS", "a")])[-1]

    wait_until(watch_a_live_key)
    time.sleep(0.04)
    assert transact(client, ("PING",)) == NULL_ARRAY


def test_a_key_that_expired_before_the_watch_does_not_abort(client):
    client("SET", "a", 1, "PX", 1)
    time.sleep(0.005)
    client("WATCH", "a")
    assert transact(client, ("GET", "a")) == [None]


def test_no_key_expires_in_the_middle_of_a_transaction(client):
    slow = [("SETRANGE", "big", 4 << 20, "x"), ("COPY", "big", "copy"), ("DEL", "big", "copy")] * 5
    assert transact(client, ("SET", "a", 1, "PX", 1), *slow, ("GET", "a"))[-1] == b"1"


def test_a_hang_up_drops_the_queue_and_the_watches(server, client):
    with server.connect() as leaver:
        leaver.pipeline([("WATCH", *KEYS), ("MULTI",), ("SET", "a", 1)])
    wait_until(lambda: client.info("clients")["connected_clients"] == "1")
    assert client.pipeline([("SET", key, 1) for key in KEYS]) == ["OK"] * 16
    assert client("EXISTS", "a") == 0


def test_blocking_commands_do_not_block_inside_a_transaction(client):
    assert transact(client, ("BLPOP", "a", "b", 0), ("BRPOPLPUSH", "a", "b", 0)) == [NULL_ARRAY, None]


def test_a_waiter_sees_only_what_the_transaction_leaves(server, client):
    waiter = server.connect()
    waiter.send("BLPOP", "jobs", 0)
    server.wait_for_blocked(1)
    assert transact(client, ("RPUSH", "jobs", "taken back"), ("DEL", "jobs")) == [1, 1]
    assert transact(client, ("RPUSH", "jobs", "a", "b"), ("LPOP", "jobs")) == [2, b"a"]
    assert waiter.read() == [b"jobs", b"b"]


def test_a_bitfield_whose_writes_all_fail_grows_the_string_but_spoils_no_watch(client):
    assert client("WATCH", "bits") == "OK"
    assert client("BITFIELD", "bits", "OVERFLOW", "FAIL", "SET", "u5", "#2", -10) == [None]
    assert transact(client, ("STRLEN", "bits")) == [2]
