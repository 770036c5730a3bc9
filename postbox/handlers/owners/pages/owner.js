import { asking } from "../lib/actions.js";
import { get, getAll, getPage, post, query, send } from "../lib/api.js";
import { compact, number, signed, when } from "../lib/format.js";
import {
  card,
  choicesFrom,
  columns,
  empty,
  field,
  heading,
  link,
  notice,
  pager,
  stats,
  tabs,
} from "../lib/parts.js";
import { ownerBody, ownerFields, quietHours } from "./owner_parts.js";
import { dailyChart } from "./profile_parts.js";
import { newWatcherButton, removeButton, watcherTable } from "./watcher_parts.js";

const DEFAULT_ID = 1; // the first owner and workspace cannot be removed

export default async function (id) {
  const [owner, snapshot, workspaces] = await Promise.all([
    get(`/api/owners/${id}`),
    get(`/api/owners/${id}/snapshot`),
    getAll("/api/workspaces", { owner_id: id }),
  ]);
  const workspace = workspaces.find((each) => String(each.id) === query.workspace) ?? workspaces[0];
  const about = [
    owner.pro && "PRO",
    owner.email,
    owner.timezone,
    owner.quiet_from && `quiet ${quietHours(owner)}`,
  ];
  return [
    heading(
      owner.name,
      about.filter(Boolean).join(" · "),
      owner.unsubscribed_at && resubscribeButton(owner),
      workspaceButton(owner),
      editButton(owner),
      owner.id !== DEFAULT_ID &&
        removeButton(
          `/api/owners/${id}`,
          `${owner.name}, with their workspaces, import reports and totals`,
          "/owners",
        ),
    ),
    owner.unsubscribed_at &&
      notice("warn", "They unsubscribed ", when(owner.unsubscribed_at), ", and get no mail."),
    figures(snapshot),
    workspace
      ? [
          tabs("workspace", choicesFrom(workspaces), String(workspace.id)),
          await watchers(workspace),
        ]
      : card(null, empty("No workspace yet", "Add one, and then import profiles into it.")),
  ];
}

function figures({ built_at: built, days }) {
  if (!days.length)
    return card(
      null,
      empty(
        built ? "No figures yet" : "The figures are being built",
        "They add up the profiles that this owner watches.",
      ),
    );
  const latest = days.reduce((a, b) => (a.day > b.day ? a : b));
  const total = (label, column) => [label, compact(latest[column]), movement(latest, column)];
  return [
    stats(
      ["Profiles", number(latest.profiles), ["built ", when(built)]],
      total("Followers", "followers"),
      total("Views", "views"),
      total("Posts", "posts"),
    ),
    columns(dailyChart("Followers", days, "followers"), dailyChart("Views", days, "views")),
  ];
}

function movement(day, column) {
  const change = `${signed(day[`${column}_change`])} since the day before`;
  const adjustment = day[`${column}_adjustment`];
  return adjustment ? `${change}, ${signed(adjustment)} from profiles that came or went` : change;
}

async function watchers(workspace) {
  const { id, name } = workspace;
  const page = await getPage("/api/watchers", { workspace_id: id });
  const nothing = empty(
    "No watchers",
    "Add one, or ",
    link("import", "/imports"),
    " profiles into this workspace.",
  );
  return [
    card(
      "Watchers",
      await watcherTable(page.items, nothing),
      link("Leaderboard", "/leaderboards", { workspace_id: id }),
      newWatcherButton([workspace]),
      id !== DEFAULT_ID &&
        removeButton(
          `/api/workspaces/${id}`,
          `the workspace ${name}, with its watchers and import reports`,
          null,
          "Remove workspace",
        ),
    ),
    pager(page),
  ];
}

const editButton = (owner) =>
  asking("Edit", () => ({
    title: `Edit ${owner.name}`,
    fields: ownerFields(owner),
    confirm: "Save",
    act: (values) => send("PUT", `/api/owners/${owner.id}`, ownerBody(values)).then(() => "Saved."),
  }));

const resubscribeButton = (owner) =>
  asking("Resubscribe", () => ({
    title: `Send mail to ${owner.name} again?`,
    text: "They chose to unsubscribe, so do this only if they have asked for it.",
    confirm: "Yes, resubscribe",
    act: () =>
      post(`/api/owners/${owner.id}/resubscribe`).then(() => `${owner.name} gets mail again.`),
  }));

const workspaceButton = (owner) =>
  asking("New workspace", () => ({
    title: "Add a workspace",
    fields: field("Name", { name: "name", required: true }),
    confirm: "Add",
    act: ({ name }) =>
      post("/api/workspaces", { name, owner_id: owner.id }).then(() => `Added ${name}.`),
  }));
