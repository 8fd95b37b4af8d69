"""Lists: waiting for elements, long lists and long replies."""

import pytest
from harness import NULL_ARRAY, run_together


def blocked(server, count, *command):
    waiter = server.connect()
    waiter.send(*command)
    server.wait_for_blocked(count)
    return waiter


def test_waiters_are_served_oldest_first_and_before_the_next_command(server, client):
    first = blocked(server, 1, "BLPOP", "other", "jobs", 0)
    second = blocked(server, 2, "BRPOP", "jobs", 0)
    third = blocked(server, 3, "BLMPOP", 0, 2, "other", "jobs", "LEFT", "COUNT", 5)
    assert client.pipeline([["RPUSH", "jobs", "a", "b", "c", "d"], ["EXISTS", "jobs"]]) == [4, 0]
    assert first.read() == [b"jobs", b"a"]
    assert second.read() == [b"jobs", b"d"]
    assert third.read() == [b"jobs", [b"b", b"c"]]


def test_a_served_move_wakes_those_who_wait_on_its_destination(server, client):
    last = blocked(server, 1, "BLPOP", "shipped", 0)
    middle = blocked(server, 2, "BLMOVE", "paid", "shipped", "LEFT", "RIGHT", 0)
    first = blocked(server, 3, "BRPOPLPUSH", "placed", "paid", 0)
    assert client("LPUSH", "placed", "book") == 1
    assert [first.read(), middle.read(), last.read()] == [b"book", b"book", [b"shipped", b"book"]]
    assert client("DBSIZE") == 0


def test_a_move_to_the_wrong_type_leaves_the_element_for_the_next_waiter(server, client):
    mover = blocked(server, 1, "BRPOPLPUSH", "jobs", "text", 0)
    popper = blocked(server, 2, "BLPOP", "jobs", 0)
    client("SET", "text", "x")
    client("RPUSH", "jobs", "a")
    assert mover.read().code == "WRONGTYPE"
    assert popper.read() == [b"jobs", b"a"]


@pytest.mark.parametrize(
    "command, in_transaction",
    [
        (["BLPOP", "a", "b", 0.01], NULL_ARRAY),
        (["BLMPOP", 0.01, 1, "a", "LEFT"], NULL_ARRAY),
        (["BRPOPLPUSH", "a", "b", 0.01], None),
        (["BLMOVE", "a", "b", "LEFT", "LEFT", 0.01], None),
    ],
)
def test_nothing_to_take_gives_the_right_kind_of_null(client, command, in_transaction):
    assert client(*command) is NULL_ARRAY
    assert client.pipeline([["MULTI"], command, ["EXEC"]])[-1] == [in_transaction]


def test_sort_store_wakes_a_waiter(server, client):
    waiter = blocked(server, 1, "BLPOP", "ranked", 0)
    client("SADD", "scores", 7, 3, 5)
    assert client("SORT", "scores", "STORE", "ranked") == 3
    assert waiter.read() == [b"ranked", b"3"]


def test_each_job_goes_to_exactly_one_worker(server, client):
    queues, jobs, workers = ["q1", "q2", "q3"], 300, 3

    def work():
        worker, taken = server.connect(), []
        while (job := worker("BRPOP", *queues, "stop", 0))[0] != b"stop":
            taken.append(int(job[1]))
        return taken

    def produce():
        for job in range(jobs):
            client("LPUSH", queues[job % 3], job)
        client("LPUSH", "stop", *range(workers))
        return []

    assert sorted(sum(run_together(produce, *[work] * workers), [])) == list(range(jobs))


def test_rotating_a_single_element_keeps_the_deadline(client):
    client.pipeline([["RPUSH", "ring", "only"], ["EXPIRE", "ring", 1000]])
    assert client("RPOPLPUSH", "ring", "ring") == b"only"
    assert client("TTL", "ring") > 0


def test_a_long_list_is_indexed_and_shrinks_back_with_its_deadline(client):
    elements = [b"element-%d" % number for number in range(20_000)]
    elements[7000] = b"x" * 1_000_000
    client.pipeline([["RPUSH", "long", *elements], ["EXPIRE", "long", 1000]])
    indexes = [0, 6999, 7000, 7001, 15_000, -1]
    assert client.pipeline([["LINDEX", "long", i] for i in indexes]) == [elements[i] for i in indexes]
    assert client("OBJECT", "ENCODING", "long") == b"quicklist"
    client("LTRIM", "long", 7001, 7003)
    assert client("LRANGE", "long", 0, -1) == elements[7001:7004]
    assert client("OBJECT", "ENCODING", "long") == b"listpack"
    assert client("TTL", "long") > 0


@pytest.mark.parametrize(
    "lengths",
    [[70] * 4000, [4000, 5000, 1, 200_000, 0, 9000], [3000] * 3 + [1] * 3000, [1] * 3000 + [3000] * 50],
    ids=["even", "mixed", "shrinking", "growing"],
)
def test_long_replies_arrive_whole_however_they_are_asked_for(client, lengths):
    elements = [(b"%d-" % number * length)[:length] for number, length in enumerate(lengths)]
    client("RPUSH", "long", *elements)
    everything, second = ["LRANGE", "long", 0, -1], ["LINDEX", "long", 1]
    assert client.pipeline([everything, second, everything]) == [elements, elements[1], elements]
    assert client.pipeline([["MULTI"], second, everything, ["EXEC"]])[-1] == [elements[1], elements]
    assert client("EVAL", "return redis.call('LRANGE', KEYS[1], 0, -1)", 1, "long") == elements
