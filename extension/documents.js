// The JSON that a page embeds and asks for.

function parse(text) {
  try {
    return [JSON.parse(text)];
  } catch {
    return [];
  }
}

/** The JSON documents in a text. A reply may start with a guard, and may hold one on each line. */
export function documentsIn(text) {
  const json = text.replace(/^for \(;;\);/, "");
  const whole = parse(json);
  return whole.length ? whole : json.split("\n").flatMap(parse);
}

/** Every object in a value, at any depth. It does not look inside those that `isLeaf` accepts. */
export function* objectsIn(value, isLeaf = () => false) {
  if (value === null || typeof value !== "object") return;
  yield value;
  if (isLeaf(value)) return;
  for (const child of Object.values(value)) yield* objectsIn(child, isLeaf);
}
