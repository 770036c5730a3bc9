// Monitored tags and silenced jobs.
import { action } from "./actions.js";
import { send } from "./api.js";

/** Each is [the button's label, what it has done]. */
const WORDS = {
  monitored: {
    PUT: ["Monitor", "is monitored"],
    DELETE: ["Stop monitoring", "is no longer monitored"],
  },
  silenced: { PUT: ["Silence", "is silenced"], DELETE: ["Unsilence", "shows again"] },
};
const wordsFor = (method, kind) => WORDS[kind.split("-")[0]][method];

export async function changeMark(method, { kind, value }) {
  await send(method, `/api/marks/${kind}`, undefined, { value });
  return `${value} ${wordsFor(method, kind)[1]}.`;
}

export const markButton = (method, mark, what = "") =>
  action(`${wordsFor(method, mark.kind)[0]}${what}`, () => changeMark(method, mark));
export const isAmong = (marks, mark) =>
  marks.some(({ kind, value }) => kind === mark.kind && value === mark.value);
