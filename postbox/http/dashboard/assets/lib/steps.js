// A job's steps, and messages to it.
import { asking } from "./actions.js";
import { post, withJson } from "./api.js";
import { h } from "./dom.js";
import { count, duration, moment, secondsBetween, when } from "./format.js";
import { allows, UNSTARTED } from "./jobs.js";
import { badge, card, code, field, link, note, padded, pager, table } from "./parts.js";

const SHORT = 60;

const label = ({ name, number }) => (number > 1 ? `${name} (${number})` : name);

/** `steps` is a page of them. */
export const stepsCard = (job, steps, unread) =>
  (steps.items.length > 0 || unread.length > 0) &&
  card("Steps", [
    table(
      steps.items,
      {
        Step: (step) => [label(step), step.kind !== "step" && note(step.kind)],
        State: (step) => badge(step.state),
        Began: (step) => when(step.started_at),
        "#Took": took,
        Result: outcome,
        "": (step) => retryFromButton(job, step),
      },
      null,
      (step) => step.ordinal,
    ),
    pager(steps, "Later steps"),
    unread.length > 0 && padded(unread.map(unreadLine)),
  ]);

const took = ({ started_at: from, finished_at: to }) => to && duration(secondsBetween(from, to));

const unreadLine = ({ topic, messages }) =>
  h("p", null, `${count(messages, "unread message")}: `, h("code", null, topic));

function outcome(step) {
  const flow = step.flow && note(link(`Flow ${step.flow}`, `/flows/${step.flow}`));
  if (step.error) return [h("span", { class: "clipped" }, step.error), flow];
  if (step.state === "waiting") return [step.until && `until ${moment(step.until)}`, flow];
  return [step.result !== null && result(step), flow];
}

function result({ ordinal, result: value }) {
  const text = JSON.stringify(value);
  if (text.length <= SHORT) return h("code", null, text);
  return h(
    "details",
    { "data-key": `result ${ordinal}` },
    h("summary", null, h("code", null, `${text.slice(0, SHORT)}…`)),
    code(JSON.stringify(value, null, 2)),
  );
}

const retryFromButton = (job, step) =>
  allows("retry", job.state) &&
  asking("Retry from here", () => ({
    title: `Retry job ${job.id} from ${label(step)}?`,
    text: "This step and all later ones are forgotten, so their effects will happen again.",
    confirm: "Yes, retry",
    async act() {
      await post(`/api/jobs/${job.id}/retry`, { from_step: step.ordinal });
      return `Job ${job.id} is queued again.`;
    },
  }));

export function messageButton(job, steps) {
  const awaited = steps.find(({ kind, state }) => kind === "receive" && state === "waiting");
  return (
    steps.length > 0 &&
    [...UNSTARTED, "running"].includes(job.state) &&
    asking("Send a message", () => ({
      title: `Send a message to job ${job.id}`,
      fields: [
        field("Topic", { name: "topic", required: true, value: awaited?.name }),
        field("Body, as JSON", { name: "body", rows: 6, value: "null" }),
      ],
      confirm: "Send",
      async act({ topic, body }) {
        await post(`/api/jobs/${job.id}/messages`, withJson("body", body, { topic }));
        return "The message is sent.";
      },
    }))
  );
}
