import { getPage, query } from "../lib/api.js";
import { number, when } from "../lib/format.js";
import { card, empty, filters, heading, link, pager, table } from "../lib/parts.js";
import { platformChoices, profileCell, profileState } from "./profile_parts.js";

export const every = 60;

export default async function () {
  const { q, platform, tracked } = query;
  const page = await getPage("/api/search/profiles", { q, platform, tracked });
  const nothing =
    q || platform || tracked
      ? empty("No profile matches", link("Show all profiles", "/profiles"))
      : empty(
          "No profiles yet",
          link("Import", "/imports"),
          " some channels or accounts to track.",
        );
  return [
    heading("Profiles", "The most followed first."),
    filters({
      "Name, handle or id": { name: "q", type: "search" },
      Platform: { name: "platform", choices: platformChoices("All") },
      Tracking: {
        name: "tracked",
        choices: [
          ["", "Any"],
          ["true", "Tracked"],
          ["false", "Not tracked"],
        ],
      },
    }),
    card(
      null,
      table(
        page.items,
        {
          Profile: profileCell,
          "#Followers": (profile) => number(profile.followers),
          Category: (profile) => profile.category,
          Language: (profile) => profile.language,
          State: profileState,
          "#Refreshed": (profile) => when(profile.refreshed_at),
        },
        nothing,
      ),
    ),
    pager(page),
  ];
}
