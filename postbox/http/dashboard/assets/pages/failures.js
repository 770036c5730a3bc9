import { get } from "../lib/api.js";
import { count, number, when } from "../lib/format.js";
import { bulkButton } from "../lib/jobs.js";
import { card, empty, heading, link, note, notice, table } from "../lib/parts.js";

export const every = 15;

export default async function () {
  const { total, grouped, groups } = await get("/api/failures");
  const matching = ({ name, cause }) => ({ state: ["failed"], name, cause });
  const buttons = (which, chosen, suffix = "") => [
    bulkButton("retry", `Retry${suffix}`, () => [which, chosen]),
    bulkButton("delete", `Delete${suffix}`, () => [which, chosen]),
  ];
  return [
    heading(
      "Failures",
      total > 0 && `${count(total, "failed job")}, grouped by cause. A # stands for any number.`,
      total > 0 && buttons("every failed job", { state: ["failed"] }, " all"),
    ),
    grouped < total &&
      notice(
        "plain",
        `These are the ${groups.length} largest groups. ` +
          `Others hold ${count(total - grouped, "more job")}.`,
      ),
    card(
      null,
      table(
        groups,
        {
          Cause: (group) => [
            link(group.cause || "No error text", "/jobs", matching(group)),
            note(group.name),
          ],
          "#Jobs": (group) => number(group.jobs),
          "#First": (group) => when(group.first_at),
          "#Latest": (group) => link(when(group.last_at), `/jobs/${group.last_id}`),
          "": (group) => buttons(`every failed ${group.name} with this cause`, matching(group)),
        },
        empty(
          "No failed jobs",
          "A job that runs out of tries stays here until someone retries or deletes it.",
        ),
        (group) => `${group.name} ${group.cause}`,
      ),
    ),
  ];
}
