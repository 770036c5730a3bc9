import { get, getPage, query } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { compact, when } from "../lib/format.js";
import {
  badge,
  card,
  empty,
  heading,
  link,
  note,
  padded,
  pager,
  table,
  tabs,
} from "../lib/parts.js";
import { importEnded, importMeter } from "./import_parts.js";
import { platformTitle } from "./profile_parts.js";

export const every = 1;

export default async function (id) {
  const [run, page] = await Promise.all([
    get(`/api/imports/${id}`),
    getPage(`/api/imports/${id}/items`, { state: query.state }),
  ]);
  const counts = [
    ["", "All", run.total + run.skipped],
    ["pending", "Pending", run.total - run.done - run.failed],
    ["done", "Done", run.done],
    ["failed", "Failed", run.failed],
    ["skipped", "Skipped", run.skipped],
  ];
  return [
    heading(`Import ${id}`, [badge(run.state), ` From ${run.source}, `, when(run.created_at)]),
    card(null, padded(importMeter(run), importEnded(run))),
    tabs(
      "state",
      counts.map(([state, label, amount]) => [state, label, compact(amount)]),
    ),
    card(
      null,
      table(
        page.items,
        {
          Text: ({ text, reason, profile_id: profile }) => [
            h("span", { class: "clipped" }, profile ? link(text, `/profiles/${profile}`) : text),
            note(reason),
          ],
          "#Row": (item) => item.row,
          "Read as": ({ platform, kind }) => platform && `${platformTitle(platform)} ${kind}`,
          State: (item) => badge(item.state),
        },
        empty("No rows in this state"),
      ),
    ),
    pager(page),
  ];
}
