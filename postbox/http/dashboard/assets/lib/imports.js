// How an import's progress shows.
import { number } from "./format.js";
import { meter } from "./parts.js";

export const importEnded = ({ done, failed, total }) =>
  `${number(done + failed)} of ${number(total)} ended`;
export const importMeter = (run) =>
  meter(run.total, importEnded(run), [run.done, "good"], [run.failed, "bad"]);
