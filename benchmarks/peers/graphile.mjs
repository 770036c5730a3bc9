// graphile-worker's side of the comparison, with its batching turned on.
// entrant.py describes the orders.
import { createInterface } from "node:readline";
import { setTimeout as pause } from "node:timers/promises";
import { Logger, makeWorkerUtils, run } from "graphile-worker";

const BULK = 5000;
const common = { connectionString: process.argv.at(-1), logger: new Logger(() => () => {}) };
const clock = () => Number(process.hrtime.bigint()) / 1e9;
const handled = [];
const stamps = [];
const utils = await makeWorkerUtils(common);
await utils.migrate();

async function start(slots, wait, listening) {
  const empty = ({ number }) => {
    if (listening || !handled.length) stamps.push(clock());
    handled.push(number);
    return wait ? pause(wait * 1000) : undefined;
  };
  // Empty handlers run fastest on few workers, and ones that wait on one for each slot.
  const concurrentJobs = wait ? slots : 24;
  const batching = { localQueue: { size: slots }, completeJobBatchDelay: 0, failJobBatchDelay: 0 };
  await run({
    ...common,
    taskList: { empty },
    preset: { worker: { concurrentJobs, maxPoolSize: 25, ...batching } },
  });
}

const orders = {
  async bulk(count) {
    for (let first = 0; first < count; first += BULK) {
      const length = Math.min(BULK, count - first);
      await utils.addJobs(
        Array.from({ length }, (_, n) => ({ identifier: "empty", payload: { number: first + n } })),
      );
    }
  },
  async single(count) {
    for (let number = 0; number < count; number++)
      await utils.addJob("empty", { number: -1 - number });
  },
  async ping(count) {
    for (let n = 0; n < count; n++) {
      await utils.addJob("empty", { number: Math.round(clock() * 1e6) });
      await pause(30);
    }
  },
  async work(slots, wait) {
    await start(slots, wait, false);
    while (!stamps.length) await pause(10);
    return stamps[0];
  },
  handled: () => handled.length,
  repeats: () => handled.length - new Set(handled).size,
  listen: (slots) => start(slots, 0, true),
  delay(share) {
    const delays = handled.map((sent, n) => stamps[n] - sent / 1e6).slice(20);
    return delays.sort((a, b) => a - b)[Math.floor(delays.length * share)];
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const [order, ...numbers] = line.split(" ");
  const began = clock();
  console.log((await orders[order](...numbers.map(Number))) ?? clock() - began);
}
