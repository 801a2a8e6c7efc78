// Each service's model versions and their training, the relations between traits, and the user's jobs.

import { call, get, isUnfinished, path, session } from "../../api.js";
import { fill, h } from "../../dom.js";
import { SERVICES, moment, number, words } from "../../format.js";
import { asking } from "../../parts/dialogs.js";
import { cancelButton, jobState, keepFresh } from "../../parts/jobs.js";
import { list } from "../../parts/list.js";
import { tabs } from "../../parts/tabs.js";
import { badge, card, empty, field, heading, link, loaded, notice, select, table } from "../../parts/widgets.js";
import { scores, trainingOutcome } from "./scores.js";

const MODELS_REFRESH_MS = 4000;
const JOB_NAMES = {
  train: "Training",
  "train-equipment": "Fitting to equipment records",
  run: "Fleet run",
  undo: "Undoing an import",
  "model-import": "Import of a model",
};
const JOB_STATES = ["queued", "running", "succeeded", "failed", "cancelled"];

/** The methods that the API's own description offers for a service. */
function methodsOf(description, service) {
  const body = description.paths[`/v1/${service}/train`]?.post.requestBody.content["application/json"].schema;
  const name = (body?.anyOf?.[0] ?? body)?.$ref.split("/").at(-1);
  return description.components.schemas[name]?.properties.method?.enum ?? [];
}

function trainButton(service, reload) {
  const describe = () => {
    const method = select({ name: "method" }, { "": "Default" });
    get("/openapi.json").then(
      (description) => method.append(...methodsOf(description, service).map((name) => h("option", name))),
      () => {}, // the default method is still on offer
    );
    const promotion = { if_better: "Unless it scores worse than the live one", never: "Only when I promote it" };
    return {
      title: `Train a model: ${SERVICES[service].toLowerCase()}`,
      fields: [field("Method", method), field("It goes live", select({ name: "promote" }, promotion))],
      confirm: "Start training",
      async act(data) {
        const body = { method: data.get("method") || undefined, promote: data.get("promote") };
        await call("POST", `/v1/${service}/train`, { body });
        reload();
        return "The training has started. It goes on if you leave this page.";
      },
    };
  };
  return asking("Train", describe, { "data-id": `train ${service}` });
}

function equipmentButton(reload) {
  return asking("Fit to your records", () => ({
    title: "Fit the search for equipment to your records?",
    text: "It learns from the customers whose electric vehicles, panels, heating or air conditioning are on record.",
    confirm: "Start training",
    act: () =>
      call("POST", "/v1/nilm/equipment/train").then(
        () => (reload(), "The training has started. Jobs has its outcome."),
      ),
  }));
}

function deleteButton({ service, version }, reload) {
  const describe = () => ({
    title: `Delete version ${version}?`,
    text: "It can never be made live again.",
    confirm: "Delete the version",
    danger: true,
    act: () =>
      call("DELETE", `/v1/models/${service}/versions/${version}`).then(
        () => (reload(), `Version ${version} was deleted.`),
      ),
  });
  return asking("Delete", describe, { "data-id": `delete ${service} ${version}` });
}

function trainingState(job, reload) {
  if (isUnfinished(job)) return h("div.row.apart", h("div", "Training ", jobState(job)), cancelButton(job, reload));
  if (!job.result) return h("div", "Your last training ", jobState(job));
  return notice(job.result.promoted ? "good" : "warning", `Your last training: ${trainingOutcome(job.result)}`);
}

function serviceCard(service, versions, training, reload) {
  const mayChange = session.may("models:write");
  const switching = (label, title, route) => {
    const act = () =>
      call("POST", `/v1/models/${service}/${route}`).then(({ version }) => (reload(), `Version ${version} is live.`));
    const describe = () => ({ title, text: "Every answer uses it from the next request on.", confirm: label, act });
    return asking(label, describe, { "data-id": `${service} ${route}` });
  };
  const state = ({ live, corrupt, version }) =>
    live || corrupt
      ? badge(live ? "live" : "corrupt")
      : mayChange && switching("Promote", `Make version ${version} live?`, `versions/${version}/promote`);
  const isDeletable = (one) => !one.live && one.origin !== "shipped" && one !== versions[0];
  const columns = {
    Version: (one) => one.version,
    Method: (one) => [one.method, h("small", `${words(one.origin)} ${moment(one.created_at)}`)],
    Scores: (one) => scores(one.metrics),
    State: state,
    ...(mayChange && { Action: (one) => isDeletable(one) && deleteButton(one, reload) }),
  };
  const rollBack =
    versions.length > 1 && switching("Roll back", "Go back to the version that was live before?", "rollback");
  return card(
    [
      SERVICES[service],
      mayChange && h("div.row", trainButton(service, reload), service === "nilm" && equipmentButton(reload), rollBack),
    ],
    training && trainingState(training, reload),
    versions.length
      ? table(versions, columns)
      : empty("No model yet. Import readings with survey answers, or ratings, and train one."),
  );
}

/** Kept up to date, since a colleague, a schedule or a training begun on an earlier visit can change what is live. */
function versionCards() {
  let shown;
  const fetchState = async () => {
    // The trainings first, so that one which has ended is never shown beside the versions from before it.
    const trainings = (await get("/v1/jobs", { kind: "train", limit: 50 })).items;
    return { trainings, versions: (await get("/v1/models")).items };
  };
  const cards = loaded(async (reload) => {
    shown = null;
    const { trainings, versions } = (shown = await fetchState());
    return Object.keys(SERVICES).map((service) => {
      const isOwn = (one) => one.service === service;
      return serviceCard(service, versions.filter(isOwn), trainings.find(isOwn), reload);
    });
  });
  const timer = setInterval(async () => {
    if (!cards.isConnected) return clearInterval(timer);
    const present = shown && (await fetchState().catch(() => null));
    if (JSON.stringify(present) !== JSON.stringify(shown)) cards.reload();
  }, MODELS_REFRESH_MS);
  return cards;
}

async function relationMatrix() {
  const { traits, matrix } = await get("/v1/traits/relations");
  const cell = (value) => {
    const background = `rgba(${value < 0 ? "199, 125, 10" : "15, 110, 106"}, ${0.45 * Math.abs(value)})`;
    return h("td", { style: { background } }, number(value, 2));
  };
  const rows = matrix.map((row, index) => h("tr", h("td", words(traits[index])), row.map(cell)));
  const head = h(
    "tr",
    h("th", "Trait"),
    traits.map((name) => h("th", { scope: "col" }, words(name))),
  );
  return [
    h("div.scroll", { tabindex: 0 }, h("table.matrix", h("thead", head), h("tbody", rows))),
    h("small", "Near 1, two traits show in the readings in the same way. Near −1, in opposite ways."),
  ];
}

/** A job does not say whether it is a preview until it has a receipt. The list of imports does. */
async function withPreviewFlag(job) {
  if (job.kind !== "import") return job;
  const known = job.result ?? (await get(path`/v1/imports/${job.id}`).catch(() => ({})));
  return { ...job, isPreview: known.dry_run };
}

function jobName({ id, kind, service, isPreview }) {
  if (kind === "import") return link(path`/imports/${id}`, isPreview ? "Preview of a file" : "Import");
  const name = JOB_NAMES[kind] ?? words(kind).replaceAll("-", " ");
  return SERVICES[service] ? `${name}: ${SERVICES[service].toLowerCase()}` : name;
}

function jobList() {
  const jobs = list({
    filters: {
      kind: { label: "Kind", options: { "": "Any", import: "Import or preview", ...JOB_NAMES } },
      status: {
        label: "State",
        options: { "": "Any", ...Object.fromEntries(JOB_STATES.map((name) => [name, words(name)])) },
      },
    },
    async load(query) {
      const page = await get("/v1/jobs", query);
      fresh.whileAny(page.items);
      return { ...page, items: await Promise.all(page.items.map(withPreviewFlag)) };
    },
    columns: {
      Submitted: (job) => moment(job.created_at),
      Job: jobName,
      State: jobState,
      Action: (job) => isUnfinished(job) && cancelButton(job, jobs.reload),
    },
    nothing: "No jobs yet. The imports, trainings and runs that you start appear here.",
  });
  const fresh = keepFresh(jobs.reload);
  return card(session.may("admin") ? "Everyone's jobs" : "Your jobs", jobs);
}

export const modelsPage = () => [
  heading(
    "Models and jobs",
    "A newly trained version goes live unless it scores worse than the live one on the same data.",
  ),
  tabs({
    models: { label: "Models", show: versionCards },
    relations: { label: "Relations between traits", show: () => h("section.card", loaded(relationMatrix)) },
    jobs: { label: "Jobs", show: jobList },
  }),
];
