import { getPage, query } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { day, growth, number, signed } from "../lib/format.js";
import { card, empty, filters, heading, link, pager, table, tabs } from "../lib/parts.js";
import { profileCell, workspaceChoices } from "./profile_parts.js";

export const every = 60;
const METRICS = {
  gain: ["Followers gained", signed],
  growth: ["Growth", growth],
  score: ["Score", number],
};

export default async function () {
  const { metric = "gain", period, list, workspace_id, date } = query;
  const [page, workspaces] = await Promise.all([
    getPage("/api/leaderboards", { metric, period, list, workspace_id, date }),
    workspaceChoices(),
  ]);
  const [title, format] = METRICS[metric];
  return [
    heading("Leaderboards", page.items.length ? `As of ${day(page.items[0].day)}.` : null),
    tabs(
      "list",
      [
        ["top", "Top"],
        ["flop", "Flop"],
      ],
      "top",
    ),
    filters(
      {
        By: {
          name: "metric",
          choices: Object.entries(METRICS).map(([name, [label]]) => [name, label]),
        },
        Over: {
          name: "period",
          value: 7,
          choices: [
            [1, "1 day"],
            [7, "7 days"],
            [30, "30 days"],
          ],
        },
        Among: { name: "workspace_id", choices: [["", "All profiles"], ...workspaces] },
        "Day, if not the latest": { name: "date", type: "date" },
      },
      "Show",
    ),
    card(
      null,
      table(
        page.items,
        {
          Profile: (place) =>
            h(
              "div",
              { class: "picked" },
              h("b", { class: "rank" }, place.rank),
              h("div", null, profileCell(place)),
            ),
          [`#${title}`]: ({ value }) => format(value),
          "#Since the day before": movement,
        },
        empty(
          "No such list yet",
          "The nightly pipeline builds the lists. Run it now from ",
          link("Schedules", "/schedules"),
          ".",
        ),
        (place) => place.profile_id,
      ),
    ),
    pager(page),
  ];
}

function movement({ rank_change: change }) {
  if (!change) return h("span", { class: "muted" }, change === null ? "new" : "same place");
  return h(
    "span",
    { class: `toned ${change > 0 ? "good" : "bad"}` },
    `${change > 0 ? "up" : "down"} ${Math.abs(change)}`,
  );
}
