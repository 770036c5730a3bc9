// Reads one profile from Instagram.

import { documentsIn } from "./documents.js";
import { findProfile } from "./profile.js";
import { lastRefusal, navigationRefusal, notFound, ScrapeError, viewRefusal } from "./refusals.js";
import { LOAD_TIMEOUT_MS, REPLIES_TIMEOUT_MS, SITE } from "./site.js";
import { sleep, visit } from "./tab.js";

const WEB_APP_ID = "936619743392459";
const LOOK_EVERY_MS = 250;

// Dots alone would be a step in the page's address.
export const isHandle = (text) => /^(?!\.+$)[a-z0-9._]{1,30}$/.test(text);

export const failure = (code, message) => ({
  action: "fail",
  body: { error_code: code, error_message: message },
});

/** Reads a profile, and gives the protocol's call that reports the outcome. */
export async function scrape(handle, accountId) {
  try {
    return { action: "complete", body: { result: await findAccount(handle, accountId) } };
  } catch (error) {
    return failure(error instanceof ScrapeError ? error.code : "error", error.message);
  }
}

/** If the account with `accountId` has left the handle, follows it to its new one. */
async function findAccount(handle, accountId) {
  let profile = await readProfile(handle);
  if (accountId && profile?.id !== accountId) {
    const newHandle = await handleOf(accountId);
    const renamed = newHandle && newHandle !== handle ? await readProfile(newHandle) : null;
    if (renamed?.id === accountId) profile = renamed;
  }
  if (!profile) throw notFound();
  return profile;
}

/** The profile that has a handle, or null if none has. */
async function readProfile(handle) {
  if (!isHandle(handle)) return null;
  try {
    return await visit(handle, (look) => readPage(handle, look));
  } catch (error) {
    if (error.code === "not_found") return null;
    throw error;
  }
}

async function readPage(handle, look) {
  let deadline = Date.now() + LOAD_TIMEOUT_MS;
  let hasLoaded = false;
  let profile = null;
  let page;
  do {
    await sleep(LOOK_EVERY_MS);
    page = await look();
    const refusal = navigationRefusal(page, handle);
    // A login wall may come up after the profile has been shown.
    if (refusal && profile) break;
    if (refusal) throw refusal;
    if (!page.content) continue;
    if (!hasLoaded) deadline = Date.now() + REPLIES_TIMEOUT_MS;
    hasLoaded = true;
    profile = profileIn(page.content, handle) ?? profile;
  } while (!isWhole(profile) && Date.now() < deadline);
  if (!profile) throw lastRefusal(page);
  return profile;
}

function profileIn(content, handle) {
  const embedded = content.embedded.flatMap(documentsIn);
  const replies = content.replies.flatMap((reply) => documentsIn(reply.text));
  const profile = findProfile([...embedded, ...replies], handle);
  const refusal = profile ? null : viewRefusal(embedded);
  if (refusal) throw refusal;
  return profile;
}

// Posts arrive apart from the profile.
function isWhole(profile) {
  if (!profile) return false;
  return profile.posts.length > 0 || profile.is_private || profile.media_count === 0;
}

/** An account's present handle, or null. No page shows an account by its id. */
async function handleOf(accountId) {
  try {
    const response = await fetch(`${SITE}/api/v1/users/${encodeURIComponent(accountId)}/info/`, {
      headers: { "X-IG-App-ID": WEB_APP_ID },
      credentials: "include",
      signal: AbortSignal.timeout(20_000),
    });
    const { user } = await response.json();
    return user.username.toLowerCase();
  } catch {
    // This endpoint may be blocked on its own, which must not rest the collector.
    return null;
  }
}
