"""redis-py: a cache, optimistic transactions from several threads, a lock, pub/sub and a consumer group."""

import os
from concurrent.futures import ThreadPoolExecutor

import redis

db = redis.Redis("127.0.0.1", int(os.environ["SHERD_PORT"]), client_name="shop")


def cache():
    pages = {b"page:%d" % i: os.urandom(i) for i in range(300)}
    with db.pipeline(transaction=False) as pipe:
        for key, body in pages.items():
            pipe.set(key, body, ex=600)
        assert all(pipe.execute())
    assert set(db.scan_iter("page:*", count=20)) == set(pages)
    assert db.mget(pages) == list(pages.values())
    assert 0 < db.ttl("page:7") <= 600
    assert db.info("keyspace")["db0"]["expires"] == 300
    assert "shop" in [client["name"] for client in db.client_list()]


def sell_one(pipe):
    stock = int(pipe.get("stock"))
    pipe.multi()
    pipe.set("stock", stock - 1)
    pipe.zincrby("sales", 0.5, "widget")


def count_under_lock(_):
    with db.lock("counter-lock", timeout=30, sleep=0.001):
        db.set("counter", int(db.get("counter") or 0) + 1)


def contention():
    db.set("stock", 100)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: db.transaction(sell_one, "stock"), range(60)))
        list(pool.map(count_under_lock, range(40)))
    assert db.mget("stock", "counter") == [b"40", b"40"]
    assert db.zrange("sales", 0, -1, withscores=True) == [(b"widget", 30.0)]


def messages():
    with db.pubsub() as listener:
        listener.psubscribe("news.*")
        assert listener.get_message(timeout=20)["type"] == "psubscribe"
        assert [db.publish(f"news.{i}", i) for i in range(20)] == [1] * 20
        assert [int(listener.get_message(timeout=20)["data"]) for _ in range(20)] == list(range(20))


def consumer_group():
    db.xgroup_create("orders", "packers", mkstream=True)
    ids = [db.xadd("orders", {"item": i}) for i in range(5)]
    [[_, entries]] = db.xreadgroup("packers", "ann", {"orders": ">"}, block=1000)
    assert [entry_id for entry_id, _ in entries] == ids
    assert db.xack("orders", "packers", *ids[:3]) == 3
    assert db.xclaim("orders", "packers", "bob", 0, ids, justid=True) == ids[3:]
    assert db.xpending("orders", "packers")["consumers"] == [{"name": b"bob", "pending": 2}]


cache()
contention()
messages()
consumer_group()
print("passed")
