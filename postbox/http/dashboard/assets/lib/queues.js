// How a queue shows in a table.
import { h } from "./dom.js";
import { compact, number } from "./format.js";
import { badge, link } from "./parts.js";

export const queueName = ({ name, paused }) => [
  link(name, "/jobs", { queue: name }),
  " ",
  paused && badge("paused"),
];

export function backlog(queue, state) {
  const jobs = queue[state];
  if (!jobs) return h("span", { class: "muted" }, "0");
  return link(queue.estimated && jobs >= 500 ? `≈ ${compact(jobs)}` : number(jobs), "/jobs", {
    queue: queue.name,
    state,
  });
}
