// The Node.js entrants, with their batching turned on. entrant.py describes the arguments.
import { openSync, writeSync } from "node:fs";
import { FlowProducer, Queue, Worker } from "bullmq";
import { Logger, makeWorkerUtils, run } from "graphile-worker";

const { ENTRANT, WORKLOAD, DATABASE_URL, REDIS_PORT } = process.env;
const JOBS = Number(process.env.JOBS);
const SLOTS = 200;
const KEYS = 1000;
const LINKS = 5;
const TALLY = openSync(process.env.TALLY, "a");

function finish() {
  writeSync(TALLY, "x");
  if (WORKLOAD === "failing") throw new Error("declined");
}

async function inBulk(count, make, add) {
  for (let first = 0; first < count; first += 1000) {
    const length = Math.min(1000, count - first);
    await add(Array.from({ length }, (_, offset) => make(first + offset)));
  }
}

const postgres = { connectionString: DATABASE_URL, logger: new Logger(() => () => {}) };
const graphile = {
  async fill() {
    const utils = await makeWorkerUtils(postgres);
    await utils.migrate();
    const make = (number) => ({
      identifier: "job",
      payload: { number },
      queueName: WORKLOAD === "keyed" ? String(number % KEYS) : undefined,
      maxAttempts: 1,
    });
    await inBulk(JOBS, make, (jobs) => utils.addJobs(jobs));
  },
  work() {
    async function job(payload, helpers) {
      if (WORKLOAD === "follow-up") await helpers.addJob("unserved", payload);
      finish();
    }
    const worker = {
      concurrentJobs: 24,
      maxPoolSize: 25,
      // With a local queue, jobs of one key would overlap.
      localQueue: { size: WORKLOAD === "keyed" ? -1 : SLOTS },
      completeJobBatchDelay: 0,
      failJobBatchDelay: 0,
    };
    return run({ ...postgres, taskList: { job }, preset: { worker } });
  },
};

const redis = { connection: { host: "127.0.0.1", port: Number(REDIS_PORT) } };
const bullmq = {
  fill() {
    if (WORKLOAD !== "chain") {
      const queue = new Queue("served", redis);
      const opts = { attempts: 3, backoff: 3_600_000 };
      const make = (number) => ({ name: "job", data: { number }, opts });
      return inBulk(JOBS, make, (jobs) => queue.addBulk(jobs));
    }
    const flows = new FlowProducer(redis);
    function make(number, links = LINKS) {
      const children = links > 1 ? [make(number, links - 1)] : [];
      return { name: "job", queueName: "served", data: { number }, children };
    }
    return inBulk(JOBS / LINKS, make, (chains) => flows.addBulk(chains));
  },
  work() {
    const unserved = new Queue("unserved", redis);
    async function handle(job) {
      if (WORKLOAD === "follow-up") await unserved.add("job", job.data);
      if (WORKLOAD === "progress") await job.updateProgress(50);
      finish();
    }
    return new Worker("served", handle, { ...redis, concurrency: SLOTS });
  },
};

const role = process.argv[2];
await (ENTRANT === "bullmq" ? bullmq : graphile)[role]();
if (role === "fill") process.exit(0);
