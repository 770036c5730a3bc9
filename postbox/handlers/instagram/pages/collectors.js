import { action } from "../lib/actions.js";
import { get, getAll, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { number, percent, ratio, when } from "../lib/format.js";
import { badge, card, empty, heading, meter, note, padded, stats, table } from "../lib/parts.js";

export const every = 10;

export default async function () {
  const [collectors, today, { alerts }] = await Promise.all([
    getAll("/api/collectors"),
    get("/api/instagram/coverage"),
    get("/api/overview"),
  ]);
  const isSilent = ({ id }) =>
    alerts.some(({ kind, subject }) => kind === "collector_silent" && subject === String(id));
  const covered = `${number(today.scraped)} of ${number(today.active)} active profiles scraped`;
  return [
    heading("Collectors", "Browsers that lease Instagram scrapes and hand in the results."),
    stats(
      ["Coverage today", percent(ratio(today.scraped, today.active)), "by the UTC day"],
      ["Still due", number(today.due)],
      ["Not found", number(today.not_found)],
      ["Failed", number(today.failed), null, today.failed ? "bad" : null],
      ["Without a handle", number(today.without_handle)],
    ),
    card(
      null,
      padded(
        meter(
          today.active,
          covered,
          [today.scraped, "good"],
          [today.not_found, "warn"],
          [today.failed, "bad"],
        ),
        covered,
      ),
    ),
    card(
      null,
      table(
        collectors,
        {
          Collector: ({ name, last_error: error }) => [name, error && note(`Last error: ${error}`)],
          State: (one) => [
            badge(stateOf(one, isSilent(one))),
            one.rest_until && note(`${one.rest_reason}; back `, when(one.rest_until)),
          ],
          "#Last contact": (one) => when(one.last_seen_at),
          "#Successes": (one) => number(one.successes),
          "#Failures": (one) => number(one.failures),
          "": ({ id, name, rest_until: rests }) =>
            rests &&
            action("End rest", () =>
              post(`/api/collectors/${id}/resume`).then(() => `${name} may work again.`),
            ),
        },
        empty(
          "No collectors",
          "Make a token with ",
          h("code", null, "postbox token:create --scope collector"),
          ", and give it to the extension.",
        ),
      ),
    ),
  ];
}

function stateOf({ revoked, rest_until: rests, last_seen_at: seen }, isSilent) {
  if (revoked) return "revoked";
  if (!seen) return "never seen";
  if (rests) return "resting";
  return isSilent ? "silent" : "active";
}
