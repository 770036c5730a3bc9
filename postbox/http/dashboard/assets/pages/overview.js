import { get, url } from "../lib/api.js";
import { ended, runCharts } from "../lib/chart.js";
import { h } from "../lib/dom.js";
import { compact, count, duration, number, percent, ratio, sum } from "../lib/format.js";
import { budgetUse } from "../lib/limits.js";
import { card, columns, empty, heading, link, notice, padded, stats, table } from "../lib/parts.js";
import { backlog, queueName } from "../lib/queues.js";

const GRAVE = ["no_workers", "failure_spike"];
const SHOWN = 6;

export default async function () {
  const [state, series] = await Promise.all([get("/api/overview"), get("/api/metrics")]);
  const charts = runCharts(series);
  const budgets = state.limits.filter(({ rule }) => rule.daily != null);
  const hosts = new Set(state.processes.map(({ host }) => host));
  return [
    heading(
      "Overview",
      `${count(state.processes.length, "worker")} on ${count(hosts.size, "host")}`,
    ),
    attention(state),
    figures(state, series.points),
    columns(charts.throughput, charts.failures, charts.wait),
    columns(
      card("Busiest queues", busiest(state), link("All queues", "/queues")),
      budgets.length > 0 &&
        card("Today's budgets", padded(budgets.map(budgetUse)), link("All limits", "/limits")),
    ),
  ];
}

function attention({ alerts, queues }) {
  const entry = (tone, text, page) => h("a", { class: `notice ${tone}`, href: url(page) }, text);
  const entries = [
    ...alerts.map(({ kind, summary, page }) =>
      entry(GRAVE.includes(kind) ? "bad" : "warn", summary, page),
    ),
    ...queues
      .filter(({ paused }) => paused)
      .map(({ name }) => entry("plain", `Queue ${name} is paused.`, "/queues")),
  ];
  const rest = entries.splice(SHOWN);
  return h(
    "section",
    { class: "attention", "aria-label": "Needs attention" },
    entries.length ? entries : notice("good", "All is well. Nothing needs attention."),
    rest.length > 0 &&
      h(
        "details",
        null,
        h("summary", null, `${rest.length} more`),
        h("div", { class: "attention" }, rest),
      ),
  );
}

function figures({ queues, processes, recent, failed_jobs: failed }, lastHour) {
  const runs = sum(lastHour, ended);
  const oldest = queues.reduce((a, b) => (b.oldest_age > a.oldest_age ? b : a), { oldest_age: 0 });
  const slots = sum(
    processes.flatMap(({ pools }) => pools),
    "slots",
  );
  return stats(
    ["Runs a minute", compact(sum(recent, ended) / 15), "in the last 15 minutes"],
    [
      "Success rate",
      percent(ratio(sum(lastHour, "succeeded"), runs)),
      `of ${compact(runs)} in an hour`,
    ],
    ["Running", number(sum(queues, "running")), `of ${count(slots, "slot")}`],
    ["Ready", compact(sum(queues, "ready")), `and ${compact(sum(queues, "scheduled"))} scheduled`],
    [
      "Longest wait",
      duration(oldest.oldest_age),
      oldest.name ? `in ${oldest.name}` : "no job is due",
    ],
    [
      "Failed jobs",
      compact(failed),
      failed ? link("See the causes", "/failures") : "none to look at",
      failed ? "bad" : null,
    ],
  );
}

function busiest({ queues, recent }) {
  const total = (queue, amount) =>
    sum(
      recent.filter((each) => each.queue === queue.name),
      amount,
    );
  const runs = (queue) => total(queue, ended);
  const busy = queues.filter((queue) => queue.ready || queue.running || runs(queue));
  return table(
    busy.sort((a, b) => b.ready - a.ready || runs(b) - runs(a)).slice(0, SHOWN),
    {
      Queue: queueName,
      "#Ready": (queue) => backlog(queue, "ready"),
      "#Running": (queue) => backlog(queue, "running"),
      "#Runs in 15 min": (queue) => number(runs(queue)),
      "#Mean run time": (queue) => duration(ratio(total(queue, "run_seconds"), runs(queue))),
    },
    empty(
      "All queues are idle",
      "Queue a job with ",
      h("code", null, "postbox dispatch"),
      ", or on the ",
      link("Jobs", "/jobs"),
      " page.",
    ),
  );
}
