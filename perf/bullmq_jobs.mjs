// Usage: node bullmq_jobs.mjs PORT JOBS CONCURRENCY
// Adds empty jobs while a worker completes them, and prints how long that took.
import { createRequire } from "node:module";

const { Queue, Worker } = createRequire(`${import.meta.dirname}/../tests/integration/node/`)("bullmq");

const [port, total, concurrency] = process.argv.slice(2).map(Number);
const connection = { host: "127.0.0.1", port };
const BATCH = 200;

const queue = new Queue("rate", { connection });
const worker = new Worker("rate", async () => {}, { connection, concurrency });
await Promise.all([queue.waitUntilReady(), worker.waitUntilReady()]);

let completed = 0;
const finished = new Promise((resolve, reject) => {
  worker.on("completed", () => ++completed === total && resolve());
  worker.on("error", reject);
});
const start = performance.now();
for (let added = 0; added < total; added += BATCH) {
  const job = { name: "job", data: { added }, opts: { removeOnComplete: true } };
  await queue.addBulk(Array(Math.min(BATCH, total - added)).fill(job));
}
await finished;
console.log(JSON.stringify({ seconds: (performance.now() - start) / 1000 }));
await Promise.all([worker.close(), queue.close()]);
