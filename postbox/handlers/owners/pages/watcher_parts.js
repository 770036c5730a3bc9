// How watchers show, and their buttons.
import { action, asking, go } from "../lib/actions.js";
import { post, send } from "../lib/api.js";
import { number, when } from "../lib/format.js";
import { choicesFrom, field, link, note, row, table } from "../lib/parts.js";
import { profileNamer } from "./profile_parts.js";

const SHOWN_PROFILES = 4;

export const watcherLink = ({ id, name }) => link(name, `/watchers/${id}`);

/** With `workspaces`, a column names each watcher's. */
export async function watcherTable(watchers, otherwise, workspaces) {
  const namer = await profileNamer(
    watchers.flatMap(({ profile_ids: ids }) => ids.slice(0, SHOWN_PROFILES)),
  );
  return table(
    watchers,
    {
      Watcher: watcherLink,
      ...(workspaces && { Workspace: (watcher) => homeOf(watcher, workspaces) }),
      Profiles: ({ profile_ids: ids }) =>
        row(
          ids.slice(0, SHOWN_PROFILES).map(namer),
          ids.length > SHOWN_PROFILES && note(`and ${number(ids.length - SHOWN_PROFILES)} more`),
        ),
      "#Added": (watcher) => when(watcher.created_at),
      "": (watcher) => removeButton(`/api/watchers/${watcher.id}`, `the watcher ${watcher.name}`),
    },
    otherwise,
  );
}

export function homeOf({ workspace_id: id }, workspaces) {
  const workspace = workspaces.find((each) => each.id === id);
  return workspace
    ? link(workspace.name, `/owners/${workspace.owner_id}`, { workspace: id })
    : `Workspace ${id}`;
}

/**
 * With `profile`, the watcher links it and the page stays.
 * Without, the watcher's own page opens.
 */
export const newWatcherButton = (workspaces, { name, profile } = {}) =>
  asking("New watcher", () => ({
    title: "Add a watcher",
    text: profile
      ? "It links this profile, which is then tracked."
      : "You choose its profiles next.",
    fields: [
      field("Name", { name: "name", required: true, maxlength: 200, value: name }),
      field("Workspace", { name: "workspace", choices: choicesFrom(workspaces) }),
    ],
    confirm: "Add",
    async act({ name, workspace }) {
      const { id } = await post("/api/watchers", {
        name,
        workspace_id: Number(workspace),
        profile_ids: profile ? [profile] : [],
      });
      return profile ? `Added ${name}.` : go(`/watchers/${id}`);
    },
  }));

export function linkButton(watcher, profile) {
  const [label, method, done] = watcher.profile_ids.includes(profile)
    ? ["Unlink", "DELETE", "Unlinked from"]
    : ["Link", "PUT", "Linked to"];
  return action(label, () =>
    send(method, `/api/watchers/${watcher.id}/profiles/${profile}`).then(
      () => `${done} ${watcher.name}.`,
    ),
  );
}

/** For an owner, a workspace or a watcher. `next` is the page to go on to. */
export const removeButton = (route, what, next, label = "Remove") =>
  asking(
    label,
    () => ({
      title: `Remove ${what}?`,
      text: "Profiles and their history stay. One that nobody watches is no longer tracked.",
      confirm: "Yes, remove",
      act: () => send("DELETE", route).then(() => (next ? go(next) : "Removed.")),
    }),
    "danger",
  );
