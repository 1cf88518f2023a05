// What the programs for BullMQ and Bull share. ../README.md describes their roles.
import { createInterface } from "node:readline";

export const password = process.env.PASSWORD;
export const nodes = process.env.NODES.split(",").map((addr) => {
  const [host, port] = addr.split(":");
  return { host, port: Number(port) };
});
export const sentinelMode = nodes.length > 1;

// Both frameworks take ioredis's options.
function plain({ host, port }, password) {
  return { host, port, password };
}

function sentinel(nodes, password) { // nodes: [{ host: "127.0.0.1", port: 7001 }, ...]
  return {
    name: "quorill", sentinels: nodes, password, sentinelPassword: password,
    sentinelCommandTimeout: 3000, socketTimeout: 15000,
  };
}

export const connection = sentinelMode ? sentinel(nodes, password) : plain(nodes[0], password);

// A job whose reply was lost comes back once its lock has expired, which by default takes up to a minute.
export const quickRecovery = sentinelMode
  ? { lockDuration: 3000, stalledInterval: 1000, maxStalledCount: 10, runRetryDelay: 500, retryProcessDelay: 500 }
  : {};

export const kindOf = (id) => id.split("-")[0];

export function jobOptions(id) {
  const byKind = { delayed: { delay: 2000 }, low: { priority: 9 }, high: { priority: 1 } };
  return { jobId: id, attempts: 3, backoff: { type: "fixed", delay: 100 }, ...byKind[kindOf(id)] };
}

export async function perform({ id, data, attemptsMade }) {
  if ((kindOf(id) === "failed" && !data.mended) || (kindOf(id) === "retried" && attemptsMade === 0)) {
    console.log("threw", id);
    throw new Error("planned");
  }
  console.log("ran", id);
  return id.toUpperCase();
}

export async function stateOf(queue, id) {
  const state = await (await queue.getJob(id))?.getState();
  // The job is read again, as it may have completed since the first read.
  return state === "completed" ? `completed ${(await queue.getJob(id)).returnvalue}` : state;
}

export async function serve(requests) {
  for await (const line of createInterface({ input: process.stdin })) {
    const [request, id] = line.split(" ");
    try {
      console.log("ok", (await requests[request](id)) ?? "");
    } catch (error) {
      console.log("error", JSON.stringify(error.message));
    }
  }
}

export const ids = (jobs) => jobs.map((job) => job.id);
