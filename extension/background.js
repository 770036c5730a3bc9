// Lease, scrape, report. Each step saves its outcome before the next begins, so that a new worker
// carries on from there.

import { failure, scrape } from "./instagram.js";
import { call, Refusal } from "./postbox.js";
import { load, save } from "./state.js";
import { closeLeftoverTab, sleep, tabObstacle } from "./tab.js";

const POLL_SECONDS = 20;
const RETRY_SECONDS = 30;
const LONGEST_SLEEP_MS = 25_000; // anything longer is left to the alarm

const inSeconds = (seconds) => Date.now() + seconds * 1000;

let settingsChange = new AbortController();

async function lease(state) {
  const request = { limit: 1, wait: POLL_SECONDS };
  const { jobs, resting } = await call(state, "lease", request, [settingsChange.signal]);
  if (jobs.length) return save({ job: jobs[0] });
  const status = resting ? `Resting: ${resting}` : "Waiting for work";
  return save({ status, nextAt: inSeconds(1) });
}

async function work(state) {
  const { job } = state;
  // An earlier worker began this job, so the lease may have run out meanwhile.
  if (job.begun) await call(state, `${job.id}/extend`, { lease: job.lease });
  await save({ job: { ...job, begun: true }, status: `Reading @${job.payload.handle}` });
  await save({ report: await scrape(job.payload.handle, job.account_id) });
}

async function deliver(state) {
  const { job, report } = state;
  await call(state, `${job.id}/${report.action}`, { lease: job.lease, ...report.body });
  const outcome =
    report.action === "complete"
      ? { stored: state.stored + 1, status: `Stored @${job.payload.handle}` }
      : {
          failed: state.failed + 1,
          status: `@${job.payload.handle}: ${report.body.error_message}`,
        };
  await finish(state, outcome);
}

function finish(state, outcome) {
  const nextAt = inSeconds(state.pace * (1 + Math.random() / 2));
  return save({ ...outcome, job: null, report: null, nextAt });
}

function recover(state, error) {
  if (error.name === "AbortError") return; // a poll gave way to a pause or to new options
  const status = error instanceof Refusal ? error.status : null;
  if (state.job && [404, 409].includes(status)) {
    return finish(state, { status: "The job went to another collector" });
  }
  if (state.report?.action === "complete" && [413, 422].includes(status)) {
    return save({ report: failure("error", `The server refused the result: ${error.message}`) });
  }
  const problem = [401, 403].includes(status)
    ? "The server refused the token"
    : `Server trouble: ${error.message}`;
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
    await sleep(Math.min(wait, 1000));
    return true;
  }
  await advance(state).catch((error) => recover(state, error));
  return true;
}

async function advance(state) {
  if (state.report) return deliver(state);
  // Without a tab, every job that this browser took would fail.
  const obstacle = await tabObstacle();
  if (obstacle) return save({ status: obstacle, nextAt: inSeconds(RETRY_SECONDS) });
  return state.job ? work(state) : lease(state);
}

/** Reads a profile for the popup, and sends nothing. The popup may close in the meantime. */
async function tryProfile(handle) {
  await chrome.storage.session.set({ trial: { handle } });
  const obstacle = await tabObstacle();
  const report = obstacle ? failure("error", obstacle) : await scrape(handle);
  // As text, since storage would sort its fields.
  const body = JSON.stringify(report.body, null, 2);
  await chrome.storage.session.set({ trial: { handle, body } });
}

const run = () =>
  navigator.locks.request("collector", { ifAvailable: true }, async (lock) => {
    while (lock && (await step()));
  });

chrome.alarms.onAlarm.addListener(run);
chrome.runtime.onStartup.addListener(run);
chrome.runtime.onMessage.addListener(({ handle }) => {
  tryProfile(handle);
});
chrome.storage.onChanged.addListener((changes) => {
  if (["server", "token", "paused"].some((name) => name in changes)) settingsChange.abort();
  run();
});
// Updates and restarts can clear alarms.
chrome.alarms.create("collect", { periodInMinutes: 0.5 });
closeLeftoverTab();
run();
