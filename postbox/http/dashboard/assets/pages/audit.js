import { getPage } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { when } from "../lib/format.js";
import { card, empty, heading, note, pager, table } from "../lib/parts.js";

export default async function () {
  const page = await getPage("/api/audit");
  return [
    heading(
      "Audit trail",
      "Sign-ins and changes, from the dashboard, the API and the command line.",
    ),
    card(
      null,
      table(
        page.items,
        {
          Action: ({ action, detail }) => [
            h("code", null, action),
            Object.keys(detail).length > 0 && note(JSON.stringify(detail).slice(0, 400)),
          ],
          Who: ({ actor }) => actor,
          From: ({ address }) => address,
          "#When": ({ at }) => when(at),
        },
        empty("Nothing has been changed yet"),
      ),
    ),
    pager(page, "Older"),
  ];
}
