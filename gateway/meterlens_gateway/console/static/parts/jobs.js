// What the pages that show jobs have in common.

import { call, isUnfinished, path } from "../api.js";
import { h } from "../dom.js";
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

export function cancelButton(job, reload) {
  const describe = () => ({
    title: "Stop this job?",
    text: "What it has stored so far stays.",
    confirm: "Stop it",
    danger: true,
    act: () => call("POST", path`/v1/jobs/${job.id}/cancel`).then(() => (reload(), "The job is being stopped.")),
  });
  return asking("Stop", describe, { "data-id": `stop ${job.id}` });
}

export const jobState = (job) => [
  jobBadge(job),
  isUnfinished(job) && h("small", `${percent(job.progress)} ${job.message ?? ""}`),
  job.error && h("small", (job.kind === "import" ? forStaff : plain)(job.error.detail)),
];
