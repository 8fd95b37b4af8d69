// BullMQ with its default prefix, so that its scripts reach undeclared keys on every shard.
import assert from "node:assert/strict";
import { FlowProducer, Queue, QueueEvents, Worker } from "bullmq";

const options = { connection: { host: "127.0.0.1", port: Number(process.env.SHERD_PORT) } };
const opened = [];

async function open(thing) {
  opened.push(thing);
  await thing.waitUntilReady();
  return thing;
}

async function openQueue(name) {
  // Reading events from the start means that none is missed, however soon a job ends.
  const events = await open(new QueueEvents(name, { ...options, lastEventId: "0" }));
  return { queue: await open(new Queue(name, options)), finish: (job) => job.waitUntilFinished(events) };
}

const work = (name, handler, more) => open(new Worker(name, handler, { ...options, ...more }));

async function everyJobRunsOnce() {
  const { queue, finish } = await openQueue("squares");
  const seen = [];
  const square = async ({ data }) => (seen.push(data.n), data.n ** 2);
  await Promise.all([1, 2, 3].map(() => work("squares", square, { concurrency: 5 })));

  const numbers = Array(200).keys().toArray();
  const jobs = await queue.addBulk(numbers.map((n) => ({ name: "square", data: { n } })));
  for (const job of jobs) assert.equal(await finish(job), job.data.n ** 2);
  assert.deepEqual(
    seen.sort((a, b) => a - b),
    numbers,
  );
  assert.equal(await queue.getCompletedCount(), 200);
  assert.equal((await queue.getWorkers()).length, 3);
}

async function prioritiesDelaysAndRetries() {
  const { queue, finish } = await openQueue("mail");
  const order = [];
  for (const priority of [3, 1, 2]) await queue.add(`priority ${priority}`, {}, { priority });
  await work("mail", async (job) => {
    order.push(job.name);
    if (job.name === "broken" || (job.name === "flaky" && job.attemptsMade < 2))
      throw new Error("as planned");
    return Date.now();
  });

  const delayed = await queue.add("delayed", {}, { delay: 200, priority: 4 });
  assert.ok((await finish(delayed)) >= delayed.timestamp + 200);
  assert.deepEqual(order.splice(0), ["priority 1", "priority 2", "priority 3", "delayed"]);

  await finish(await queue.add("flaky", {}, { attempts: 3, backoff: 20 }));
  assert.deepEqual(order, ["flaky", "flaky", "flaky"]);
  await assert.rejects(finish(await queue.add("broken", {})), /as planned/);
  assert.equal(await queue.getFailedCount(), 1);
}

async function aParentWaitsForChildrenInAnotherQueue() {
  const { finish } = await openQueue("totals");
  await work("parts", async ({ data }) => data.n * 10);
  await work("totals", async (job) => Object.values(await job.getChildrenValues()).reduce((a, b) => a + b));

  const flows = await open(new FlowProducer(options));
  const children = [1, 2, 3].map((n) => ({ name: "part", queueName: "parts", data: { n } }));
  const { job } = await flows.add({ name: "total", queueName: "totals", children });
  assert.equal(await finish(job), 60);
}

await everyJobRunsOnce();
await prioritiesDelaysAndRetries();
await aParentWaitsForChildrenInAnotherQueue();
await Promise.all(opened.map((thing) => thing.close()));
console.log("passed");
