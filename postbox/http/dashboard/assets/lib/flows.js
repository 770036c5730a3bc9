// How a chain or batch shows.
import { number } from "./format.js";
import { meter } from "./parts.js";

export const flowTitle = ({ name, kind, id }) =>
  name ?? `${kind === "chain" ? "Chain" : "Batch"} ${id}`;
export const flowEnded = ({ succeeded, failed, cancelled, total }) =>
  `${number(succeeded + failed + cancelled)} of ${number(total)} ended`;
export const flowMeter = (flow) =>
  meter(
    flow.total,
    flowEnded(flow),
    [flow.succeeded, "good"],
    [flow.failed, "bad"],
    [flow.cancelled, "plain"],
  );
