import { action, asking } from "../lib/actions.js";
import { get, post, url } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { flowEnded, flowMeter, flowTitle } from "../lib/flows.js";
import { number, when } from "../lib/format.js";
import { outcome } from "../lib/jobs.js";
import { badge, card, heading, link, note, padded, stats, toneOf } from "../lib/parts.js";

export const every = 2;
const SHOWN_OF_NESTED_BATCH = 5;

export default async function (id) {
  const tree = await get(`/api/flows/${id}/tree`);
  const [flow] = tree.flows;
  const members = (label, state) => [
    label,
    number(flow[state]),
    flow[state] > 0 && link("List them", "/jobs", { flow: id, state }),
  ];
  return [
    heading(
      flowTitle(flow),
      [
        badge(flow.state),
        ` ${flow.kind} #${id}, created `,
        when(flow.created_at),
        flow.parent && [", part of ", link(`flow ${flow.parent}`, `/flows/${flow.parent}`)],
      ],
      tree.flows.some(({ failed }) => failed) && retryButton(id),
      !flow.finished_at && cancelButton(id),
    ),
    stats(
      ["Members", number(flow.total), link("List its jobs", "/jobs", { flow: id })],
      members("Succeeded", "succeeded"),
      members("Failed", "failed"),
      members("Cancelled", "cancelled"),
    ),
    card(
      "Flow",
      padded(flowMeter(flow), h("div", { class: "picture", tabindex: 0 }, picture(flow, tree))),
    ),
  ];
}

function picture(flow, tree) {
  const jobs = tree.jobs.filter((job) => job.flow === flow.id);
  const isChain = flow.kind === "chain";
  const all = [
    ...jobs.filter(({ step }) => step >= 0),
    ...tree.flows.filter(({ parent }) => parent === flow.id),
  ];
  all.sort((a, b) => a.step - b.step || (b.state === "failed") - (a.state === "failed"));
  const shown = isChain || flow === tree.flows[0] ? all : all.slice(0, SHOWN_OF_NESTED_BATCH);
  const drawn = shown.map((member) => (member.kind ? picture(member, tree) : step(member)));
  if (flow.total > shown.length)
    drawn.push(
      h(
        "a",
        { class: "step plain", href: url("/jobs", { flow: flow.id }) },
        `${number(flow.total - shown.length)} more`,
      ),
    );
  const arrow = (place) =>
    isChain && place > 0 && h("span", { class: "arrow", "aria-label": "then" }, "→");
  const callbacks = jobs.filter(({ step }) => step < 0);
  return h(
    "div",
    { class: `flow ${flow.kind}` },
    h(
      "header",
      null,
      link(flowTitle(flow), `/flows/${flow.id}`),
      badge(flow.state),
      note(flowEnded(flow)),
    ),
    h(
      "div",
      { class: "members" },
      drawn.map((member, place) => [arrow(place), member]),
    ),
    callbacks.length > 0 && h("footer", null, note("Callbacks"), callbacks.map(step)),
  );
}

const step = ({ id, name, state }) =>
  h("a", { class: `step ${toneOf(state)}`, href: url(`/jobs/${id}`) }, name, note(state));

const retryButton = (id) =>
  action(
    "Retry failed jobs",
    async () => outcome(await post(`/api/flows/${id}/retry`), "queued again"),
    "primary",
  );

const cancelButton = (id) =>
  asking(
    "Cancel",
    () => ({
      title: "Cancel this flow?",
      text: "Every member that has not ended is cancelled, running ones too.",
      confirm: "Yes, cancel",
      act: () => post(`/api/flows/${id}/cancel`).then(() => "The flow is cancelled."),
    }),
    "danger",
  );
