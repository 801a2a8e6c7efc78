// The imports, trainings and runs that the user, their colleagues and the schedules have started.

import { get, isUnfinished, path } from "../../api.js";
import { h } from "../../dom.js";
import { SERVICES, moment, words } from "../../format.js";
import { cancelButton, jobState, keepFresh, starterOf } from "../../parts/jobs.js";
import { list } from "../../parts/list.js";
import { link } from "../../parts/widgets.js";
import { kindName } from "../imports/wording.js";

const JOB_NAMES = {
  train: "Training",
  "train-equipment": "Fitting to equipment records",
  run: "Fleet run",
  undo: "Undoing an import",
  timezone_correction: "Correction of a time zone",
  "model-import": "Import of a model",
};
const STATES = ["queued", "running", "succeeded", "failed", "cancelled"];

function jobName({ id, kind, service, dry_run: isPreview, result }) {
  if (kind === "import")
    return [
      link(path`/imports/${id}`, isPreview ? "Preview of a file" : "Import"),
      result && h("small", kindName(result.kind)),
    ];
  const name = JOB_NAMES[kind] ?? words(kind).replaceAll("-", " ");
  return SERVICES[service] ? `${name}: ${SERVICES[service].toLowerCase()}` : name;
}

export function jobList() {
  const states = Object.fromEntries(STATES.map((name) => [name, words(name)]));
  const jobs = list({
    filters: {
      kind: { label: "Kind", options: { "": "Any", import: "Import or preview", ...JOB_NAMES } },
      status: { label: "State", options: { "": "Any", ...states } },
    },
    load: (query) => get("/v1/jobs", { ...query, everyone: true }).then((page) => (fresh.whileAny(page.items), page)),
    columns: {
      Job: jobName,
      Started: (job) => [moment(job.created_at), h("small", `By ${starterOf(job)}`)],
      State: jobState,
      Actions: (job) => isUnfinished(job) && cancelButton(job, jobs.reload),
    },
    nothing: "No jobs yet. Imports, trainings and fleet runs appear here.",
  });
  const fresh = keepFresh(jobs.reload);
  return h("section.card", jobs);
}
