import { asking, go } from "../lib/actions.js";
import { get, post, send, withArguments } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { duration, moment, number, secondsBetween } from "../lib/format.js";
import { allows, jobButton } from "../lib/jobs.js";
import {
  badge, card, code, columns, facts, field, heading, link, meter, note, notice, padded, row, toneOf,
} from "../lib/parts.js";

export const every = 2;
const pretty = (value) => JSON.stringify(value, null, 2);

export default async function (id) {
  const [job, { items: attempts }] = await Promise.all([get(`/api/jobs/${id}`), get(`/api/jobs/${id}/attempts`, { limit: 50 })]);
  const why = job.wait_reason ?? (job.state === "ready" ? (await get(`/api/jobs/${id}/why`)).reason : null);
  const [done, total] = job.progress ?? [];
  return [
    heading(job.name, [badge(job.state), ` job #${job.id}`],
      jobButton("retry", job, "primary"), editButton(job), jobButton("run", job, "primary"), cancelButton(job), deleteButton(job)),
    why && notice("calm", h("strong", null, "Why it waits: "), why),
    job.finished_at && job.error && notice(toneOf(job.state), h("span", { class: "clipped" }, job.error)),
    job.progress && card("Progress", padded(meter(total, "Progress", [done, "accent"]), `${number(done)} of ${number(total)}`)),
    columns(card("Details", padded(details(job))), card("Timeline", padded(timeline(job, attempts)))),
    columns(card("Arguments", padded(code(pretty(job.args)))), job.result !== null && card("Result", padded(code(pretty(job.result))))),
    attempts.length > 0 && card("Failed attempts", padded(attempts.map(failedAttempt))),
  ];
}

const details = (job) => facts({
  Name: link(job.name, "/jobs", { name: job.name }),
  Queue: link(job.queue, "/jobs", { queue: job.queue }),
  Priority: job.priority,
  "Tries spent": job.attempts,
  "Part of": job.flow && link(`Flow ${job.flow}`, `/flows/${job.flow}`),
  Tags: job.tags && row(job.tags.map((tag) => link(tag, "/jobs", { tag }))),
  Metrics: link("Charts for this name", "/charts", { name: job.name }),
});

function timeline(job, attempts) {
  const ran = (from, to) => (from ? `after running ${duration(secondsBetween(from, to))}` : "");
  const events = [
    ["plain", "Queued", job.created_at],
    ...attempts.toReversed().map((one) => ["warn", `Try ${one.attempt} failed ${ran(one.started_at, one.failed_at)}`, one.failed_at]),
  ];
  if (job.state === "running" || job.state === "succeeded") events.push(["busy", "Started", job.started_at]);
  if (job.state === "succeeded") events.push(["good", `Succeeded ${ran(job.started_at, job.finished_at)}`, job.finished_at]);
  else if (job.finished_at) events.push([toneOf(job.state), job.state === "failed" ? "Failed for good" : "Cancelled", job.finished_at]);
  else if (job.ready_at && job.state !== "running") events.push(["calm", "Due", job.ready_at]);
  return h("ol", { class: "timeline" }, events.map(([tone, text, at]) => h("li", { class: tone }, text, note(moment(at)))));
}

const failedAttempt = ({ attempt, failed_at: at, error, traceback }, place) =>
  h("details", { open: place === 0, "data-key": `${attempt} ${at}` },
    h("summary", null, h("strong", null, `Try ${attempt}: `), error.slice(0, 200)),
    code(traceback ?? error));

const editButton = (job) => allows("retry", job.state) && asking("Edit and retry", () => ({
  title: `Retry job ${job.id} with other arguments`,
  text: "An argument that still shows ******** keeps its value.",
  fields: field("Arguments, as JSON", { name: "args", rows: 10, value: pretty(job.args) }),
  confirm: "Retry",
  async act({ args }) {
    await post(`/api/jobs/${job.id}/retry`, withArguments(args));
    return `Job ${job.id} is queued again.`;
  },
}));

const cancelButton = (job) => jobButton("cancel", job, "danger");

const deleteButton = (job) => allows("delete", job.state) && asking("Delete", () => ({
  title: `Delete job ${job.id}?`,
  text: "Its arguments, result and errors go with it. It cannot be undone.",
  confirm: "Yes, delete",
  act: () => send("DELETE", `/api/jobs/${job.id}`).then(() => go("/jobs")),
}), "danger");
