import { asking, go } from "../lib/actions.js";
import { get, getAll, getPage, post, send, withArguments } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, duration, localTime, moment, number, secondsBetween } from "../lib/format.js";
import { allows, jobButton, MASK, UNSTARTED } from "../lib/jobs.js";
import { isAmong, markButton } from "../lib/marks.js";
import {
  badge,
  card,
  code,
  columns,
  facts,
  field,
  heading,
  link,
  meter,
  note,
  notice,
  padded,
  row,
  toneOf,
} from "../lib/parts.js";
import { messageButton, stepsCard } from "../lib/steps.js";

export const every = 2;
const LINES_KEPT = 200;
const UNFOLDED_LINES = 20;
const MOST_FOLDS = 50;
const LEVEL_TONES = { warning: "warn", error: "bad", critical: "bad" };
const pretty = (value) => JSON.stringify(value, null, 2);

export default async function (id) {
  const route = `/api/jobs/${id}`;
  const [job, attempts, logs, marks, steps, unread] = await Promise.all([
    get(route),
    getAll(`${route}/attempts`, { limit: 50 }),
    get(`${route}/logs`, { limit: 1000 }),
    getAll("/api/marks"),
    getPage(`${route}/steps`, { limit: 200 }),
    getAll(`${route}/messages`),
  ]);
  const why =
    job.wait_reason ?? (job.state === "ready" ? (await get(`${route}/why`)).reason : null);
  const [done, total] = job.progress ?? [];
  return [
    heading(
      job.name,
      [badge(job.state), ` job #${job.id}`],
      jobButton("retry", job, "primary"),
      jobButton("run", job, "primary"),
      messageButton(job, steps.items),
      editAndRetryButton(job),
      editButton(job),
      jobButton("cancel", job, "danger"),
      deleteButton(job),
    ),
    why && notice("calm", h("strong", null, "Why it waits: "), why),
    job.finished_at &&
      job.error &&
      notice(toneOf(job.state), h("span", { class: "clipped" }, job.error)),
    job.progress &&
      card(
        "Progress",
        padded(meter(total, "Progress", [done, "accent"]), `${number(done)} of ${number(total)}`),
      ),
    columns(
      card("Details", padded(details(job)), silenceButton(job, marks)),
      card("Timeline", padded(timeline(job, attempts))),
    ),
    columns(
      card("Arguments", padded(folded(job.args))),
      job.result !== null && card("Result", padded(folded(job.result))),
    ),
    stepsCard(job, steps, unread),
    attempts.length > 0 && card("Failed attempts", padded(attempts.map(failedAttempt))),
    logs.items.length > 0 &&
      card(logs.next ? "Log: the newest 1,000 lines" : "Log", padded(logByAttempt(logs.items))),
  ];
}

const details = (job) =>
  facts({
    Name: link(job.name, "/jobs", { name: job.name }),
    Queue: link(job.queue, "/jobs", { queue: job.queue }),
    Priority: job.priority,
    "Tries spent": job.attempts,
    "Part of": job.flow && link(`Flow ${job.flow}`, `/flows/${job.flow}`),
    Tags: job.tags && row(job.tags.map((tag) => link(tag, "/jobs", { tag }))),
    Metrics: link("Charts for this name", "/charts", { name: job.name }),
  });

/**
 * JSON that is too long to take in shows as its top-level fields, of which the long ones open on a
 * click.
 */
function folded(value) {
  const lines = (each) => pretty(each).split("\n").length;
  const fields = Object.entries(lines(value) > UNFOLDED_LINES ? value : {});
  if (!fields.length || fields.length > MOST_FOLDS) return code(pretty(value));
  return fields.map(([name, each]) =>
    h(
      "details",
      { open: lines(each) === 1, "data-key": `field ${name}` },
      h(
        "summary",
        null,
        h("code", null, name),
        lines(each) > 1 && h("small", { class: "muted" }, ` ${count(lines(each), "line")}`),
      ),
      code(pretty(each)),
    ),
  );
}

function timeline(job, attempts) {
  const ran = (from, to) => (from ? `after running ${duration(secondsBetween(from, to))}` : "");
  const events = [
    ["plain", "Queued", job.created_at],
    ...attempts
      .toReversed()
      .map((one) => [
        "warn",
        `Try ${one.attempt} failed ${ran(one.started_at, one.failed_at)}`,
        one.failed_at,
      ]),
  ];
  if (job.state === "running") {
    events.push(["busy", "Started", job.started_at]);
  } else if (job.state === "succeeded") {
    events.push(["busy", "Started", job.started_at]);
    events.push(["good", `Succeeded ${ran(job.started_at, job.finished_at)}`, job.finished_at]);
  } else if (job.finished_at) {
    const ending = job.state === "failed" ? "Failed for good" : "Cancelled";
    events.push([toneOf(job.state), ending, job.finished_at]);
  } else if (job.ready_at) {
    events.push(["calm", "Due", job.ready_at]);
  }
  return h(
    "ol",
    { class: "timeline" },
    events.map(([tone, text, at]) => h("li", { class: tone }, text, note(moment(at)))),
  );
}

const failedAttempt = ({ attempt, failed_at: at, error, traceback }, place) =>
  h(
    "details",
    { open: place === 0, "data-key": `${attempt} ${at}` },
    h("summary", null, h("strong", null, `Try ${attempt}: `), error.slice(0, 200)),
    code(traceback ?? error),
  );

function logByAttempt(newestFirst) {
  const line = ({ at, level, message }) =>
    h(
      "li",
      { class: LEVEL_TONES[level] },
      h("time", { datetime: at, title: moment(at) }, localTime(at).slice(11)),
      h("b", null, level),
      h("span", null, message),
    );
  return [...Map.groupBy(newestFirst, ({ attempt }) => attempt)].map(([attempt, lines], place) =>
    h(
      "details",
      { open: place === 0, "data-key": `log ${attempt}` },
      h(
        "summary",
        null,
        h("strong", null, `Try ${attempt}: `),
        lines.length === LINES_KEPT && "the last ",
        count(lines.length, "line"),
      ),
      h("ol", { class: "log", tabindex: 0 }, lines.toReversed().map(line)),
    ),
  );
}

function silenceButton({ name }, marks) {
  const mark = { kind: "silenced-name", value: name };
  return markButton(isAmong(marks, mark) ? "DELETE" : "PUT", mark, " this name");
}

const maskHint = ({ args }) =>
  Object.values(args).includes(MASK) && `An argument that still shows ${MASK} keeps its value.`;
const argumentsField = (job) =>
  field("Arguments, as JSON", { name: "args", rows: 8, value: pretty(job.args) });

/** An unchanged time is not sent, so that the job keeps its place in line. */
const editButton = (job) =>
  UNSTARTED.includes(job.state) &&
  asking("Edit", () => ({
    title: `Edit job ${job.id}`,
    text: maskHint(job),
    fields: [
      argumentsField(job),
      columns(
        field("Queue", { name: "queue", required: true, value: job.queue }),
        field("Priority; higher runs first", {
          name: "priority",
          type: "number",
          required: true,
          value: job.priority,
        }),
      ),
      job.ready_at &&
        field("Due, in your time zone", {
          name: "at",
          type: "datetime-local",
          step: 1,
          required: true,
          value: localTime(job.ready_at),
        }),
    ],
    confirm: "Save",
    async act({ args, queue, priority, at }) {
      const isMoved = at && Date.parse(at) !== Date.parse(localTime(job.ready_at));
      const changes = { queue, priority: Number(priority), at: isMoved ? new Date(at) : null };
      await send(
        "PATCH",
        `/api/jobs/${job.id}`,
        args === pretty(job.args) ? changes : withArguments(args, changes),
      );
      return `Job ${job.id} is changed.`;
    },
  }));

const editAndRetryButton = (job) =>
  allows("retry", job.state) &&
  asking("Edit and retry", () => ({
    title: `Retry job ${job.id} with other arguments`,
    text: maskHint(job),
    fields: argumentsField(job),
    confirm: "Retry",
    async act({ args }) {
      await post(`/api/jobs/${job.id}/retry`, withArguments(args));
      return `Job ${job.id} is queued again.`;
    },
  }));

const deleteButton = (job) =>
  allows("delete", job.state) &&
  asking(
    "Delete",
    () => ({
      title: `Delete job ${job.id}?`,
      text: "Its arguments, result and errors go with it. It cannot be undone.",
      confirm: "Yes, delete",
      act: () => send("DELETE", `/api/jobs/${job.id}`).then(() => go("/jobs")),
    }),
    "danger",
  );
