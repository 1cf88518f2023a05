import assert from "node:assert/strict";
import { createClient, createSentinel } from "redis";
import { drive } from "./drive.mjs";

function standalone({ host, port }, password) {
  return createClient({ socket: { host, port }, password }).on("error", console.error).connect();
}

function sentinel(nodes, password) { // nodes: [{ host: "127.0.0.1", port: 7001 }, ...]
  return createSentinel({
    name: "quorill", sentinelRootNodes: nodes,
    nodeClientOptions: { password, pingInterval: 1000, socket: { socketTimeout: 10000 } },
    sentinelClientOptions: { password, pingInterval: 1000, socket: { socketTimeout: 3000 } },
  }).on("error", console.error).connect();
}

async function tour(r, name, connect) {
  const [todo, doing, count] = [`${name}:todo`, `${name}:doing`, `${name}:count`];
  assert.equal(await r.lPush(todo, "job"), 1);
  assert.equal(await r.blMove(todo, doing, "RIGHT", "LEFT", 1), "job");
  const transact = async (c) => {
    await c.watch(doing);
    return c.multi().lRem(doing, 1, "job").set(count, 1, { EX: 60 }).incr(count).exec();
  };
  assert.deepEqual(await (r.use?.(transact) ?? transact(r)), [1, "OK", 2]);
  const s = await connect();
  let heard;
  const message = new Promise((resolve) => (heard = resolve));
  await s.subscribe(name, heard);
  assert.equal(await r.publish(name, "hello"), 1);
  assert.equal(await message, "hello");
  await s.unsubscribe(name);
  await s.close();
  return r.info("server");
}

async function consume(r, jobs, id) {
  const read = await r.xReadGroup("workers", "w", { key: jobs, id }, { BLOCK: 100 });
  for (const entry of read?.[0].messages ?? []) {
    console.log("consumed", entry.message.n);
    await r.xAck(jobs, "workers", entry.id);
  }
}

await drive({ standalone, sentinel, tour, consume, add: (r, jobs, n) => r.xAdd(jobs, "*", { n }, { IDMP: { pid: "producer", iid: n } }) });
