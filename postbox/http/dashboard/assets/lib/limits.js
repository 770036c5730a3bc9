// How a daily budget shows.
import { h } from "./dom.js";
import { duration, number, secondsBetween, when } from "./format.js";
import { meter, note } from "./parts.js";

export function budgetUse({ name, rule: { daily }, used_today: used, forecast, resets_at: reset }) {
  let tone = forecast > daily ? "warn" : "accent";
  if (used >= daily) tone = "bad";
  const text = `${number(used)} of ${number(daily)}`;
  return h(
    "div",
    null,
    h("div", { class: "spread" }, h("span", null, name), h("span", null, text)),
    meter(daily, text, [used, tone], [Math.max(0, forecast - used), "plain"]),
    note(outlook(daily, used, forecast, reset), " Resets ", when(reset), "."),
  );
}

function outlook(daily, used, forecast, reset) {
  if (used >= daily) return "Spent.";
  if (!used) return "Unused today.";
  const lasts = (daily - used) / (forecast / 86_400);
  const isShort = forecast > daily && lasts < secondsBetween(Date.now(), reset);
  return isShort
    ? `At this pace it runs out in ${duration(lasts)}.`
    : `On course for ${number(forecast)} today.`;
}
