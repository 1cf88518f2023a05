import assert from "node:assert/strict";
import { once } from "node:events";
import Redis from "ioredis";
import { drive } from "./drive.mjs";

function standalone({ host, port }, password) {
  return new Redis({ host, port, password }).on("error", console.error);
}

function sentinel(nodes, password) { // nodes: [{ host: "127.0.0.1", port: 7001 }, ...]
  return new Redis({
    name: "quorill", sentinels: nodes, password, sentinelPassword: password,
    sentinelCommandTimeout: 3000, socketTimeout: 10000,
  }).on("error", console.error);
}

async function tour(r, name, connect) {
  const [todo, doing, count] = [`${name}:todo`, `${name}:doing`, `${name}:count`];
  assert.equal(await r.lpush(todo, "job"), 1);
  assert.equal(await r.blmove(todo, doing, "RIGHT", "LEFT", 1), "job");
  await r.watch(doing);
  const replies = await r.multi().lrem(doing, 1, "job").set(count, 1, "EX", 60).incr(count).exec();
  assert.deepEqual(replies, [[null, 1], [null, "OK"], [null, 2]]);
  const s = connect();
  await s.subscribe(name);
  const message = once(s, "message");
  assert.equal(await r.publish(name, "hello"), 1);
  assert.deepEqual(await message, [name, "hello"]);
  await s.unsubscribe();
  s.disconnect();
  return r.info("server");
}

async function consume(r, jobs, position) {
  const read = await r.xreadgroup("GROUP", "workers", "w", "BLOCK", 100, "STREAMS", jobs, position);
  for (const [id, [, n]] of read?.[0][1] ?? []) {
    console.log("consumed", n);
    await r.xack(jobs, "workers", id);
  }
}

await drive({ standalone, sentinel, tour, consume, add: (r, jobs, n) => r.xadd(jobs, "IDMP", "producer", n, "*", "n", n) });
