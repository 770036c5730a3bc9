// What can be done to jobs, one at a time or in bulk.
import { action, asking } from "./actions.js";
import { post } from "./api.js";
import { count } from "./format.js";

export const MASK = "********";
export const UNSTARTED = ["waiting", "scheduled", "ready"];
export const ACTIONS = {
  retry: { label: "Retry", done: "queued again", states: ["failed", "cancelled"] },
  run: { label: "Run now", done: "made due", states: ["scheduled"] },
  cancel: {
    label: "Cancel",
    done: "cancelled",
    states: [...UNSTARTED, "running"],
    style: "danger",
  },
  delete: {
    label: "Delete",
    done: "deleted",
    states: [...UNSTARTED, "succeeded", "failed", "cancelled"],
    style: "danger",
  },
};

export const allows = (name, state) => ACTIONS[name].states.includes(state);

export const jobButton = (name, job, style) =>
  allows(name, job.state) &&
  action(
    ACTIONS[name].label,
    async () => {
      await post(`/api/jobs/${job.id}/${name}`);
      return `Job ${job.id} is ${ACTIONS[name].done}.`;
    },
    style,
  );

/** `choose` gives the words for the jobs, and the `matching` of /api/job-actions. */
export function bulkButton(name, label, choose) {
  const { done, style } = ACTIONS[name];
  return asking(
    label,
    () => {
      const [which, matching] = choose();
      return {
        title: `${ACTIONS[name].label}: are you sure?`,
        text: `This applies to ${which}. ${name === "delete" ? "It cannot be undone." : ""}`,
        confirm: `Yes, ${ACTIONS[name].label.toLowerCase()}`,
        async act() {
          const changed = await post("/api/job-actions", { action: name, matching });
          return changed.jobs || changed.conflicts
            ? outcome(changed, done)
            : `${outcome(changed, done)} ${skipped(name)}`;
        },
      };
    },
    style,
  );
}

/** Says why an action may have changed nothing. */
function skipped(name) {
  if (name === "retry") {
    return (
      "This is for failed and cancelled jobs. " +
      "One that its chain or batch cancelled comes back with the member that failed."
    );
  }
  const states = new Intl.ListFormat("en", { type: "disjunction" }).format(ACTIONS[name].states);
  return `This is for jobs that are ${states}.`;
}

export function outcome({ jobs, conflicts }, done) {
  const changed = `${count(jobs, "job")} ${done}.`;
  if (!conflicts) return changed;
  return `${changed} ${count(conflicts, "job")} left, since a duplicate is queued.`;
}
