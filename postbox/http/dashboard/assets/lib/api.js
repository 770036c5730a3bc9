// The dashboard's only way to the server: the same routes that any client calls.
const { prefix, csrf, scope } = document.body.dataset;

export const isAdmin = scope === "admin";
export const query = Object.fromEntries(
  [...new URLSearchParams(location.search)].filter(([, value]) => value),
);

/** An address under the prefix. Empty parameters are left out, and a list repeats its parameter. */
export function url(path, parameters = {}) {
  const pairs = Object.entries(parameters).flatMap(([name, value]) =>
    [value].flat().map((each) => [name, each]),
  );
  const search = String(
    new URLSearchParams(pairs.filter(([, value]) => value != null && value !== "")),
  );
  return prefix + path + (search && `?${search}`);
}

/** This page with some parameters changed, from the top of its list. */
export const here = (changes) =>
  url(location.pathname.slice(prefix.length) || "/", { ...query, cursor: null, ...changes });

/** A tag for paths with names in them. */
export const path = (parts, ...values) =>
  String.raw({ raw: parts }, ...values.map(encodeURIComponent));

export const get = (route, parameters) => request(url(route, parameters));

/** One page of a list, at the cursor in the address. */
export const getPage = (route, parameters) =>
  get(route, { limit: 50, cursor: query.cursor, ...parameters });

/** A short list, whole. */
export const getAll = async (route, parameters) =>
  (await get(route, { limit: 1000, ...parameters })).items;

/** For what may not have been made yet. */
export const getIfAny = (route) =>
  get(route).catch((error) => (error.status === 404 ? null : Promise.reject(error)));

/** `body` is a form, JSON text, or a value to encode. */
export function send(method, route, body, parameters) {
  const isEncoded = body instanceof FormData || typeof body === "string";
  const headers = {
    "X-CSRF-Token": csrf,
    ...(body instanceof FormData ? {} : { "Content-Type": "application/json" }),
  };
  return request(url(route, parameters), {
    method,
    headers,
    body: isEncoded ? body : JSON.stringify(body),
  });
}

export const post = (route, body) => send("POST", route, body);

/** `fields` and one more as typed: parsing and encoding it here would round 64-bit numbers. */
export function withJson(name, text, fields = {}, subject = `The ${name} is`) {
  try {
    JSON.parse(text);
  } catch (error) {
    throw new Error(`${subject} not valid JSON: ${error.message}`);
  }
  const upToText = JSON.stringify({ ...fields, [name]: 0 }).slice(0, -"0}".length);
  return `${upToText}${text}}`;
}

export function withArguments(text, fields) {
  const body = withJson("args", text, fields, "The arguments are");
  if (!text.trimStart().startsWith("{")) throw new Error("The arguments must be a JSON object.");
  return body;
}

async function request(address, options) {
  const response = await fetch(address, options).catch(() =>
    Promise.reject(new Error("Postbox cannot be reached.")),
  );
  if (response.status === 401) location.reload();
  const isJson = response.headers.get("Content-Type")?.includes("json");
  const reply = isJson ? JSON.parse(await response.text(), keepLongNumbers) : null;
  if (response.ok) return reply;
  throw Object.assign(new Error(reply?.detail ?? `The server answered ${response.status}.`), {
    status: response.status,
  });
}

function keepLongNumbers(_key, value, context) {
  const isRounded = Number.isInteger(value) && !Number.isSafeInteger(value);
  return isRounded && context ? JSON.rawJSON(context.source) : value;
}
