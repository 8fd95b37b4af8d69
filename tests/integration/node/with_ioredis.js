// ioredis: automatic pipelining, transactions, scripts, scan streams, blocking pops and pub/sub.
import assert from "node:assert/strict";
import { once } from "node:events";
import Redis from "ioredis";

const db = new Redis(Number(process.env.SHERD_PORT), "127.0.0.1", { enableAutoPipelining: true });
const other = db.duplicate();

const keys = Array.from({ length: 500 }, (_, i) => `user:${i}`);
await Promise.all(keys.map((key, i) => db.hset(key, { name: key, age: i })));
assert.deepEqual(await db.hgetall("user:7"), { name: "user:7", age: "7" });
const scanned = await db.scanStream({ match: "user:*" }).toArray();
assert.deepEqual(new Set(scanned.flat()), new Set(keys));

const replies = await db.multi().set("a", "text").incr("a").zadd("rank", 1.5, "ann").exec();
assert.deepEqual([replies[0][1], replies[2][1]], ["OK", 1]);
assert.match(replies[1][0].message, /not an integer/);

const lua = "return redis.call('ZINCRBY', KEYS[1], ARGV[1], 'ann')";
db.defineCommand("award", { numberOfKeys: 1, lua });
assert.equal(await db.award("rank", 1), "2.5");
await db.script("FLUSH");
assert.equal(await db.award("rank", 1), "3.5");

const popped = other.blpop("urgent", "jobs", 0);
await db.rpush("jobs", "first");
assert.deepEqual(await popped, ["jobs", "first"]);

await other.subscribe("news");
const message = once(other, "messageBuffer");
const payload = Buffer.from([0, 255, 13, 10]);
assert.equal(await db.publish("news", payload), 1);
assert.deepEqual((await message)[1], payload);

await Promise.all([db.quit(), other.quit()]);
console.log("passed");
