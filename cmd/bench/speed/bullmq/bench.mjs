// Measures how fast BullMQ adds jobs, or works them off, and prints the result as JSON.
// Arguments: add or work, a redis:// or postgres:// URL, the concurrency, the seconds, and the bytes of a job's data.
import { randomBytes } from "node:crypto";
import { createPostgresBackend, Queue, setDefaultBackendFactory, Worker } from "bullmq";

const [mode, url, ...numbers] = process.argv.slice(-5);
const [concurrency, seconds, payloadBytes] = numbers.map(Number);

// These jobs are not timed. They let Node compile its code, and the server load its scripts or plan its queries.
const warmUpJobs = 500;
// The work ends early if it is faster than this.
const storedJobsPerSecond = 6000;

let connection = { url };
if (url.startsWith("postgres:")) {
  setDefaultBackendFactory(createPostgresBackend);
  // With the default pool of ten connections, it works off jobs more slowly.
  connection = { connectionString: url, migrate: true, max: concurrency };
}

function fail(error) {
  console.error(error);
  process.exit(1);
}

const queue = new Queue("bench", { connection }).on("error", fail);
const newData = () => ({ text: randomBytes(payloadBytes).toString("base64").slice(0, payloadBytes) });

let done = 0;
let began;

// count is called for each job that is done. It ends the program when the time is up, or after the last job.
function count(last = Infinity) {
  done++;
  if (done === warmUpJobs) began = performance.now();
  const elapsed = (performance.now() - began) / 1000;
  if (elapsed >= seconds || done === last) {
    const messages = done - warmUpJobs;
    console.log(JSON.stringify({ messages, seconds: elapsed, per_second: messages / elapsed }));
    process.exit();
  }
}

async function addForever() {
  for (;;) {
    await queue.add("job", newData());
    count();
  }
}

async function add() {
  await Promise.all(Array.from({ length: concurrency }, addForever));
}

async function work() {
  let stored = 0;
  while (stored < warmUpJobs + storedJobsPerSecond * seconds) {
    const jobs = await queue.addBulk(Array.from({ length: 500 }, () => ({ name: "job", data: newData() })));
    stored += jobs.length;
  }
  new Worker(queue.name, async () => {}, { connection, concurrency, removeOnComplete: { count: 0 } })
    .on("error", fail)
    .on("completed", () => count(stored));
}

await queue.waitUntilReady();
await { add, work }[mode]();
