import { get, getPage, query } from "../lib/api.js";
import { count, number, percent, ratio, when } from "../lib/format.js";
import {
  badge,
  card,
  empty,
  heading,
  note,
  notice,
  pager,
  stats,
  table,
  tabs,
} from "../lib/parts.js";
import { profileCell } from "./profile_parts.js";

export const every = 15;

function stateOf({ problem, live, pending_mode: pending }) {
  if (problem) return "problem";
  if (live) return "live";
  return pending ? "pending" : "expired";
}

export default async function () {
  const [status, page] = await Promise.all([
    get("/api/youtube"),
    getPage("/api/subscriptions", { troubled: query.troubled }),
  ]);
  const nothing = query.troubled
    ? empty("No subscription has a problem")
    : empty(
        "No subscriptions",
        "They need tracked channels, and http.public_url so that the hub can reach Postbox. " +
          "Until then, feeds are polled.",
      );
  return [
    heading(
      "WebSub",
      "YouTube pushes new videos to subscribers. Polling each channel's feed is the safety net.",
    ),
    status.polls_overdue > 0 &&
      notice(
        "warn",
        `Polls come less often than planned: ` +
          `${count(status.polls_overdue, "channel is", "channels are")} overdue.`,
      ),
    stats(
      ["Tracked channels", number(status.tracked)],
      [
        "Get pushes",
        percent(ratio(status.subscribed, status.tracked)),
        count(status.subscribed, "live subscription"),
      ],
      [
        "Problems",
        number(status.subscription_problems),
        null,
        status.subscription_problems ? "bad" : null,
      ],
      ["Polls an hour", number(status.polls_wanted_per_hour), "as planned"],
    ),
    tabs("troubled", [
      ["", "All"],
      ["true", "With a problem"],
    ]),
    card(
      null,
      table(
        page.items,
        {
          Channel: profileCell,
          State: (one) => [badge(stateOf(one)), note(one.problem)],
          "#Lease ends": (one) => when(one.expires_at),
          "#Next request": (one) => when(one.ask_again_at),
          "#Last poll": (one) => when(one.polled_at),
        },
        nothing,
        (one) => one.profile_id,
      ),
    ),
    pager(page),
  ];
}
