// Sorts the ways in which Instagram withholds a profile into the protocol's error codes.

import { documentsIn, objectsIn } from "./documents.js";

const NEEDS_A_PERSON = /^(checkpoint|challenge|feedback|login|consent)_required$/;
const DATA_PATH = /^\/(graphql|api)\//;

export class ScrapeError extends Error {
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

export const notFound = () => new ScrapeError("not_found", "Instagram has no such profile");

const needsPerson = (cause) =>
  new ScrapeError("login_required", `Instagram asks for a sign-in or a check (${cause})`);

/** The refusal that shows in where the navigation led and how it was answered, or null. */
export function navigationRefusal({ status, networkError, isIdle, content }, handle) {
  // Instagram keeps adding checks, so every page but the profile's own counts as one.
  if (content && content.path.split("/")[1].toLowerCase() !== handle) {
    // The rest of a check's path may name the signed-in user.
    const [place] = content.path.match(/^(\/[a-z_]+(?=\/|$)){1,2}/) ?? ["another page"];
    return needsPerson(place);
  }
  if (!content && !isIdle) return null;
  if (networkError && !status && !content) {
    return new ScrapeError("throttled", `Instagram could not be reached (${networkError})`);
  }
  if (status === 404 || status === 410) return notFound();
  if (status === 401) return needsPerson("401");
  if (status >= 400) return new ScrapeError("throttled", `Instagram answered ${status}`);
  return null;
}

/** The refusal of a page that answers 200, but shows another view than the profile, or null. */
export function viewRefusal(embedded) {
  for (const { rootView } of objectsIn(embedded)) {
    const view = String(rootView?.resource?.__dr);
    if (/^Polaris(Login|Challenge)/.test(view)) return needsPerson(view);
    if (!view.startsWith("PolarisErrorRoot")) continue;
    // The same view stands in for a profile that exists, but not for this age or country.
    if (rootView.props?.failure_reason || rootView.props?.restricted_age) {
      return new ScrapeError("error", "Instagram does not show this profile to this visitor");
    }
    if (rootView.props?.page_logging?.name === "httpErrorPage") return notFound();
  }
  return null;
}

/** Why a page has given no profile in all its time. */
export function lastRefusal({ status, content }) {
  if (!content) {
    if (status >= 300 && status < 400) return needsPerson("another site");
    return new ScrapeError("throttled", "Instagram's page did not load in time");
  }
  // A refusal of its logging or its adverts is not why a page lacks the profile.
  const replies = content.replies.filter((reply) => DATA_PATH.test(new URL(reply.url).pathname));
  for (const reply of replies) {
    const [body] = documentsIn(reply.text);
    if (NEEDS_A_PERSON.test(body?.message)) return needsPerson(body.message);
    if (reply.status === 401) return needsPerson("401");
  }
  if (replies.some((reply) => reply.status === 429)) {
    return new ScrapeError("throttled", "Instagram answered the page's request with 429");
  }
  const searched = `${content.embedded.length} blocks of data, ${replies.length} replies`;
  return new ScrapeError("unreadable", `The page held no profile in a known shape (${searched})`);
}
