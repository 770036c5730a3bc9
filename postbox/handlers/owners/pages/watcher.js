import { get, getAll, getPage, isAdmin, query } from "../lib/api.js";
import { count, number } from "../lib/format.js";
import { card, empty, filters, heading, link, padded, pager, table } from "../lib/parts.js";
import { profileCell, profileState } from "./profile_parts.js";
import { homeOf, linkButton, removeButton } from "./watcher_parts.js";

export const every = 60;

export default async function (id) {
  const [watcher, workspaces, linked, found] = await Promise.all([
    get(`/api/watchers/${id}`),
    getAll("/api/workspaces"),
    getPage("/api/search/profiles", { watcher_id: id }),
    query.q && getAll("/api/search/profiles", { q: query.q, limit: 10 }),
  ]);
  const profiles = (items, otherwise) =>
    table(
      items,
      {
        Profile: profileCell,
        "#Followers": (profile) => number(profile.followers),
        State: profileState,
        "": (profile) => linkButton(watcher, profile.id),
      },
      otherwise,
    );
  return [
    heading(
      watcher.name,
      [
        `A watcher of ${count(watcher.profile_ids.length, "profile")} in `,
        homeOf(watcher, workspaces),
      ],
      removeButton(`/api/watchers/${id}`, `the watcher ${watcher.name}`, "/watchers"),
    ),
    isAdmin &&
      card(
        "Link a profile",
        [
          padded(filters({ "Name, handle or id": { name: "q", type: "search" } })),
          found &&
            profiles(
              found,
              empty("No stored profile matches", "Import it into this watcher instead."),
            ),
        ],
        link("Import into this watcher", "/imports", { watcher: id }),
      ),
    card(
      "Linked profiles",
      profiles(linked.items, empty("None yet", "Link a stored profile, or import new ones.")),
    ),
    pager(linked),
  ];
}
