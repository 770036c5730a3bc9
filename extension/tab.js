// The collector's background tab. Instagram gives a profile's data only to a real navigation.

import { SITE } from "./site.js";

const [SITE_PATTERN] = chrome.runtime.getManifest().host_permissions;
const MARK = "#postbox"; // recorder.js acts only where it finds this
const SCRIPT_TIMEOUT_MS = 5000;

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Says why no tab can be opened now, or gives null. */
export async function tabObstacle() {
  const isAllowed = await chrome.permissions.contains({ origins: [SITE_PATTERN] });
  if (!isAllowed) return "Allow this extension access to instagram.com";
  const windows = await chrome.windows.getAll({ windowTypes: ["normal"] });
  return windows.length ? null : "Waiting for a browser window";
}

/** Opens a profile's page, calls `read` with a function that looks at it, and closes it again. */
export function visit(handle, read) {
  return navigator.locks.request("tab", async () => {
    await closeTab();
    const navigations = watchNavigations();
    try {
      const tabId = await openTab(handle);
      return await read(async () => ({ ...(await look(tabId)), ...navigations.of(tabId) }));
    } finally {
      navigations.stop();
      await closeTab();
    }
  });
}

/** Closes the tab that a stopped worker left open. */
export const closeLeftoverTab = () => navigator.locks.request("tab", closeTab);

async function openTab(handle) {
  await chrome.scripting.registerContentScripts([
    {
      id: "recorder",
      js: ["recorder.js"],
      matches: [SITE_PATTERN.replace(/\*$/, `${handle}/*`)],
      runAt: "document_start",
      world: "MAIN",
      persistAcrossSessions: false,
    },
  ]);
  const tab = await chrome.tabs.create({ url: `${SITE}/${handle}/${MARK}`, active: false });
  // Session storage ends with the browser, as a tab's id does. A later tab may get the same id.
  await chrome.storage.session.set({ tabId: tab.id });
  return tab.id;
}

async function closeTab() {
  const { tabId } = await chrome.storage.session.get("tabId");
  // The user may have closed it.
  if (tabId !== undefined) await chrome.tabs.remove(tabId).catch(() => {});
  await chrome.storage.session.remove("tabId");
  await chrome.scripting.unregisterContentScripts();
}

/**
 * Notes how Instagram answers navigations, from before the tab's id is known. The page cannot
 * tell: for an error without a body the browser shows one of its own, where no script can run.
 */
function watchNavigations() {
  const statuses = new Map();
  const errors = new Map();
  const noteStatus = ({ tabId, statusCode }) => {
    statuses.set(tabId, statusCode);
  };
  const noteError = ({ tabId, error }) => {
    errors.set(tabId, error);
  };
  const filter = { types: ["main_frame"], urls: [SITE_PATTERN] };
  chrome.webRequest.onHeadersReceived.addListener(noteStatus, filter);
  chrome.webRequest.onErrorOccurred.addListener(noteError, filter);
  return {
    of: (tabId) => ({ status: statuses.get(tabId), networkError: errors.get(tabId) }),
    stop() {
      chrome.webRequest.onHeadersReceived.removeListener(noteStatus);
      chrome.webRequest.onErrorOccurred.removeListener(noteError);
    },
  };
}

/** What the tab holds now. `content` is null until a page of Instagram's has loaded. */
async function look(tabId) {
  const tab = await chrome.tabs.get(tabId).catch(() => {
    throw new Error("The collector's tab was closed");
  });
  const injection = chrome.scripting.executeScript({
    target: { tabId },
    world: "MAIN",
    injectImmediately: true,
    func: pageContent,
    args: [SITE],
  });
  // It fails between two pages and on other sites, and never ends on a frozen page.
  const results = await Promise.race([injection.catch(() => null), sleep(SCRIPT_TIMEOUT_MS)]);
  return {
    isIdle: tab.status === "complete",
    content: results?.[0]?.result ?? null,
  };
}

// This runs in the page, so it can use nothing else of this file.
function pageContent(site) {
  if (location.origin !== site || document.readyState === "loading") return null;
  const scripts = document.querySelectorAll('script[type="application/json"]');
  return {
    path: location.pathname,
    embedded: [...scripts].map((script) => script.textContent),
    replies: window[Symbol.for("postbox.replies")] ?? [],
  };
}
