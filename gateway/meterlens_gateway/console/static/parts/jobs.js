// What the pages that show jobs have in common.

import { call, isUnfinished, jobResult, path, session } from "../api.js";
import { fill, h } from "../dom.js";
import { percent } from "../format.js";
import { forStaff, jobBadge } from "../pages/imports/wording.js";
import { visit } from "../visit.js";
import { asking } from "./dialogs.js";
import { plain } from "./plain.js";

const BUSY_REFRESH_MS = 1500;

/** `whileAny(jobs)` calls `reload` soon if one of the jobs is unfinished, for as long as the user stays on the page. */
export function keepFresh(reload) {
  const { signal } = visit;
  let timer;
  return {
    whileAny(jobs) {
      clearTimeout(timer);
      if (jobs.some(isUnfinished)) timer = setTimeout(() => signal.aborted || reload(), BUSY_REFRESH_MS);
    },
  };
}

/** `reload` is called once the job has been asked to stop. */
export function cancelButton(job, reload = () => {}) {
  const stop = () => call("POST", path`/v1/jobs/${job.id}/cancel`, { query: { everyone: true } });
  const describe = () => ({
    title: job.kind === "import" ? "Stop this import?" : "Stop this job?",
    text: `What it has stored so far stays${job.kind === "import" ? ", until you undo the import" : ""}.`,
    confirm: "Stop it",
    danger: true,
    act: () => stop().then(() => (reload(), "The job is being stopped.")),
  });
  return asking("Stop", describe, { "data-id": `stop ${job.id}` });
}

/** Shows a job's progress in `place` until it ends, and returns its result. */
export function followJob(job, place, label) {
  const progress = h("progress", { "aria-label": label });
  const text = h("span", label);
  fill(place, h("div.row.apart", text, cancelButton(job)), progress);
  return jobResult(job, (now) => {
    progress.value = now.progress;
    text.textContent = `${label}: ${now.message ?? (now.status === "queued" ? "waiting its turn" : "starting")}`;
  });
}

/** For a job from the list of jobs. Without a stored key or person, it was the configured admin key or a schedule. */
export function starterOf({ key_id: id, key_name: name }) {
  if (id === session.caller.key_id) return "you";
  return name ?? (id === "admin" ? "the admin key" : "a schedule");
}

export const jobState = (job) => [
  jobBadge(job),
  isUnfinished(job) && h("small", `${percent(job.progress)} ${job.message ?? ""}`),
  job.error && h("small", (job.kind === "import" ? forStaff : plain)(job.error.detail)),
];
