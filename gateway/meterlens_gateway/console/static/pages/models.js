// Model versions, the relations between traits, and jobs.

import { call, get, isUnfinished, path, session } from "../api.js";
import { fill, h } from "../dom.js";
import { SERVICES, moment, number, percent, words } from "../format.js";
import {
  action,
  badge,
  card,
  empty,
  field,
  followJob,
  form,
  heading,
  loaded,
  notice,
  select,
  table,
} from "../parts/widgets.js";

const JOBS_EVERY_MS = 2000;
const METRICS_SHOWN = 3;

function scores({ metrics }) {
  const lines = Object.entries(metrics).map(([name, value]) =>
    h("div", `${words(name)} `, h("strong", number(value, 3))),
  );
  const rest = lines.splice(METRICS_SHOWN);
  return [lines, rest.length > 0 && h("details", h("summary.muted", `${rest.length} more`), rest)];
}

/** The methods that the API's own description offers for a service. */
function methodsOf(description, service) {
  const body = description.paths[`/v1/${service}/train`]?.post.requestBody.content["application/json"].schema;
  const name = (body?.anyOf?.[0] ?? body)?.$ref.split("/").at(-1);
  return description.components.schemas[name]?.properties.method?.enum ?? [];
}

function serviceCard(service, description, onChange) {
  const [messages, mayChange] = [h("div.stack"), session.may("models:write")];
  const changed = () => (versions.reload(), onChange());
  const post = (route) => () => call("POST", `/v1/models/${service}/${route}`).then(changed);
  const versions = loaded(async () => {
    const { items } = await get(`/v1/models/${service}`);
    if (!items.length) return empty("No model yet. Import readings with survey answers, or ratings, and train one.");
    const state = (version) => {
      if (version.live || version.corrupt) return badge(version.live ? "live" : "corrupt");
      return mayChange && action("Promote", messages, post(`versions/${version.version}/promote`));
    };
    return table(items, {
      Version: (version) => version.version,
      Method: (version) => [version.method, h("small", `${words(version.origin)} ${moment(version.created_at)}`)],
      Scores: scores,
      State: state,
    });
  });
  const method = select({ name: "method" }, { "": "Default" });
  description.then((found) => method.append(...methodsOf(found, service).map((name) => h("option", name))));
  const train = async (data) => {
    const job = await call("POST", `/v1/${service}/train`, { body: { method: data.get("method") || undefined } });
    const { version, promoted, reason } = await followJob(job, messages, "Training");
    fill(
      messages,
      notice(
        promoted ? "good" : "warning",
        `Version ${version} is ${promoted ? "live" : "stored, but not live"}. ${reason}`,
      ),
    );
    changed();
  };
  const controls = h(
    "div.row.fields",
    form(field("Method", method), "Train", messages, train),
    action("Roll back", messages, post("rollback")),
  );
  return card(SERVICES[service], versions, mayChange && controls, messages);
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

function jobsCard(signal) {
  const messages = h("div.stack");
  let timer;
  const jobs = loaded(async (reload) => {
    clearTimeout(timer);
    timer = setTimeout(() => signal.aborted || reload(), JOBS_EVERY_MS);
    const { items } = await get("/v1/jobs", { limit: 15 });
    if (!items.length) return empty("No jobs yet. Imports and training appear here.");
    const cancel = (job) =>
      action("Cancel", messages, () => call("POST", path`/v1/jobs/${job.id}/cancel`).then(reload));
    return table(items, {
      Submitted: (job) => moment(job.created_at),
      Job: (job) => [
        words(job.kind).replace("-", " "),
        SERVICES[job.service] && `: ${SERVICES[job.service].toLowerCase()}`,
      ],
      Status: (job) => badge(job.status),
      Detail: (job) =>
        isUnfinished(job) ? [`${percent(job.progress)} ${job.message ?? ""} `, cancel(job)] : job.error?.detail,
    });
  });
  return card("Jobs", jobs, messages);
}

export function modelsPage(_, signal) {
  const description = get("/openapi.json").catch(() => ({ paths: {}, components: { schemas: {} } }));
  const relations = loaded(relationMatrix);
  const cards = Object.keys(SERVICES).map((service) =>
    serviceCard(service, description, () => service === "traits" && relations.reload()),
  );
  cards.splice(1, 0, card("Relations between traits", relations));
  return [
    heading(
      "Models and jobs",
      "A newly trained version goes live unless it scores worse than the live one on the same data.",
    ),
    h("div.columns.pairs", cards),
    jobsCard(signal),
  ];
}
