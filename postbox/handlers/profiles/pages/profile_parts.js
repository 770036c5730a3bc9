// What the creators' pages share.
import { action } from "../lib/actions.js";
import { get, getAll, post } from "../lib/api.js";
import { chart } from "../lib/chart.js";
import { h } from "../lib/dom.js";
import { compact, day, number, when } from "../lib/format.js";
import { badge, card, choicesFrom, empty, link, note, table } from "../lib/parts.js";

export const { items: platforms } = await get("/api/platforms");
export const platformOf = (name) => platforms.find((platform) => platform.name === name);
export const platformTitle = (name) => platformOf(name)?.title;
export const platformChoices = (none) => [
  ["", none],
  ...platforms.map(({ name, title }) => [name, title]),
];
export const profileTitle = ({ title, handle, external_id: id }) =>
  title || (handle && `@${handle}`) || id || "Unnamed";
const profileLink = (profile) =>
  link(h("bdi", null, profileTitle(profile)), `/profiles/${profile.profile_id ?? profile.id}`);
export const profileCell = (profile) => [
  profileLink(profile),
  note(
    [platformTitle(profile.platform), profile.handle && `@${profile.handle}`]
      .filter(Boolean)
      .join(" · "),
  ),
];
export function profileState({ active, tracked }) {
  if (tracked) return badge("tracked");
  return badge(active ? "discovered" : "inactive");
}
export const workspaceChoices = async () => choicesFrom(await getAll("/api/workspaces"));

/** Gives a function from a profile's id to a link with its name. */
export async function profileNamer(ids) {
  const wanted = [...new Set(ids)].slice(0, 200);
  const found = wanted.length ? await getAll("/api/search/profiles", { id: wanted }) : [];
  return (id) =>
    profileLink(found.find((profile) => profile.id === id) ?? { id, title: `Profile ${id}` });
}

/** A line for one count of daily rows, with a gap for each missing day. */
export function dailyChart(title, rows, column) {
  const counts = new Map(
    rows.filter((row) => row[column] != null).map((row) => [Date.parse(row.day), row[column]]),
  );
  if (counts.size < 2)
    return card(title, empty("Too little to chart", "It takes two days of counts."));
  const last = Math.max(...counts.keys());
  const days = [];
  for (let at = Math.min(...counts.keys()); at <= last; at += 86_400_000) days.push(at);
  const series = [
    { name: title.toLowerCase(), tone: "accent", values: days.map((at) => counts.get(at) ?? null) },
  ];
  const isFlat = Math.min(...counts.values()) > 0.97 * Math.max(...counts.values());
  return card(
    title,
    chart({ labels: days.map(day), series, fromZero: false, axis: isFlat ? number : compact }),
  );
}

/** Contact links with their buttons. Addresses from a bio are shown, never linked. */
export function linkTable(links, otherwise, { namer, workspace } = {}) {
  const review = (label, id, verdict, body, done) =>
    action(label, () => post(`/api/links/${id}/${verdict}`, body).then(() => done));
  return table(
    links,
    {
      Link: ({ value, kind, platform, problem, linked_profile_id: linked }) => [
        h("span", { class: "clipped" }, linked ? link(value, `/profiles/${linked}`) : value),
        note([platformTitle(platform), kind, problem].filter(Boolean).join(" · ")),
      ],
      ...(namer && { "Found on": (one) => namer(one.profile_id) }),
      State: ({ state }) => badge(state),
      "#First seen": (one) => when(one.first_seen_at),
      "": ({ id, state, target }) => [
        state !== "approved" &&
          review(
            "Approve",
            id,
            "approve",
            { workspace_id: workspace },
            target ? "Approved. Its profile is being imported." : "Approved.",
          ),
        state !== "rejected" && review("Reject", id, "reject", undefined, "Rejected."),
      ],
    },
    otherwise,
  );
}
