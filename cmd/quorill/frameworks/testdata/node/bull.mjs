import { deepEqual, equal } from "node:assert/strict";
import Bull from "bull";
import { connection, ids, jobOptions, perform, quickRecovery, serve, stateOf } from "./harness.mjs";

function openQueue(name, settings) {
  return new Bull(name, { redis: { ...connection }, settings }).on("error", console.error);
}

async function client() {
  const queue = openQueue("bull");
  await serve({
    async enqueue(id) {
      await queue.add({}, jobOptions(id));
    },
    state: (id) => stateOf(queue, id),
  });
}

function worker() {
  openQueue("bull", quickRecovery).process(2, perform);
}

async function admin() {
  await inspectWorkload(openQueue("bull"));
  await manageJobs(openQueue("bull-admin"));
  process.exit();
}

// The worker is connected to another node.
async function inspectWorkload(queue) {
  equal((await queue.getWorkers()).length, 1);
  const { completed, failed, ...unfinished } = await queue.getJobCounts();
  deepEqual(unfinished, { waiting: 0, active: 0, delayed: 0, paused: 0 });
  equal((await queue.getCompleted()).length, completed);
  equal((await queue.clean(0, "failed")).length, failed);

  // The result of this job comes by pub/sub.
  const job = await queue.add({}, { jobId: "plain-admin" });
  equal(await job.finished(), "PLAIN-ADMIN");
}

async function manageJobs(queue) {
  await queue.pause();
  for (const jobId of ["first", "second", "other-1", "other-2"]) await queue.add({ jobId }, { jobId });
  const later = await queue.add({}, { jobId: "later", delay: 3_600_000 });
  equal(await queue.isPaused(), true);
  equal(await queue.getPausedCount(), 4);
  await queue.resume();
  await queue.removeJobs("other-*");
  deepEqual(ids(await queue.getWaiting()), ["first", "second"]);

  const active = await queue.getNextJob();
  deepEqual(ids(await queue.getActive()), ["first"]);
  await active.progress(50);
  await active.log("half way");
  deepEqual(await queue.getJobLogs("first"), { logs: ["half way"], count: 1 });
  await active.moveToFailed(new Error("planned"));
  equal((await queue.getJob("first")).failedReason, "planned");
  await queue.retryJobs();
  await later.promote();
  equal(await queue.getWaitingCount(), 3);
  await later.remove();
  await queue.empty();
  equal(await queue.count(), 0);

  await queue.add({}, { repeat: { cron: "0 0 1 1 *" } });
  const [repeatable] = await queue.getRepeatableJobs();
  await queue.removeRepeatableByKey(repeatable.key);
  equal(await queue.getRepeatableCount(), 0);

  await queue.add({}, { jobId: "last" });
  await queue.obliterate();
  equal(await queue.getJob("last"), null);
}

await { client, worker, admin }[process.argv[2]]();
