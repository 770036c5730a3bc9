import { action, asking } from "../lib/actions.js";
import { getAll, path, send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { duration, number, when } from "../lib/format.js";
import { budgetUse } from "../lib/limits.js";
import {
  badge,
  card,
  columns,
  empty,
  field,
  heading,
  meter,
  notice,
  padded,
  row,
} from "../lib/parts.js";

const NUMBERS = {
  rate: "Rate",
  per: "Per so many seconds",
  concurrency: "Running at once",
  daily: "Daily budget",
};

export default async function () {
  const limits = await getAll("/api/limits");
  const isBudget = ({ rule }) => rule.daily != null;
  return [
    heading(
      "Limits and budgets",
      "They hold across all hosts. A job that one stops waits, and spends no try.",
    ),
    !limits.length &&
      card(
        null,
        empty(
          "No limits",
          "Define one under [limits] in config.toml, and name it in a job's limits.",
        ),
      ),
    columns(limits.filter(isBudget).map(limitCard)),
    columns(limits.filter((limit) => !isBudget(limit)).map(limitCard)),
  ];
}

function limitCard(limit) {
  const { name, rule, held_until: held } = limit;
  const shares = Object.entries(rule.shares ?? {}).map(([share, percent]) =>
    use(
      `Share for ${share}`,
      limit.used_by[share] ?? 0,
      Math.floor((rule.daily * percent) / 100),
      "calm",
    ),
  );
  return card(
    name,
    padded(
      held && notice("bad", `Held: ${limit.hold_reason}. Ends `, when(held), "."),
      rule.daily != null && budgetUse({ ...limit, name: "Today" }),
      shares,
      rule.per_key
        ? perKey(rule)
        : [
            rule.rate && use(`In the last ${duration(rule.per)}`, limit.used_in_period, rule.rate),
            rule.concurrency && use("Running", limit.running, rule.concurrency),
          ],
      row(
        held ? liftButton(limit) : holdButton(limit),
        changeButton(limit),
        limit.overridden && resetButton(limit),
      ),
    ),
    held && badge("held"),
    limit.overridden && badge("overridden"),
  );
}

function use(label, used, whole, tone = "accent") {
  const text = `${number(used)} of ${number(whole)}`;
  return h(
    "div",
    null,
    h("div", { class: "spread" }, h("span", { class: "muted" }, label), text),
    meter(whole, text, [used, tone]),
  );
}

function perKey({ rate, per, concurrency }) {
  const bounds = [
    rate && `${rate} in ${duration(per)}`,
    concurrency && `${concurrency} at a time`,
  ].filter(Boolean);
  return h(
    "p",
    { class: "muted" },
    `Counted apart for each key${bounds.length ? ": " : ""}${bounds.join(", ")}.`,
  );
}

const change = (method, { name }, what, done, body) =>
  send(method, path`/api/limits/${name}/${what}`, body).then(() => `Limit ${name} ${done}.`);
const liftButton = (limit) =>
  action("Lift hold", () => change("DELETE", limit, "hold", "is open again"), "primary");
const resetButton = (limit) =>
  action("Reset rule", () => change("DELETE", limit, "override", "has its declared rule again"));

const holdButton = (limit) =>
  asking("Hold", () => ({
    title: `Hold ${limit.name}`,
    text: "Its jobs wait, and show this reason.",
    fields: [
      field("Reason", { name: "reason", required: true }),
      field("Minutes, or empty for until its daily reset", {
        name: "minutes",
        type: "number",
        min: 1,
      }),
    ],
    confirm: "Hold",
    act: ({ reason, minutes }) =>
      change("POST", limit, "hold", "is held", { reason, seconds: minutes ? minutes * 60 : null }),
  }));

const changeButton = (limit) =>
  asking("Change", () => ({
    title: `Change ${limit.name}`,
    text: "An empty field sets no bound. The change outlasts restarts, until it is reset here.",
    fields: columns(
      Object.entries(NUMBERS).map(([name, label]) =>
        field(label, { name, type: "number", min: 0, step: "any", value: limit.rule[name] }),
      ),
    ),
    confirm: "Save",
    act(values) {
      const numbers = Object.entries(values).map(([name, value]) => [
        name,
        value === "" ? undefined : Number(value),
      ]);
      return change("PUT", limit, "override", "is changed", {
        ...limit.rule,
        ...Object.fromEntries(numbers),
      });
    },
  }));
