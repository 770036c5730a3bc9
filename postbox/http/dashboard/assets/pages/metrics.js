import { get, getAll, here, query } from "../lib/api.js";
import { ended, runCharts } from "../lib/chart.js";
import { h } from "../lib/dom.js";
import { duration, number, ratio, sum } from "../lib/format.js";
import { card, columns, heading, link, table, tabs } from "../lib/parts.js";

export const every = 10;
const SPANS = [
  ["15m", "15 minutes"],
  ["1h", "Hour"],
  ["6h", "6 hours"],
  ["24h", "Day"],
  ["7d", "Week"],
];
const SUMMED = ["started", "succeeded", "retried", "failed", "run_seconds", "wait_seconds"];

export default async function () {
  const { span, queue, name, host } = query;
  const asked = { span, queue, name, host };
  const [series, jobs, hosts] = await Promise.all([
    get("/api/metrics", asked),
    getAll("/api/metrics/jobs", asked),
    getAll("/api/metrics/hosts", asked),
  ]);
  const charts = runCharts(series);
  const subject = [name ?? "all jobs", queue && `in queue ${queue}`, host && `on ${host}`]
    .filter(Boolean)
    .join(" ");
  return [
    heading(
      "Metrics",
      queue || name || host
        ? [`For ${subject}. `, link("Show everything", "/charts", { span })]
        : "Choose a queue, a job or a host below to chart it alone.",
    ),
    tabs("span", SPANS, "1h"),
    columns(charts.throughput, charts.failures),
    columns(charts.wait, charts.runTime),
    jobs.length > 0 && [
      card("By queue", totals(jobs, "queue", "Queue")),
      card("By job", totals(jobs, "name", "Job")),
      card("By host", totals(hosts, "host", "Host")),
    ],
  ];
}

function totals(runs, by, title) {
  const groups = [...Map.groupBy(runs, (each) => each[by])].map(([name, members]) => ({
    name,
    ...Object.fromEntries(SUMMED.map((field) => [field, sum(members, field)])),
  }));
  return table(
    groups.sort((a, b) => b.started - a.started),
    {
      [title]: ({ name }) => h("a", { href: here({ [by]: name }) }, name),
      "#Succeeded": (group) => number(group.succeeded),
      "#Retried": (group) => number(group.retried),
      "#Failed": (group) =>
        h("span", { class: group.failed > 0 && "bad toned" }, number(group.failed)),
      "#Mean wait": (group) => duration(ratio(group.wait_seconds, group.started)),
      "#Mean run time": (group) => duration(ratio(group.run_seconds, ended(group))),
      "#Total run time": (group) => duration(group.run_seconds),
    },
  );
}
