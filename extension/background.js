// Lease, scrape, report. Each step saves its outcome before the next begins, so a new worker carries on from there.

import { ScrapeError, scrape } from "./instagram.js";
import { Refusal, call } from "./postbox.js";
import { load, save } from "./state.js";

const POLL_SECONDS = 20;
const RETRY_SECONDS = 30;
const LONGEST_SLEEP_MS = 25_000; // anything longer is left to the alarm

const inSeconds = (seconds) => Date.now() + seconds * 1000;
const failure = (code, message) => ({ action: "fail", body: { error_code: code, error_message: message } });

let settingsChange = new AbortController();

async function lease(state) {
  const { jobs, resting } = await call(state, "lease", { limit: 1, wait: POLL_SECONDS }, [settingsChange.signal]);
  if (jobs.length) await save({ job: jobs[0] });
  else await save({ status: resting ? `Resting: ${resting}` : "Waiting for work", nextAt: inSeconds(1) });
}

async function work(state) {
  const { job } = state;
  // An earlier worker began this job, so the lease may have run out meanwhile.
  if (job.begun) await call(state, `${job.id}/extend`, { lease: job.lease });
  await save({ job: { ...job, begun: true }, status: `Reading @${job.payload.handle}` });
  const report = await scrape(job.payload.handle, job.account_id).then(
    (result) => ({ action: "complete", body: { result } }),
    (error) => failure(error instanceof ScrapeError ? error.code : "error", error.message),
  );
  await save({ report });
}

async function deliver(state) {
  const { job, report } = state;
  await call(state, `${job.id}/${report.action}`, { lease: job.lease, ...report.body });
  const outcome =
    report.action === "complete"
      ? { stored: state.stored + 1, status: `Stored @${job.payload.handle}` }
      : { failed: state.failed + 1, status: `@${job.payload.handle}: ${report.body.error_message}` };
  await finish(state, outcome);
}

const finish = (state, outcome) =>
  save({ ...outcome, job: null, report: null, nextAt: inSeconds(state.pace * (1 + Math.random() / 2)) });

function recover(state, error) {
  if (error.name === "AbortError") return; // a poll gave way to a pause or to new options
  const status = error instanceof Refusal ? error.status : null;
  if (state.job && [404, 409].includes(status)) return finish(state, { status: "The job went to another collector" });
  if (state.report?.action === "complete" && [413, 422].includes(status)) {
    return save({ report: failure("error", `The server refused the result: ${error.message}`) });
  }
  const problem = [401, 403].includes(status) ? "The server refused the token" : `Server trouble: ${error.message}`;
  return save({ status: problem, nextAt: inSeconds(RETRY_SECONDS) });
}

/** Takes one step, and says whether another may follow. */
async function step() {
  settingsChange = new AbortController();
  const state = await load();
  if (!state.server || !state.token || (state.paused && !state.report)) return false;
  const wait = state.nextAt - Date.now();
  if (wait > LONGEST_SLEEP_MS) return false;
  if (wait > 0) {
    await new Promise((resolve) => setTimeout(resolve, Math.min(wait, 1000)));
    return true;
  }
  const next = state.report ? deliver : state.job ? work : lease;
  await next(state).catch((error) => recover(state, error));
  return true;
}

const run = () =>
  navigator.locks.request("collector", { ifAvailable: true }, async (lock) => {
    while (lock && (await step()));
  });

chrome.alarms.onAlarm.addListener(run);
chrome.runtime.onStartup.addListener(run);
chrome.storage.onChanged.addListener((changes) => {
  if (["server", "token", "paused"].some((name) => name in changes)) settingsChange.abort();
  run();
});
// Updates and restarts can clear alarms.
chrome.alarms.create("collect", { periodInMinutes: 0.5 });
run();
