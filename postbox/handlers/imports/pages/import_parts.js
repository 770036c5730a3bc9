// How an import's progress shows.
import { number } from "../lib/format.js";
import { meter } from "../lib/parts.js";

export const importEnded = ({ done, failed, total }) =>
  `${number(done + failed)} of ${number(total)} ended`;
export const importMeter = (run) =>
  meter(run.total, importEnded(run), [run.done, "good"], [run.failed, "bad"]);
