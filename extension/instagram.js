// Fetches one profile, and sorts Instagram's refusals into the protocol's four error codes.

import { findProfile } from "./profile.js";

const SITE = chrome.runtime.getManifest().host_permissions[0].replace(/\/\*$/, "");
const WEB_APP_ID = "936619743392459";
const EMBEDDED_JSON = /<script\b[^>]*type="application\/json"[^>]*>(.*?)<\/script>/gs;
const NEEDS_A_PERSON = ["checkpoint_required", "challenge_required", "feedback_required", "login_required"];

export class ScrapeError extends Error {
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

function parse(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

async function get(path, headers = {}) {
  const response = await fetch(SITE + path, { headers, credentials: "include", signal: AbortSignal.timeout(20_000) });
  const text = await response.text();
  if (/^\/(accounts\/login|challenge)\b/.test(new URL(response.url).pathname) && response.redirected) {
    throw new ScrapeError("login_required", "Instagram asks for a sign-in");
  }
  if (response.ok) return text;
  if (response.status === 404) throw new ScrapeError("not_found", "Instagram has no such profile");
  if (response.status === 429) throw new ScrapeError("throttled", "Instagram answered 429");
  if (response.status === 401 || NEEDS_A_PERSON.includes(parse(text)?.message)) {
    throw new ScrapeError("login_required", "Instagram asks for a sign-in or a check");
  }
  throw new ScrapeError("error", `Instagram answered ${response.status}`);
}

async function fromPage(handle) {
  const page = await get(`/${encodeURIComponent(handle)}/`);
  const documents = [...page.matchAll(EMBEDDED_JSON)].map(([, json]) => parse(json));
  return findProfile(documents, handle);
}

const getJson = async (path) => parse(await get(path, { "X-IG-App-ID": WEB_APP_ID }));

async function fromLegacyApi(handle) {
  const reply = await getJson(`/api/v1/users/web_profile_info/?username=${encodeURIComponent(handle)}`);
  if (reply?.data?.user === null) throw new ScrapeError("not_found", "Instagram has no such profile");
  return findProfile(reply, handle);
}

async function byHandle(handle) {
  // The page comes first, because the older endpoint is reported to be blocked for many.
  const profile = (await fromPage(handle)) ?? (await fromLegacyApi(handle));
  if (!profile) throw new ScrapeError("error", "Instagram's reply held no profile data in a known shape");
  return profile;
}

async function underNewHandle(accountId, oldHandle) {
  // This endpoint may be blocked on its own, so a refusal must neither rest the collector nor change the answer.
  const reply = await getJson(`/api/v1/users/${encodeURIComponent(accountId)}/info/`).catch(() => null);
  const handle = reply?.user?.username?.toLowerCase();
  const profile = handle && handle !== oldHandle ? await byHandle(handle) : null;
  return profile?.id === accountId ? profile : null;
}

/** Reads a profile. If the account with `accountId` has left that handle, follows it to its new one. */
export async function scrape(handle, accountId) {
  let profile = await byHandle(handle).catch((error) => (error.code === "not_found" ? null : Promise.reject(error)));
  if (accountId && profile?.id !== accountId) profile = (await underNewHandle(accountId, handle)) ?? profile;
  if (!profile) throw new ScrapeError("not_found", "Instagram has no such profile");
  return profile;
}
