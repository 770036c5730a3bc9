import { getPage, isAdmin, query } from "../lib/api.js";
import { card, empty, filters, heading, pager, tabs } from "../lib/parts.js";
import { linkTable, profileNamer, workspaceChoices } from "./profile_parts.js";

export const every = 60;

export default async function () {
  const [page, workspaces] = await Promise.all([
    getPage("/api/links", { state: query.state ?? "parsed" }),
    workspaceChoices(),
  ]);
  const namer = await profileNamer(page.items.map((one) => one.profile_id));
  const nothing = empty(
    "No links here",
    "Links are read from descriptions and bios whenever a profile is refreshed.",
  );
  return [
    heading(
      "Links",
      "Found in descriptions and bios. Approving one that names a profile imports and watches it.",
    ),
    tabs(
      "state",
      [
        ["parsed", "To review"],
        ["approved", "Approved"],
        ["rejected", "Rejected"],
      ],
      "parsed",
    ),
    isAdmin &&
      workspaces.length > 1 &&
      filters({ "Approve into workspace": { name: "workspace", choices: workspaces } }, "Use it"),
    card(
      null,
      linkTable(page.items, nothing, {
        namer,
        workspace: query.workspace && Number(query.workspace),
      }),
    ),
    pager(page),
  ];
}
