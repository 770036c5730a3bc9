import { getAll, getPage } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { compact, growth, number, signed, when } from "../lib/format.js";
import { card, empty, heading, note, pager, table } from "../lib/parts.js";
import { platformTitle, profileCell, profileNamer } from "./profile_parts.js";

export const every = 60;

export default async function () {
  const [profiles, videos, categories] = await Promise.all([
    getPage("/api/trending", { limit: 20 }),
    getAll("/api/trending/videos", { limit: 10 }),
    getAll("/api/categories"),
  ]);
  const namer = await profileNamer(videos.map((video) => video.profile_id));
  const nothing = (what) =>
    empty(`No ${what} yet`, "The nightly pipeline works these out from the daily counts.");
  return [
    heading("Trending", "Profiles that grew faster in the last 7 days than in the 21 before."),
    card(
      "Profiles",
      table(
        profiles.items,
        {
          Profile: profileCell,
          "#Followers": (one) => number(one.followers),
          "#In 7 days": (one) => signed(one.gain_7),
          "#In 30 days": (one) => growth(one.growth_30),
          "#Score": (one) => number(one.score),
        },
        nothing("trending profiles"),
        (one) => one.profile_id,
      ),
    ),
    pager(profiles),
    card(
      "Videos",
      table(
        videos,
        {
          Video: (video) => [
            h("span", { class: "clipped" }, video.title || video.external_id),
            note(namer(video.profile_id)),
          ],
          "#Views in a day": (video) => signed(video.views_gained),
          "#Published": (video) => when(video.published_at),
        },
        nothing("trending videos"),
      ),
    ),
    card(
      "Categories",
      table(
        categories,
        {
          Category: ({ category, platform }) => [category, note(platformTitle(platform))],
          "#Profiles": (one) => number(one.profiles),
          "#Followers": (one) => compact(one.followers),
          "#Median growth": (one) => growth(one.median_growth_30),
          "#Mean score": (one) => number(one.average_score),
        },
        nothing("category figures"),
      ),
    ),
  ];
}
