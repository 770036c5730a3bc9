import { form, go } from "../lib/actions.js";
import { getPage, isAdmin, post } from "../lib/api.js";
import { platformChoices, workspaceChoices } from "../lib/creators.js";
import { h } from "../lib/dom.js";
import { number, when } from "../lib/format.js";
import { importEnded, importMeter } from "../lib/imports.js";
import { badge, card, columns, empty, field, heading, link, note, padded, pager, table } from "../lib/parts.js";

let workspaces;

export default async function () {
  workspaces ??= await workspaceChoices();
  const page = await getPage("/api/imports");
  return [
    heading("Imports", "Channels and accounts to track, from addresses, handles or ids."),
    isAdmin && card("New import", padded(form([
      field("Paste them, one a line", { name: "pasted", rows: 4, placeholder: "youtube.com/@name\ninstagram.com/name" }),
      columns(
        field("Or upload a list, CSV or Excel file", { name: "file", type: "file" }),
        field("A bare @name is on", { name: "platform", choices: platformChoices("Neither: skip it") }),
        field("Workspace", { name: "workspace_id", choices: workspaces }),
      ),
    ], [h("button", { class: "primary" }, "Import")], start))),
    card("Past imports", table(page.items, {
      Import: (run) => [link(`Import ${run.id}`, `/imports/${run.id}`), note(run.source)],
      State: (run) => badge(run.state),
      Progress: (run) => [note(importEnded(run)), importMeter(run)],
      "#Failed": (run) => number(run.failed),
      "#Started": (run) => when(run.created_at),
    }, empty("No imports yet", "Each one shows here with its progress."))),
    pager(page, "Older"),
  ];
}

async function start({ pasted, file, platform, workspace_id: workspace }) {
  if (Boolean(pasted.trim()) === Boolean(file.name)) throw new Error("Either paste some addresses or choose a file.");
  const body = new FormData();
  body.set("file", file.name ? file : new File([pasted], "pasted text"));
  body.set("platform", platform);
  body.set("workspace_id", workspace);
  go(`/imports/${(await post("/api/imports", body)).id}`);
}
