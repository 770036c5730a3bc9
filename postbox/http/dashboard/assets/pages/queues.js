import { action, asking } from "../lib/actions.js";
import { get, path, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, duration, number, sum, when } from "../lib/format.js";
import { badge, card, empty, field, heading, link, meter, note, row, table } from "../lib/parts.js";
import { backlog, queueName } from "../lib/queues.js";

export default async function () {
  const { queues, processes, obstacles } = await get("/api/overview");
  const reasons = ({ name }) => [
    ...new Set(obstacles.filter(({ queue }) => queue === name).map(({ reason }) => reason)),
  ];
  return [
    heading(
      "Queues",
      "A pause or a new size reaches every host, and outlasts restarts.",
      allButton(
        "Pause all",
        "pause",
        queues.filter(({ paused }) => !paused),
      ),
      allButton(
        "Resume all",
        "resume",
        queues.filter(({ paused }) => paused),
      ),
    ),
    card(
      null,
      table(queues, {
        Queue: (queue) => [
          queueName(queue),
          !queue.paused &&
            reasons(queue)
              .slice(0, 3)
              .map((reason) => note(reason)),
        ],
        "#Ready": (queue) => backlog(queue, "ready"),
        "#Scheduled": (queue) => backlog(queue, "scheduled"),
        "#Waiting": (queue) => backlog(queue, "waiting"),
        "#Oldest": (queue) => duration(queue.oldest_age),
        "#Expected wait": (queue) => duration(queue.expected_wait),
        "Slots in use": slots,
        "": (queue) => [pauseButton(queue), resizeButton(queue)],
      }),
    ),
    card(
      "Processes",
      table(
        processes,
        {
          Host: ({ host, pid, stopping }) => [
            host,
            " ",
            stopping && badge("stopping"),
            note(`pid ${pid}`),
          ],
          Started: (process) => when(process.started_at),
          "Last seen": (process) => when(process.seen_at),
          Jobs: ({ id }) => link("Running now", "/jobs", { process: id, state: "running" }),
          Pools: pools,
        },
        empty("No worker is running", "Start one with ", h("code", null, "postbox serve"), "."),
      ),
      processes.length > 0 && restartButton(),
    ),
  ];
}

function slots({ running, slots, resized_to: size }) {
  if (!slots) return h("span", { class: "muted" }, running ? number(running) : "no slots");
  const text = `${number(running)} of ${number(slots)}`;
  return [note(text, size && " · resized"), meter(slots, text, [running, "accent"])];
}

function pools({ pools, missing }) {
  const running = sum(
    pools.flatMap(({ queues }) => queues),
    "running",
  );
  const allSlots = count(sum(pools, "slots"), "slot");
  const share = ({ queue, running, slots }) =>
    h("span", { class: "chip" }, `${queue} ${running}/${slots}`);
  const { own = [], shared = [] } = Object.groupBy(pools, ({ queues }) =>
    queues.length > 1 ? "shared" : "own",
  );
  const groups = [
    own.length > 0 &&
      h(
        "div",
        null,
        note("Each with its own slots"),
        row(own.map(({ queues }) => share(queues[0]))),
      ),
    shared.map(({ name, balance, slots, queues }) =>
      h(
        "div",
        null,
        note(`${name ?? "A pool"} shares ${count(slots, "slot")}, with ${balance} balancing`),
        row(queues.map(share)),
      ),
    ),
  ];
  return [
    h(
      "details",
      null,
      h("summary", null, `${count(pools.length, "pool")}, ${running} of ${allSlots} in use`),
      h("div", { class: "stack" }, groups),
    ),
    Object.entries(missing).map(([job, reason]) => note(`Cannot run ${job}: ${reason}`)),
  ];
}

const steer = (name, verb) => post(path`/api/queues/${name}/${verb}`);

const allButton = (label, verb, queues) =>
  queues.length > 0 &&
  asking(label, () => ({
    title: `${label}?`,
    text: `This applies to ${count(queues.length, "queue")}, on every host.`,
    confirm: `Yes, ${verb}`,
    act: () =>
      Promise.all(queues.map(({ name }) => steer(name, verb))).then(
        () => `${count(queues.length, "queue")} ${verb}d.`,
      ),
  }));

function pauseButton({ name, paused }) {
  return action(paused ? "Resume" : "Pause", async () => {
    await steer(name, paused ? "resume" : "pause");
    return paused
      ? `Queue ${name} is running again.`
      : `Queue ${name} is paused. Its running jobs go on.`;
  });
}

const resizeButton = ({ name, resized_to: size }) =>
  asking("Resize", () => ({
    title: `Resize ${name}`,
    text: "Leave it empty to go back to the configured number.",
    fields: field("Slots in each process", { name: "slots", type: "number", min: 1, value: size }),
    confirm: "Resize",
    async act({ slots }) {
      await post(path`/api/queues/${name}/resize`, { concurrency: slots ? Number(slots) : null });
      return `Queue ${name} is resized.`;
    },
  }));

const restartButton = () =>
  asking(
    "Restart all",
    () => ({
      title: "Restart every worker?",
      text:
        "Each finishes its running jobs and exits. " +
        "Only a supervisor starts it again, and this dashboard is away until then.",
      confirm: "Restart",
      async act() {
        const { processes } = await post("/api/processes/restart");
        return `Asked ${count(processes, "worker")} to restart.`;
      },
    }),
    "danger",
  );
