import { action } from "../lib/actions.js";
import { get, getAll, getIfAny, getPage, post, url } from "../lib/api.js";
import { h } from "../lib/dom.js";
import {
  compact,
  growth,
  number,
  percent,
  percentage,
  signed,
  when,
  words,
} from "../lib/format.js";
import {
  badge,
  card,
  columns,
  empty,
  facts,
  heading,
  link,
  note,
  notice,
  padded,
  pager,
  row,
  stats,
  table,
} from "../lib/parts.js";
import {
  dailyChart,
  linkTable,
  platformOf,
  profileCell,
  profileState,
  profileTitle,
} from "./profile_parts.js";
import { homeOf, linkButton, newWatcherButton, watcherLink } from "./watcher_parts.js";

export const every = 30;

export default async function (id) {
  const route = `/api/profiles/${id}`;
  const [profile, days, videos, related, links, insights, figures, preview, watchers, workspaces] =
    await Promise.all([
      get(route),
      getAll(`${route}/metrics`, { limit: 90 }),
      getPage(`${route}/videos`, { limit: 10 }),
      getAll(`${route}/related`, { limit: 20 }),
      getAll("/api/links", { profile_id: id, limit: 50 }),
      get(`${route}/insights`),
      getIfAny(`${route}/figures`),
      getIfAny(`${route}/preview`),
      getAll("/api/watchers", { profile_id: id, limit: 50 }),
      getAll("/api/workspaces"),
    ]);
  const platform = platformOf(profile.platform);
  const posts = platform.posts_word.replace(/^./, (letter) => letter.toUpperCase());
  const queue = (label, part, body) =>
    action(label, () => post(`${route}/${part}`, body).then(() => `${label}: queued.`));
  const download = (of) => link("Download CSV", `${route}/history.csv`, { of });
  return [
    heading(
      profileTitle(profile),
      [
        profileState(profile),
        " ",
        figures?.trending && badge("trending"),
        ` ${platform.title}`,
        profile.handle && ` · @${profile.handle}`,
      ],
      platform.buttons.map((button) => queue(button.label, button.route, button.body ?? undefined)),
      queue("Find related", "related"),
    ),
    !profile.active &&
      notice(
        "warn",
        `Deactivated: ${words(profile.deactivation_reason ?? "no reason was recorded")}.`,
      ),
    stats(
      [
        "Followers",
        compact(profile.followers),
        figures?.gain_7 != null && `${signed(figures.gain_7)} in 7 days`,
      ],
      ["Growth", growth(figures?.growth_30), "in 30 days"],
      ["Engagement", percentage(figures?.engagement), "for each recent post"],
      [
        posts,
        number(profile.post_count),
        profile.total_views != null && `${compact(profile.total_views)} views`,
      ],
      [
        "Score",
        number(figures?.score),
        figures?.score == null ? "needs more data or followers" : "out of 100",
      ],
    ),
    columns(
      dailyChart("Followers", days, "followers"),
      platform.shows_views
        ? dailyChart("Views", days, "total_views")
        : dailyChart("Number of posts", days, "post_count"),
    ),
    columns(
      card(
        "About",
        padded(
          h("p", { class: "prose", dir: "auto" }, profile.description || "No description."),
          facts({
            Id: profile.external_id,
            Refreshed: when(profile.refreshed_at),
            History: download("profile"),
          }),
        ),
      ),
      card("AI fields", aiFields(insights)),
      preview &&
        card(
          "Preview image",
          padded(
            h("img", {
              class: "preview",
              alt: "The profile's card",
              width: preview.width,
              height: preview.height,
              src: url(`/og/${preview.url.split("/").at(-1)}`),
            }),
          ),
        ),
    ),
    card(posts, videoTable(videos.items, posts), download("videos")),
    pager(videos, "Older"),
    card(
      "Watchers",
      table(
        watchers,
        {
          Watcher: watcherLink,
          Workspace: (watcher) => homeOf(watcher, workspaces),
          "": (watcher) => linkButton(watcher, profile.id),
        },
        empty("Nobody watches it", "A profile is tracked only while a watcher links it."),
      ),
      newWatcherButton(workspaces, { name: profileTitle(profile), profile: profile.id }),
    ),
    card(
      "Related profiles",
      table(
        related,
        {
          Profile: profileCell,
          "#Followers": (other) => number(other.followers),
          "#Score": (other) => number(other.score),
          Why: ({ reasons }) =>
            reasons.map(({ signal, points, detail }) =>
              note(`+${number(points)} ${words(signal)}${detail && `: ${detail}`}`),
            ),
        },
        empty(
          "None found yet",
          "Related profiles are looked for after an import, and then weekly.",
        ),
      ),
    ),
    links.length > 0 && card("Contact links", linkTable(links)),
  ];
}

function aiFields({
  summary,
  language,
  country,
  category,
  tags,
  confidence,
  quality,
  translations,
  answers,
}) {
  if (!answers.length)
    return empty("Not analysed yet", "This needs a description and a Gemini key.");
  const models = [...new Set(answers.map(({ model }) => model).filter(Boolean))];
  return padded(
    summary && h("p", { dir: "auto" }, summary),
    facts({
      Language: language,
      Country: country,
      Category: category,
      Tags: tags.length ? row(tags.map((tag) => h("span", { class: "chip" }, tag))) : null,
      Confidence: confidence && percent(confidence),
      Quality: quality && `${quality} of 10`,
      ...Object.fromEntries(
        Object.entries(translations ?? {}).map(([code, text]) => [`In ${code}`, text]),
      ),
      Model: models.join(", "),
      Problems: answers
        .map(({ error }) => error)
        .filter(Boolean)
        .join("; "),
    }),
  );
}

const videoTable = (videos, posts) =>
  table(
    videos,
    {
      Title: ({ title, external_id: id, available }) => [
        h("span", { class: "clipped" }, title || id),
        !available && badge("unavailable"),
      ],
      "#Views": (video) => number(video.views),
      "#Likes": (video) => number(video.likes),
      "#Comments": (video) => number(video.comments),
      "#Published": (video) => when(video.published_at),
    },
    empty(`No ${posts.toLowerCase()} stored`),
  );
