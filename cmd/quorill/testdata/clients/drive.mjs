import { setTimeout as pause } from "node:timers/promises";

const [mode, name, addrs] = process.argv.slice(2);
const nodes = addrs.split(",").map((addr) => ({ host: addr.split(":")[0], port: Number(addr.split(":")[1]) }));

// drive runs the steps in README.md with a library's own calls.
export async function drive({ standalone, sentinel, tour, add, consume }) {
  const password = process.env.PASSWORD || undefined;
  const connect = () => (mode === "sentinel" ? sentinel(nodes, password) : standalone(nodes[0], password));
  const [r, jobs] = [await connect(), `${name}:jobs`];
  const report = async () => console.log("toured", (await tour(r, name, connect)).match(/tcp_port:(\d+)/)[1]);
  await report();
  await (r.xGroupCreate?.(jobs, "workers", "0", { MKSTREAM: true }) ?? r.xgroup("CREATE", jobs, "workers", "0", "MKSTREAM"));
  for (let n = 1; ; ) {
    try {
      if (await r.exists(`${name}:stop`)) break;
      await add(r, jobs, String(n));
      console.log("acked", n++);
      await consume(r, jobs, ">");
    } catch (error) {
      console.error(error.message);
      await pause(50);
    }
  }
  await consume(r, jobs, "0");
  await consume(r, jobs, ">");
  await report();
  process.stdout.write("", () => process.exit(0));
}
