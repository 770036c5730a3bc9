import { asking, go } from "../lib/actions.js";
import { get, getAll, getPage, post, query, send } from "../lib/api.js";
import { dailyChart, profileNamer } from "../lib/creators.js";
import { compact, number, signed, when } from "../lib/format.js";
import { ownerBody, ownerFields, quietHours } from "../lib/owners.js";
import { card, columns, empty, field, heading, link, note, pager, row, stats, table, tabs } from "../lib/parts.js";

const SHOWN_PROFILES = 4;
const DEFAULT_ID = 1; // the first owner and workspace cannot be removed

export default async function (id) {
  const [owner, snapshot, workspaces] = await Promise.all([
    get(`/api/owners/${id}`), get(`/api/owners/${id}/snapshot`), getAll("/api/workspaces", { owner_id: id }),
  ]);
  const workspace = workspaces.find((each) => String(each.id) === query.workspace) ?? workspaces[0];
  const about = [owner.pro && "PRO", owner.email, owner.timezone, owner.quiet_from && `quiet ${quietHours(owner)}`];
  return [
    heading(owner.name, about.filter(Boolean).join(" · "),
      workspaceButton(owner), editButton(owner), owner.id !== DEFAULT_ID && removeButton(`/api/owners/${id}`, `${owner.name}, with their workspaces`, "/owners")),
    figures(snapshot),
    workspace ? [tabs("workspace", workspaces.map((each) => [String(each.id), each.name]), String(workspace.id)), await watchers(workspace)]
      : card(null, empty("No workspace yet", "Add one, and then import profiles into it.")),
  ];
}

function figures({ built_at: built, days }) {
  if (!days.length) return card(null, empty(built ? "No figures yet" : "The figures are being built", "They come from the nightly pipeline's totals."));
  const latest = days.reduce((a, b) => (a.day > b.day ? a : b));
  const total = (label, column) => [label, compact(latest[column]), `${signed(latest[`${column}_change`])} since the day before`];
  return [
    stats(["Profiles", number(latest.profiles), ["built ", when(built)]], total("Followers", "followers"), total("Views", "views"), total("Posts", "posts")),
    columns(dailyChart("Followers", days, "followers"), dailyChart("Views", days, "views")),
  ];
}

async function watchers({ id, name }) {
  const page = await getPage("/api/watchers", { workspace_id: id });
  const namer = await profileNamer(page.items.flatMap(({ profile_ids: ids }) => ids.slice(0, SHOWN_PROFILES)));
  return [
    card("Watchers", table(page.items, {
      Watcher: (watcher) => watcher.name,
      Profiles: ({ profile_ids: ids }) =>
        row(ids.slice(0, SHOWN_PROFILES).map(namer), ids.length > SHOWN_PROFILES && note(`and ${number(ids.length - SHOWN_PROFILES)} more`)),
      "#Added": (watcher) => when(watcher.created_at),
      "": (watcher) => removeButton(`/api/watchers/${watcher.id}`, `the watcher ${watcher.name}`),
    }, empty("No watchers", link("Import", "/imports"), " profiles into this workspace.")),
    link("Leaderboard", "/leaderboards", { workspace_id: id }),
    id !== DEFAULT_ID && removeButton(`/api/workspaces/${id}`, `the workspace ${name}, with its watchers`, null, "Remove workspace")),
    pager(page),
  ];
}

const editButton = (owner) => asking("Edit", () => ({
  title: `Edit ${owner.name}`,
  fields: ownerFields(owner),
  confirm: "Save",
  act: (values) => send("PUT", `/api/owners/${owner.id}`, ownerBody(values)).then(() => "Saved."),
}));

const workspaceButton = (owner) => asking("New workspace", () => ({
  title: "Add a workspace",
  fields: field("Name", { name: "name", required: true }),
  confirm: "Add",
  act: ({ name }) => post("/api/workspaces", { name, owner_id: owner.id }).then(() => `Added ${name}.`),
}));

const removeButton = (route, what, next, label = "Remove") => asking(label, () => ({
  title: `Remove ${what}?`,
  text: "Profiles and their history stay. One that nobody watches is no longer tracked.",
  confirm: "Yes, remove",
  act: () => send("DELETE", route).then(() => (next ? go(next) : "Removed.")),
}), "danger");
