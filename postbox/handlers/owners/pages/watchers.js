import { getAll, getPage, query } from "../lib/api.js";
import { card, choicesFrom, empty, filters, heading, link, pager } from "../lib/parts.js";
import { newWatcherButton, watcherTable } from "./watcher_parts.js";

export const every = 60;

export default async function () {
  const { q, workspace_id } = query;
  const [page, workspaces] = await Promise.all([
    getPage("/api/watchers", { q, workspace_id }),
    getAll("/api/workspaces"),
  ]);
  const nothing =
    q || workspace_id
      ? empty("No watcher matches", link("Show all watchers", "/watchers"))
      : empty(
          "No watchers yet",
          "Each profile that you ",
          link("import", "/imports"),
          " gets one.",
        );
  return [
    heading(
      "Watchers",
      "A watcher groups profiles in a workspace. A profile is tracked while one links it.",
      newWatcherButton(workspaces),
    ),
    filters({
      Name: { name: "q", type: "search" },
      Workspace: { name: "workspace_id", choices: [["", "Any"], ...choicesFrom(workspaces)] },
    }),
    card(null, await watcherTable(page.items, nothing, workspaces)),
    pager(page),
  ];
}
