import { action } from "../lib/actions.js";
import { getPage, path, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { when } from "../lib/format.js";
import { badge, card, empty, heading, link, note, pager, table } from "../lib/parts.js";

export default async function () {
  const schedules = await getPage("/api/schedules");
  return [
    heading(
      "Schedules",
      "Each tick queues one job, however many hosts run. A name leads to its past runs.",
    ),
    card(
      null,
      table(
        schedules.items,
        {
          Schedule: ({ name, job }) => [
            link(name, "/jobs", { name: job }),
            job !== name && note(job),
          ],
          When: ({ in_words: words, cron, timezone }) => [
            words,
            note(h("code", null, cron), ` · ${timezone}`),
          ],
          "Last run": ({ last_job: job, last_at: at }) =>
            job ? link(when(at), `/jobs/${job}`) : h("span", { class: "muted" }, "never"),
          "Next run": ({ enabled, paused, next_at: at }) =>
            paused || !enabled ? badge(enabled ? "paused" : "off") : when(at),
          "": (schedule) => [runButton(schedule), schedule.enabled && pauseButton(schedule)],
        },
        empty(
          "No schedules",
          "Give a job ",
          h("code", null, 'schedule = "*/5 * * * *"'),
          ", or add one in config.toml.",
        ),
      ),
    ),
    pager(schedules),
  ];
}

const runButton = ({ name }) =>
  action(
    "Run now",
    async () => `Queued as job ${(await post(path`/api/schedules/${name}/run`)).id}.`,
  );

const pauseButton = ({ name, paused }) =>
  action(paused ? "Resume" : "Pause", async () => {
    await post(path`/api/schedules/${name}/${paused ? "resume" : "pause"}`);
    return `Schedule ${name} is ${paused ? "on again" : "paused"}.`;
  });
