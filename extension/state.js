// The browser stops an idle worker and its variables with it, so all state lives in storage.

const DEFAULTS = {
  server: "",
  token: "",
  pace: 60, // seconds between two profiles
  paused: false,
  job: null, // the lease in hand
  report: null, // its outcome, until the server has taken it
  nextAt: 0,
  status: "Not set up yet",
  stored: 0,
  failed: 0,
};

export const load = () => chrome.storage.local.get(DEFAULTS);
export const save = (changes) => chrome.storage.local.set(changes);
