"""Bloom filters. Redis 8.8 has them only with a module, so the differential test cannot cover them."""

import struct

import pytest

from harness import FALSE, TRUE, Error, Map

BAD_DATA = Error("ERR received bad data")


def info(client, key):
    reply = client("BF.INFO", key)
    return dict(zip(reply[::2], reply[1::2]))


def dump(client, key):
    chunks = [client("BF.SCANDUMP", key, 0)]
    while chunks[-1][0] != 0:
        chunks.append(client("BF.SCANDUMP", key, chunks[-1][0]))
    return chunks[:-1]


def test_items_are_remembered(client):
    assert client("BF.ADD", "seen", "a") == 1
    assert client("BF.MADD", "seen", "a", "b", "b", "") == [0, 1, 0, 1]
    assert client("BF.MEXISTS", "seen", "a", "b", "", "c") == [1, 1, 1, 0]
    assert client.pipeline([["BF.CARD", "seen"], ["BF.CARD", "no"], ["BF.EXISTS", "no", "a"]]) == [3, 0, 0]
    assert client("TYPE", "seen") == "MBbloom--"


def test_resp3_gets_booleans_and_maps(client3):
    assert client3("BF.INSERT", "seen", "NONSCALING", "CAPACITY", 7, "ITEMS", "a", "a") == [TRUE, FALSE]
    assert client3("BF.EXISTS", "seen", "a") == TRUE
    assert client3("BF.INFO", "seen", "capacity") == Map([("Capacity", 7)])
    assert client3("BF.INFO", "seen", "EXPANSION") == Map([("Expansion rate", None)])


def test_a_full_filter_grows_by_its_expansion(client):
    client("BF.RESERVE", "seen", 0.000001, 10, "EXPANSION", 3)
    client("BF.MADD", "seen", *range(41))
    described = info(client, "seen")
    assert described.pop("Size") > 130 * 28 / 8
    expected = {"Capacity": 130, "Number of filters": 3, "Number of items inserted": 41, "Expansion rate": 3}
    assert described == expected
    assert client("BF.MEXISTS", "seen", *range(41)) == [1] * 41


def test_a_full_filter_that_may_not_grow_ends_the_reply_with_an_error(client):
    client("BF.RESERVE", "seen", 0.0001, 2, "NONSCALING")
    assert client("BF.MADD", "seen", *"abacd") == [1, 1, 0, Error("ERR non scaling filter is full")]
    assert client("BF.INFO", "seen", "ITEMS") == [2]


def test_size_is_bounded(client):
    assert "proto-max-bulk-len" in client("BF.RESERVE", "huge", 1e-9, 2**30).text
    assert client("EXISTS", "huge") == 0
    client("CONFIG", "SET", "proto-max-bulk-len", 1 << 20)
    client("BF.RESERVE", "steep", 0.000001, 100, "EXPANSION", 32768)
    assert "proto-max-bulk-len" in client("BF.MADD", "steep", *range(101))[-1].text
    client("BF.RESERVE", "flat", 0.000001, 1, "EXPANSION", 1)
    assert "1024 sub-filters" in client("BF.MADD", "flat", *range(1025))[-1].text


@pytest.mark.config("4-io_uring")
def test_bad_arguments_create_nothing(client):
    refusals = {
        "BF.RESERVE k x 10": "ERR bad error rate",
        "BF.RESERVE k 1 10": "ERR error rate must be in the range (0.000000, 1.000000)",
        "BF.RESERVE k 0.1 x": "ERR bad capacity",
        "BF.RESERVE k 0.1 0": "ERR capacity must be in the range [1, 1073741824]",
        "BF.RESERVE k 0.1 9 EXPANSION": "ERR no expansion",
        "BF.RESERVE k 0.1 9 EXPANSION -1": "ERR expansion must be in the range [0, 32768]",
        "BF.RESERVE k 0.1 9 NONSCALING EXPANSION 2": "Nonscaling filters cannot expand",
        "BF.INSERT k NOCREATE ITEMS a": "ERR not found",
        "BF.INSERT k ERROR 0 ITEMS a": "Bad error rate",
        "BF.INSERT k CAPACITY -1 ITEMS a": "Bad capacity",
        "BF.INSERT k SOON ITEMS a": "Unknown argument received",
        "BF.INSERT k NOCREATE CAPACITY": "ERR wrong number of arguments for 'bf.insert' command",
        "BF.INFO k": "ERR not found",
        "BF.LOADCHUNK k 9 bits": "ERR not found",
    }
    for command, text in refusals.items():
        assert client(*command.split()) == Error(text)
    assert client("DBSIZE") == 0


def test_other_types_are_left_alone(client):
    client("SET", "text", "x")
    client("BF.ADD", "seen", "a")
    assert client("BF.RESERVE", "seen", 0.1, 10) == Error("ERR item exists")
    for command in (["BF.ADD", "text", "a"], ["BF.CARD", "text"], ["BF.INFO", "text"], ["GET", "seen"]):
        assert client(*command).code == "WRONGTYPE"
    assert client("BF.EXISTS", "text", "a") == 0


def test_a_copy_is_independent(client):
    client("BF.MADD", "seen", *range(300))
    client("COPY", "seen", "twin")
    assert dump(client, "twin") == dump(client, "seen")
    client("BF.ADD", "twin", "more")
    assert client("BF.EXISTS", "seen", "more") == 0


@pytest.mark.config("4-io_uring")
def test_a_dump_loads_into_another_process(client, start_server):
    other = start_server().connect()
    client("BF.RESERVE", "seen", 0.001, 100, "EXPANSION", 10_000)
    client("BF.MADD", "seen", *range(500))
    chunks = dump(client, "seen")
    assert len(chunks) > 3
    assert {other("BF.LOADCHUNK", "seen", *chunk) for chunk in chunks} == {"OK"}
    assert info(other, "seen") == info(client, "seen")
    assert other("BF.MEXISTS", "seen", *range(1000)) == client("BF.MEXISTS", "seen", *range(1000))


def test_damaged_chunks_are_refused(client):
    client("BF.MADD", "seen", *range(150))
    (_, description), (end, bits), _ = dump(client, "seen")
    damaged = [description[:cut] for cut in (0, 8, 32, 40, len(description) - 1)]
    for at in range(0, len(description), 8):
        damaged.append(description[:at] + struct.pack("<Q", 2**64 - 1) + description[at + 8 :])
    for at in (8, 16, 24, 32, 40, 48):
        damaged.append(description[:at] + bytes(8) + description[at + 8 :])
    assert [client("BF.LOADCHUNK", "copy", 1, chunk) for chunk in damaged] == [BAD_DATA] * len(damaged)

    assert client("BF.LOADCHUNK", "copy", 1, description) == "OK"
    assert client("BF.LOADCHUNK", "copy", -(2**63), bits) == BAD_DATA
    assert client("BF.LOADCHUNK", "copy", 2**63 - 1, bits) == Error("ERR invalid offset - no link found")
    assert client("BF.LOADCHUNK", "copy", end + 1, bits).text.startswith("ERR invalid chunk")
    assert client("BF.SCANDUMP", "copy", -(2**63)) == [0, b""]
