import { asking } from "../lib/actions.js";
import { getAll } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { changeMark, markButton } from "../lib/marks.js";
import { card, empty, field, heading, link, table } from "../lib/parts.js";

export const every = 10;
const COUNTED = 1000;
const SILENCED = { "silenced-name": "name", "silenced-tag": "tag" };
let kinds;

export default async function () {
  kinds ??= await getAll("/api/kinds");
  const [tags, marks] = await Promise.all([getAll("/api/monitored-tags"), getAll("/api/marks")]);
  return [
    heading("Tags and silences", "Every operator sees the same lists."),
    card(
      "Monitored tags",
      table(
        tags,
        {
          Tag: ({ tag }) => link(tag, "/jobs", { tag }),
          "#Unfinished": ({ tag, unfinished }) => counted(unfinished, { tag }),
          "#Succeeded": ({ tag, succeeded }) => counted(succeeded, { tag, state: "succeeded" }),
          "#Failed": ({ tag, failed }) => counted(failed, { tag, state: "failed" }),
          "": ({ tag }) => markButton("DELETE", { kind: "monitored-tag", value: tag }),
        },
        empty(
          "No tag is monitored",
          "Monitor one to see its jobs at a glance, and to keep them for at least a week.",
        ),
        ({ tag }) => tag,
      ),
      addButton("Monitor a tag", "monitored-tag", "Tag", { placeholder: "user:7" }),
    ),
    card(
      "Silenced",
      table(
        marks.filter(({ kind }) => SILENCED[kind]),
        {
          Jobs: ({ kind, value }) =>
            link(value, "/jobs", { [SILENCED[kind]]: value, state: "silenced" }),
          "Silenced by": ({ kind }) => SILENCED[kind],
          "": (mark) => markButton("DELETE", mark),
        },
        empty(
          "Nothing is silenced",
          "A silenced job leaves the Jobs list once it succeeds. Its failures still show.",
        ),
        ({ kind, value }) => `${kind} ${value}`,
      ),
      addButton("Silence a job", "silenced-name", "Name", {
        suggestions: kinds.map(({ name }) => name),
      }),
      addButton("Silence a tag", "silenced-tag", "Tag"),
    ),
  ];
}

const counted = (jobs, search) =>
  jobs
    ? link(`${number(jobs)}${jobs === COUNTED ? "+" : ""}`, "/jobs", search)
    : h("span", { class: "muted" }, "0");

const addButton = (title, kind, label, props) =>
  asking(title, () => ({
    title,
    fields: field(label, { name: "value", required: true, maxlength: 200, ...props }),
    confirm: "Add",
    act: ({ value }) => changeMark("PUT", { kind, value: value.trim() }),
  }));
