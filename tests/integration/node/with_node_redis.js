// node-redis: RESP3 types, WATCH, iterators, pub/sub on a shared connection, and its client-side cache.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { createClient, WatchError } from "redis";

const socket = { host: "127.0.0.1", port: Number(process.env.SHERD_PORT) };

async function typesAndTransactions(db, other) {
  await db.zAdd("rank", [{ score: 1.5, value: "ann" }]);
  assert.deepEqual(await db.zRangeWithScores("rank", 0, -1), [{ score: 1.5, value: "ann" }]);

  const members = Array.from({ length: 600 }, (_, i) => `member:${i}`);
  await Promise.all(members.map((member) => db.sAdd("club", member)));
  const pages = await Array.fromAsync(db.sScanIterator("club"));
  assert.deepEqual(new Set(pages.flat()), new Set(members));

  await db.watch("stock");
  await other.set("stock", 5);
  await assert.rejects(db.multi().decr("stock").exec(), WatchError);
  assert.deepEqual(await db.multi().decr("stock").sCard("club").exec(), [4, 600]);
}

async function messages(db, other) {
  const { promise: delivered, resolve: deliver } = Promise.withResolvers();
  await db.subscribe("news", deliver);
  assert.equal(await db.get("stock"), "4");
  assert.equal(await other.publish("news", "hello"), 1);
  assert.equal(await delivered, "hello");
}

async function clientSideCache(writer) {
  const cached = await createClient({ socket, RESP: 3, clientSideCache: { ttl: 0 } }).connect();
  for (let price = 0; price < 20; price++) {
    await writer.set("price", price);
    // A lost invalidation would leave this loop reading the old price until the test times out.
    while ((await cached.get("price")) !== String(price)) await sleep(1);
    await cached.get("price");
  }
  assert.ok(cached.clientSideCache.stats().hitCount > 0);
  await cached.close();
}

const db = await createClient({ socket }).connect();
const other = await db.duplicate().connect();
await typesAndTransactions(db, other);
await messages(db, other);
await clientSideCache(other);
await Promise.all([db.close(), other.close()]);
console.log("passed");
