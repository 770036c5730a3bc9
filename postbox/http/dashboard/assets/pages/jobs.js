import { asking, go } from "../lib/actions.js";
import { get, getAll, here, isAdmin, post, query, withArguments } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { compact, count, duration, moment, secondsBetween, sum, when } from "../lib/format.js";
import { ACTIONS, allows, bulkButton, jobButton, MASK } from "../lib/jobs.js";
import {
  badge,
  card,
  choicesOf,
  columns,
  empty,
  field,
  filters,
  heading,
  link,
  meter,
  notice,
  pager,
  row,
  table,
  tabs,
} from "../lib/parts.js";

const LIVE = ["running", "ready", "scheduled", "waiting"];
const PAGE_SIZE = 50;
const SEARCH_MS = 10_000;
const { queue, name, tag, q, arg, hide, cause, flow, process } = query;
const state = query.state === "silenced" ? "succeeded" : query.state;
const isNarrowed = Boolean(queue || name || tag || q || arg || hide || cause || flow || process);
const matching = {
  state: state && [state],
  arg: arg && [arg],
  hide: hide?.split(/\s*,\s*/),
  flow: flow && Number(flow),
  queue,
  name,
  tag,
  q,
  cause,
  process,
  // A search finds silenced jobs too.
  silenced: query.state === "silenced" || (isNarrowed ? null : false),
};
let kinds;

/**
 * A request searches for a second at most.
 * Go on until the page is full, showing what there is meanwhile.
 */
export default async function (_, showSoFar) {
  kinds ??= await getAll("/api/kinds");
  const began = performance.now();
  let [overview, page] = await Promise.all([
    get("/api/overview"),
    extend({ items: [], next: query.cursor }),
  ]);
  while (page.next && page.items.length < PAGE_SIZE && performance.now() - began < SEARCH_MS) {
    showSoFar(view(overview, page, true));
    page = await extend(page);
  }
  return view(overview, page, false);
}

async function extend({ items, next }) {
  const found = await get("/api/jobs", {
    ...matching,
    limit: PAGE_SIZE - items.length,
    cursor: next,
  });
  return { ...found, items: [...items, ...found.items] };
}

function view(overview, page, isSearching) {
  const names = kinds.map((kind) => kind.name);
  const amount = (each) =>
    LIVE.includes(each) ? sum(overview.queues, each) : each === "failed" && overview.failed_jobs;
  const states = choicesOf("All", [...LIVE, "succeeded", "failed", "cancelled", "silenced"]);
  return [
    heading("Jobs", null, newJobButton(names)),
    tabs(
      "state",
      states.map(([each, label]) => [
        each,
        label,
        !isNarrowed && amount(each) ? compact(amount(each)) : null,
      ]),
    ),
    filters({
      "Text in arguments or error": { name: "q", type: "search" },
      Name: { name: "name", suggestions: names },
      Queue: { name: "queue", suggestions: overview.queues.map((each) => each.name) },
      Tag: { name: "tag", suggestions: seenIn(page, (job) => job.tags ?? []) },
      Argument: {
        name: "arg",
        placeholder: "user_id=7",
        pattern: "[^=]+=.*",
        title: "name=value",
        suggestions: seenIn(page, argumentFilters),
      },
      "Hide names": { name: "hide", suggestions: names },
    }),
    row(
      ["cause", "flow", "process"].map(
        (each) =>
          query[each] &&
          h("a", { class: "chip", href: here({ [each]: null }) }, `${each}: ${query[each]} ×`),
      ),
    ),
    page.searched_to && reach(page.searched_to, isSearching),
    card(page.items.length ? "Newest first" : null, list(page), bulkButtons()),
    !isSearching && pager(page, page.items.length < PAGE_SIZE ? "Search older jobs" : "Older"),
  ];
}

const seenIn = ({ items }, values) => [...new Set(items.flatMap(values))].sort().slice(0, 200);
const argumentFilters = ({ args }) =>
  Object.entries(args)
    .filter(([, value]) => typeof value !== "object" && value !== MASK && String(value).length < 60)
    .map((pair) => pair.join("="));

function reach({ id, created_at: queued }, isSearching) {
  const searched = isSearching ? "Still searching. So far" : "Searched";
  const text = `${searched} back to job #${id}, queued ${moment(queued)}.`;
  return h("div", { role: "status", "data-key": "reach" }, notice("plain", text));
}

function nothingFound(hasOlder) {
  if (!isNarrowed && !state)
    return empty("No jobs yet", "Jobs show here from the moment they are queued.");
  if (hasOlder) return empty("Nothing found so far", "There are older jobs to search.");
  if (query.state === "silenced" && !isNarrowed) {
    const way = link("Silence a job's name or a tag", "/monitoring");
    return empty("No silenced job has succeeded", way);
  }
  return empty("No job matches", link("Show all jobs", "/jobs"));
}

function list({ items, next }) {
  return table(
    items,
    {
      Job: jobCell,
      Queue: (job) => job.queue,
      State: (job) => [
        badge(job.state),
        job.progress &&
          meter(job.progress[1], job.progress.join(" of "), [job.progress[0], "accent"]),
      ],
      "#Tries": (job) => job.attempts,
      "#Run time": (job) =>
        duration(
          secondsBetween(job.started_at, job.state === "running" ? Date.now() : job.finished_at),
        ),
      "#When": (job) =>
        when(
          job.finished_at ??
            (job.state === "running" ? job.started_at : job.ready_at) ??
            job.created_at,
        ),
      "": (job) => [jobButton("retry", job), jobButton("run", job)].filter(Boolean),
    },
    nothingFound(next),
  );
}

function jobCell(job) {
  const box = h("input", { type: "checkbox", value: job.id, "aria-label": `Select job ${job.id}` });
  const id = h("small", { class: "muted" }, `#${job.id}`);
  const about = h("div", null, link(job.name, `/jobs/${job.id}`), " ", id, summary(job));
  return h("div", { class: "picked" }, isAdmin && box, about);
}

function summary({ args, error, wait_reason: reason, state }) {
  const shown = Object.entries(args)
    .map(([key, value]) => `${key}=${JSON.stringify(value)}`)
    .join(" ");
  const line = (text, style = "") =>
    text && h("small", { class: `note clipped ${style}` }, text.slice(0, 300));
  return [
    line(shown),
    line(reason, "calm toned"),
    state !== "cancelled" && line(error, "bad toned"),
  ];
}

function bulkButtons() {
  const choose = () => {
    const ids = [...document.querySelectorAll("tbody :checked")].map((box) => Number(box.value));
    if (ids.length) return [`the ${count(ids.length, "selected job")}`, { ids }];
    const spared = !query.state || query.state === "succeeded" ? " that is not silenced" : "";
    const narrowed = isNarrowed ? " that matches this search" : spared;
    const which = `every ${query.state ?? ""} job${narrowed}, not only those on this page`;
    return [which, { ...matching, all: true }];
  };
  const offered = Object.keys(ACTIONS).filter((each) => !state || allows(each, state));
  return offered.map((each) => bulkButton(each, `${ACTIONS[each].label}…`, choose));
}

const newJobButton = (names) =>
  asking(
    "New job",
    () => ({
      title: "Queue a job",
      fields: [
        field("Job", { name: "name", choices: names.map((each) => [each, each]), value: name }),
        field("Arguments, as JSON", { name: "args", rows: 6, value: "{}" }),
        columns(
          field("Queue, if not its own", { name: "queue" }),
          field("Delay in seconds", { name: "delay", type: "number", min: 0 }),
        ),
      ],
      confirm: "Queue it",
      async act({ name, args, queue, delay }) {
        const { id } = await post(
          "/api/jobs",
          withArguments(args, { name, queue: queue || null, delay: delay ? Number(delay) : null }),
        );
        go(`/jobs/${id}`);
      },
    }),
    "primary",
  );
