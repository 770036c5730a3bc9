import { getPage, query } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { flowEnded, flowMeter, flowTitle } from "../lib/flows.js";
import { duration, number, secondsBetween, when } from "../lib/format.js";
import {
  badge,
  card,
  choicesOf,
  empty,
  heading,
  link,
  note,
  pager,
  table,
  tabs,
} from "../lib/parts.js";

export default async function () {
  const page = await getPage("/api/flows", { state: query.state });
  return [
    heading(
      "Batches and chains",
      "A batch runs its members side by side, and a chain one after another.",
    ),
    tabs("state", choicesOf("All", ["running", "succeeded", "failed", "cancelled"])),
    card(
      null,
      table(
        page.items,
        {
          Name: (flow) => [
            link(flowTitle(flow), `/flows/${flow.id}`),
            note(`${flow.kind} #${flow.id}`),
          ],
          State: (flow) => badge(flow.state),
          Progress: (flow) => [note(flowEnded(flow)), flowMeter(flow)],
          "#Failed": (flow) => number(flow.failed),
          "#Took": (flow) => duration(secondsBetween(flow.created_at, flow.finished_at)),
          "#Created": (flow) => when(flow.created_at),
        },
        empty(
          "None here",
          "Dispatch one with ",
          h("code", null, "batch(...)"),
          " or ",
          h("code", null, "chain(...)"),
          ".",
        ),
      ),
    ),
    pager(page, "Older"),
  ];
}
