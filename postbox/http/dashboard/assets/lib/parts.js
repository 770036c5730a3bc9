// What pages are made of.
import { here, query, url } from "./api.js";
import { h } from "./dom.js";
import { words } from "./format.js";

const TONES = {
  good: ["succeeded", "done", "finished", "approved", "live", "tracked", "active", "working"],
  bad: ["failed", "held", "spent", "problem", "silent"],
  busy: ["running"],
  warn: ["paused", "resting", "stopping", "unserved", "overridden", "trending"],
  calm: ["ready", "queued", "pending", "parsed"],
};

export const toneOf = (state) =>
  Object.keys(TONES).find((tone) => TONES[tone].includes(state)) ?? "plain";
export const badge = (state) => h("span", { class: `badge ${toneOf(state)}` }, words(state));
export const link = (text, path, parameters) => h("a", { href: url(path, parameters) }, text);
export const note = (...text) =>
  text.some(Boolean) ? h("small", { class: "note", dir: "auto" }, text) : null;
export const notice = (tone, ...text) => h("p", { class: `notice ${tone}` }, text);
export const row = (...items) => h("div", { class: "row" }, items);
export const columns = (...cards) => h("div", { class: "columns" }, cards);
export const empty = (title, ...hint) =>
  h("div", { class: "empty" }, h("strong", null, title), h("p", null, hint));

export const heading = (title, about, ...actions) =>
  h(
    "div",
    { class: "heading" },
    h("div", null, h("h1", { dir: "auto" }, title), about && h("div", { class: "about" }, about)),
    row(actions),
  );

export const card = (title, content, ...actions) =>
  h(
    "section",
    { class: "card", "data-key": title },
    title && h("header", null, h("h2", null, title), row(actions)),
    content,
  );

export const padded = (...content) => h("div", { class: "padded" }, content);

/** Each figure is [label, value, remark, tone]. */
export const stats = (...figures) =>
  h(
    "dl",
    { class: "stats" },
    figures.map(([label, value, remark, tone]) =>
      h(
        "div",
        { class: tone },
        h("dt", null, label),
        h("dd", null, h("b", null, value), note(remark)),
      ),
    ),
  );

/** Labelled values. Those that are unset are left out. */
export const facts = (pairs) =>
  h(
    "dl",
    { class: "facts" },
    Object.entries(pairs)
      .filter(([, value]) => value != null && value !== "")
      .map(([label, value]) => [h("dt", null, label), h("dd", { dir: "auto" }, value)]),
  );

/**
 * `cells` maps each title to a function of the item.
 * A title that starts with # is a number, and "" holds buttons.
 */
export function table(items, cells, otherwise, key = (item) => item.id ?? item.name) {
  if (!items.length) return otherwise;
  const titles = Object.keys(cells);
  const tableRow = (item) =>
    h(
      "tr",
      { "data-key": key(item) },
      titles.map((title) => bodyCell(title, cells[title](item))),
    );
  const head = h("thead", null, h("tr", null, titles.map(headCell)));
  const body = h("tbody", null, items.map(tableRow));
  return h("div", { class: "table" }, h("table", null, head, body));
}

const columnLabel = (title) => title.replace("#", "");

function columnClass(title) {
  if (title.startsWith("#")) return "number";
  return title === "" ? "buttons" : null;
}

function headCell(title) {
  const label = columnLabel(title) || h("span", { class: "unseen" }, "Actions");
  return h("th", { scope: "col", class: columnClass(title) }, label);
}

const bodyCell = (title, content) =>
  h("td", { class: columnClass(title), "data-label": columnLabel(title) }, content);

export const pager = ({ next }, more = "Next page") =>
  Boolean(next || query.cursor) &&
  h(
    "nav",
    { class: "pager row", "aria-label": "Paging" },
    query.cursor && h("a", { class: "button", href: here() }, "First page"),
    next && h("a", { class: "button", href: here({ cursor: next }) }, more),
  );

/** Links that set one parameter. Each choice is [value, label, count]. */
export const tabs = (name, choices, initial = "") =>
  h(
    "nav",
    { class: "tabs", "aria-label": name },
    choices.map(([value, label, amount]) =>
      h(
        "a",
        {
          href: here({ [name]: value }),
          "aria-current": (query[name] ?? initial) === value && "true",
        },
        label,
        amount != null && h("small", null, amount),
      ),
    ),
  );

export const choicesFrom = (records) => records.map(({ id, name }) => [String(id), name]);
export const choicesOf = (all, values) => [
  ["", all],
  ...values.map((each) => [each, each[0].toUpperCase() + each.slice(1)]),
];

/** A labelled control: a select with `choices`, a text area with `rows`, or else an input. */
export function field(label, { choices, suggestions, value, ...props }) {
  const list = suggestions && `${props.name}-suggestions`;
  let control = h("input", { value, list, autocomplete: "off", ...props });
  if (props.rows) control = h("textarea", { spellcheck: "false", ...props }, value);
  if (choices) {
    const option = ([choice, text]) =>
      h("option", { value: choice, selected: String(choice) === String(value) }, text);
    control = h("select", props, choices.map(option));
  }
  return h(
    "label",
    { class: `field ${props.type ?? ""}` },
    h("span", null, label),
    control,
    list &&
      h(
        "datalist",
        { id: list },
        suggestions.map((each) => h("option", { value: each })),
      ),
  );
}

/** A form that puts its fields in the address, so that every search can be bookmarked. */
export function filters(fields, button = "Search") {
  const onsubmit = (event) => {
    event.preventDefault();
    location.assign(here(Object.fromEntries(new FormData(event.target))));
  };
  const controls = Object.entries(fields).map(([label, props]) =>
    field(label, { ...props, value: query[props.name] ?? props.value }),
  );
  return h(
    "form",
    { class: "filters", role: "search", "data-key": "filters", onsubmit },
    controls,
    h("button", null, button),
  );
}

/** Each part is [amount, tone], drawn as its share of `whole`. */
export const meter = (whole, label, ...parts) =>
  h(
    "div",
    { class: "meter", role: "img", "aria-label": label, title: label },
    parts.map(([amount, tone]) =>
      h("i", {
        class: tone,
        style: { width: `${whole ? Math.min(100, (100 * amount) / whole) : 0}%` },
      }),
    ),
  );

export const code = (text) => h("pre", { tabindex: 0 }, text);
