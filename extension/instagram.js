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

async function fromLegacyApi(handle) {
  const path = `/api/v1/users/web_profile_info/?username=${encodeURIComponent(handle)}`;
  const reply = parse(await get(path, { "X-IG-App-ID": WEB_APP_ID }));
  if (reply?.data?.user === null) throw new ScrapeError("not_found", "Instagram has no such profile");
  return findProfile(reply, handle);
}

export async function scrape(handle) {
  // The page comes first, because the older endpoint is reported to be blocked for many.
  const profile = (await fromPage(handle)) ?? (await fromLegacyApi(handle));
  if (!profile) throw new ScrapeError("error", "Instagram's reply held no profile data in a known shape");
  return profile;
}
