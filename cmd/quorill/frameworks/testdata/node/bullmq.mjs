import { deepEqual, equal, match, ok } from "node:assert/strict";
import { once } from "node:events";
import { FlowProducer, Queue, QueueEvents, Worker } from "bullmq";
import { connection, ids, jobOptions, kindOf, perform, quickRecovery, serve, stateOf } from "./harness.mjs";

function openQueue(name) {
  return new Queue(name, { connection }).on("error", console.error);
}

function startWorker(name, perform, options) {
  return new Worker(name, perform, { connection, ...options }).on("error", console.error);
}

async function client() {
  const queue = openQueue("bullmq");
  const flows = new FlowProducer({ connection }).on("error", console.error);
  const step = (id, children) => ({ name: "step", queueName: "bullmq", data: {}, opts: jobOptions(id), children });
  await serve({
    async enqueue(id) {
      if (kindOf(id) === "flow") {
        await flows.add(step(id, [step(`${id}_a`), step(`${id}_b`)]));
      } else {
        await queue.add("job", {}, jobOptions(id));
      }
    },
    state: (id) => stateOf(queue, id),
    async mend(id) {
      const job = await queue.getJob(id);
      equal(job.failedReason, "planned");
      await job.updateData({ mended: true });
      await job.retry();
    },
  });
}

function worker() {
  startWorker("bullmq", perform, { name: "tested", concurrency: 2, metrics: { maxDataPoints: 10 }, ...quickRecovery });
}

async function admin() {
  await inspectWorkload(openQueue("bullmq"));
  const queue = openQueue("bullmq-admin");
  await manageJobs(queue);
  await manageSettings(queue);
  await queue.obliterate({ force: true });
  equal(await queue.getJobCountByTypes(), 0);
  equal(await queue.getJob("first"), undefined);
  process.exit();
}

// The worker is connected to another node.
async function inspectWorkload(queue) {
  const workers = await queue.getWorkers();
  deepEqual(workers.map((worker) => worker.rawname.split(":w:")[1]), ["tested"]);
  const { completed, failed, ...unfinished } = await queue.getJobCounts();
  ok(Object.values(unfinished).every((count) => count === 0), JSON.stringify(unfinished));
  equal((await queue.getFailed()).length, failed);
  equal((await queue.getMetrics("completed")).meta.count, completed);
  match(await queue.exportPrometheusMetrics(), new RegExp(`state="failed"} ${failed}\n`));
  const parent = (await queue.getCompleted()).find((job) => /^flow-\d+$/.test(job.id));
  const values = Object.values(await parent.getChildrenValues()).sort();
  deepEqual(values, [`${parent.id}_a`.toUpperCase(), `${parent.id}_b`.toUpperCase()]);
  equal((await queue.getDependencies(parent.id, "processed", 0, -1)).total, 2);
  equal((await queue.clean(0, 0, "completed")).length, completed);
}

async function manageJobs(queue) {
  const add = (jobId, options) => queue.add("job", { text: "a/b é", list: [1.5] }, { jobId, ...options });
  const events = new QueueEvents(queue.name, { connection, lastEventId: "0" }).on("error", console.error);
  const worker = startWorker(queue.name, null);
  const take = () => worker.getNextJob("token", { block: false });

  await queue.pause();
  const first = await add("first");
  await add("second");
  await add("ranked", { priority: 5 });
  await add("later", { delay: 3_600_000 });
  equal(await queue.isPaused(), true);
  equal(await take(), undefined);
  await queue.resume();
  deepEqual(await queue.getJobCounts("wait", "prioritized", "delayed"), { wait: 2, prioritized: 1, delayed: 1 });
  deepEqual(ids(await queue.getWaiting()), ["first", "second"]);
  await (await queue.getJob("ranked")).changePriority({ priority: 2 });
  deepEqual(await queue.getCountsPerPriority([2, 5]), { 2: 1, 5: 0 });

  const active = await take();
  deepEqual(active.data, first.data);
  deepEqual(ids(await queue.getActive()), ["first"]);
  await active.updateProgress(50);
  await active.log("half way");
  equal(await active.extendLock("token", 60_000), 1);
  equal((await queue.getJob("first")).progress, 50);
  deepEqual(await queue.getJobLogs("first"), { logs: ["half way"], count: 1 });
  const result = first.waitUntilFinished(events);
  await active.moveToCompleted({ answer: 42 }, "token", false);
  deepEqual(await result, { answer: 42 });

  await (await take()).moveToFailed(new Error("planned"), "token", false);
  deepEqual(ids(await queue.getFailed()), ["second"]);
  await queue.retryJobs();
  await queue.promoteJobs();
  deepEqual(ids(await queue.getWaiting()).sort(), ["later", "second"]);
  equal(await queue.remove("later"), 1);
  await queue.drain();
  equal(await queue.count(), 0);
  await queue.trimEvents(1);
}

async function manageSettings(queue) {
  const once = await queue.add("job", {}, { deduplication: { id: "key" } });
  await queue.add("job", {}, { deduplication: { id: "key" } });
  equal(await queue.getDeduplicationJobId("key"), once.id);
  equal(await queue.count(), 1);

  await queue.upsertJobScheduler("yearly", { pattern: "0 0 1 1 *" }, { data: { n: 1 } });
  await queue.upsertJobScheduler("hourly", { every: 3_600_000 });
  deepEqual((await queue.getJobScheduler("yearly")).template.data, { n: 1 });
  equal(await queue.removeJobScheduler("yearly"), true);
  deepEqual((await queue.getJobSchedulers()).map((scheduler) => scheduler.key), ["hourly"]);

  await queue.setGlobalConcurrency(4);
  equal(await queue.getGlobalConcurrency(), 4);
  await queue.rateLimit(3_600_000);
  ok((await queue.getRateLimitTtl()) > 0);
}

async function timed(what, count, action) {
  const start = performance.now();
  await action();
  const seconds = (performance.now() - start) / 1000;
  console.log(`${what}: ${count} jobs in ${seconds.toFixed(2)} s, ${Math.round(count / seconds)} a second`);
}

async function addInBulk(queue, count) {
  for (let added = 0; added < count; added += 1000) {
    const length = Math.min(1000, count - added);
    await queue.addBulk(Array.from({ length }, (_, n) => ({ name: "job", data: { n } })));
  }
}

async function drain(count) {
  const queue = openQueue("bullmq-drain");
  await timed("addBulk", count, () => addInBulk(queue, count));
  equal(await queue.count(), count);
  await timed("drain", count, () => queue.drain());
  equal(await queue.count(), 0);
  equal(await queue.getJob("1"), undefined);
  equal(await queue.getJob(String(count)), undefined);
  process.exit();
}

async function bench(count) {
  const queue = openQueue("bullmq-bench");
  const concurrency = 100;
  let started = 0;
  async function produce() {
    while (started++ < count) await queue.add("job", { started });
  }
  await timed(`add, ${concurrency} at a time`, count, () => Promise.all(Array.from({ length: concurrency }, produce)));
  await timed("addBulk", count, () => addInBulk(queue, count));
  await timed(`process, ${concurrency} at a time`, 2 * count, async () => {
    const worker = startWorker(queue.name, async () => {}, { concurrency, removeOnComplete: { count: 0 } });
    let completed = 0;
    worker.on("completed", () => ++completed === 2 * count && worker.emit("finished"));
    await once(worker, "finished");
  });
  equal(await queue.getJobCountByTypes(), 0);
  process.exit();
}

await { client, worker, admin, drain, bench }[process.argv[2]](Number(process.argv[3]));
