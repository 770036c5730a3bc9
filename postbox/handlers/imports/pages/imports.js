import { form, go } from "../lib/actions.js";
import { get, getPage, isAdmin, path, post, query } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { number, when } from "../lib/format.js";
import {
  badge,
  card,
  choicesFrom,
  columns,
  empty,
  field,
  heading,
  link,
  note,
  padded,
  pager,
  table,
} from "../lib/parts.js";
import { importEnded, importMeter } from "./import_parts.js";
import { platformChoices, platforms, workspaceChoices } from "./profile_parts.js";

let destination;

export default async function () {
  destination ??= await destinations();
  const page = await getPage("/api/imports");
  return [
    heading("Imports", "Channels and accounts to track, from addresses, handles or ids."),
    isAdmin &&
      card(
        "New import",
        padded(
          form(
            [
              field("Paste them, one a line", {
                name: "pasted",
                rows: 4,
                placeholder: platforms.map(({ site }) => `${site}/@name`).join("\n"),
              }),
              columns(
                field("Or upload a list, CSV or Excel file", { name: "file", type: "file" }),
                field("A bare @name is on", {
                  name: "platform",
                  choices: platformChoices("Neither: skip it"),
                }),
                field(...destination),
              ),
            ],
            [h("button", { class: "primary" }, "Import")],
            start,
          ),
        ),
      ),
    card(
      "Past imports",
      table(
        page.items,
        {
          Import: (run) => [link(`Import ${run.id}`, `/imports/${run.id}`), note(run.source)],
          State: (run) => badge(run.state),
          Progress: (run) => [note(importEnded(run)), importMeter(run)],
          "#Failed": (run) => number(run.failed),
          "#Skipped": (run) => number(run.skipped),
          "#Started": (run) => when(run.created_at),
        },
        empty("No imports yet", "Each one shows here with its progress."),
      ),
    ),
    pager(page, "Older"),
  ];
}

async function destinations() {
  if (!query.watcher)
    return ["Workspace", { name: "workspace_id", choices: await workspaceChoices() }];
  return [
    "Watcher",
    { name: "watcher_id", choices: choicesFrom([await get(path`/api/watchers/${query.watcher}`)]) },
  ];
}

async function start({ pasted, file, ...options }) {
  if (Boolean(pasted.trim()) === Boolean(file.name))
    throw new Error("Either paste some addresses or choose a file.");
  const body = new FormData();
  body.set("file", file.name ? file : new File([pasted], "pasted text"));
  for (const [name, value] of Object.entries(options)) body.set(name, value);
  go(`/imports/${(await post("/api/imports", body)).id}`);
}
