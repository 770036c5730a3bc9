// Numbers and times for people. What is unknown shows as a dash, never as 0.
import { h } from "./dom.js";

const orDash =
  (format) =>
  (value, ...more) =>
    value == null ? "–" : format(value, ...more);
const numbers = (options) => orDash(new Intl.NumberFormat("en", options).format);

export const number = numbers({ maximumFractionDigits: 1 });
export const compact = numbers({ notation: "compact", maximumSignificantDigits: 3 });
export const signed = numbers({ signDisplay: "exceptZero", maximumFractionDigits: 0 });
export const percent = numbers({ style: "percent", maximumFractionDigits: 1 });
// For figures that are percentages already.
export const percentage = numbers({ style: "unit", unit: "percent", maximumFractionDigits: 1 });
export const growth = numbers({
  style: "unit",
  unit: "percent",
  signDisplay: "exceptZero",
  maximumFractionDigits: 1,
});
export const count = (amount, noun, plural = `${noun}s`) =>
  `${number(amount)} ${amount === 1 ? noun : plural}`;
export const ratio = (part, whole) => (whole ? part / whole : null);
export const sum = (items, amount) =>
  items.reduce((total, item) => total + (item[amount] ?? amount(item)), 0);
export const words = (name) => name.replaceAll("_", " ");

export const duration = orDash((seconds, exactBelow = 10) => {
  if (seconds <= 0) return "0 s";
  if (seconds < 0.01) return `${number(seconds * 1000)} ms`;
  if (seconds < 1) return `${number(Math.round(seconds * 1000))} ms`;
  const units = [
    [90, 1, "s"],
    [5400, 60, "min"],
    [172_800, 3600, "h"],
    [Infinity, 86_400, "days"],
  ];
  const [, size, unit] = units.find(([below]) => seconds < below);
  const amount = seconds / size;
  return `${number(amount < exactBelow ? amount : Math.round(amount))} ${unit}`;
});

export const secondsBetween = (from, to) =>
  from && to ? (new Date(to) - new Date(from)) / 1000 : null;
export const moment = (time) =>
  new Date(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "medium" });
export const clock = (time) => new Date(time).toLocaleTimeString("en-GB", { timeStyle: "short" });
/** As a datetime-local input holds it: 2031-01-02T03:04:05. */
export const localTime = (time) => new Date(time).toLocaleString("sv-SE").replace(" ", "T");
export const day = (date) =>
  new Date(date).toLocaleDateString("en-GB", { day: "numeric", month: "short", timeZone: "UTC" });

/** "5 min ago" or "in 2 h", with the exact time on hover. */
export const when = orDash((time) => {
  const seconds = Math.round(secondsBetween(time, Date.now()));
  const length = duration(Math.abs(seconds), 0);
  let text = seconds > 0 ? `${length} ago` : `in ${length}`;
  if (Math.abs(seconds) < 2) text = "just now";
  return h("time", { datetime: time, title: moment(time) }, text);
});
