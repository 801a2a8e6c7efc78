// Each service's model versions: training, promoting, exporting and importing them.

import { call, get, isUnfinished, jobResult, session, upload } from "../../api.js";
import { fill, h } from "../../dom.js";
import { SERVICES, moment, words } from "../../format.js";
import { asking, downloading } from "../../parts/dialogs.js";
import { cancelButton, jobState, starterOf } from "../../parts/jobs.js";
import { list } from "../../parts/list.js";
import { badge, card, checkbox, field, loaded, notice, select } from "../../parts/widgets.js";
import { scores, trainingOutcome } from "./scores.js";

const REFRESH_MS = 4000;
const TRAININGS = ["train", "train-equipment"];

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
    act: () => call("POST", "/v1/nilm/equipment/train").then(() => (reload(), "The training has started.")),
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

function importButton(service, reload) {
  return asking("Import", () => ({
    title: `Import a model: ${SERVICES[service].toLowerCase()}`,
    text: "It is checked, and then listed as a new version.",
    fields: [
      field(
        "A file that Meterlens exported",
        h("input", { name: "file", type: "file", accept: ".zip", required: true }),
      ),
      checkbox("Make it live at once", { name: "promote" }),
    ],
    confirm: "Import the model",
    async act(data) {
      const job = await upload(`/v1/models/${service}/import`, { promote: data.has("promote") }, data.get("file"));
      const { version, live } = await jobResult(job);
      reload();
      return `It is version ${version}, and is ${live ? "live" : "not live"}.`;
    },
  }));
}

function switchButton(service, label, title, route, reload) {
  const act = () =>
    call("POST", `/v1/models/${service}/${route}`).then(({ version }) => (reload(), `Version ${version} is live.`));
  const describe = () => ({ title, text: "Every answer uses it from the next request on.", confirm: label, act });
  return asking(label, describe, { "data-id": `${service} ${route}` });
}

function actionsOf(one, isNewest, reload) {
  const { service, version, live, corrupt, origin } = one;
  const exported = `/v1/models/${service}/versions/${version}/export`;
  return h(
    "div.row",
    !live &&
      !corrupt &&
      switchButton(service, "Promote", `Make version ${version} live?`, `versions/${version}/promote`, reload),
    session.may("admin") &&
      !corrupt &&
      downloading("Export", `${service}-${version}.zip`, exported, {}, { "data-id": exported }),
    !live && origin !== "shipped" && !isNewest && deleteButton(one, reload),
  );
}

function trainingState(job, reload) {
  const whose = `The latest training, started by ${starterOf(job)}`;
  if (isUnfinished(job)) return h("div.row.apart", h("div", `${whose}: `, jobState(job)), cancelButton(job, reload));
  if (!job.result) return h("div", `${whose}: `, jobState(job));
  return notice(job.result.promoted ? "good" : "warning", `${whose}: ${trainingOutcome(job.result)}`);
}

/** The result has `show(versions, training)`, which keeps the list's place. */
function serviceCard(service, reload) {
  const mayChange = session.may("models:write");
  let versions = [];
  const listed = list({
    name: service,
    all: () => versions,
    columns: {
      Version: (one) => [`Version ${one.version} `, one.live && badge("live"), one.corrupt && badge("corrupt")],
      Method: (one) => [one.method, h("small", `${words(one.origin)} ${moment(one.created_at)}`)],
      Scores: (one) => scores(one.metrics),
      ...(mayChange && { Actions: (one) => actionsOf(one, one === versions[0], reload) }),
    },
    nothing: "No model yet. Import readings with survey answers, or ratings, and train one.",
    rows: 5,
  });
  const rollBack = switchButton(
    service,
    "Roll back",
    "Go back to the version that was live before?",
    "rollback",
    reload,
  );
  const buttons = [
    trainButton(service, reload),
    service === "nilm" && equipmentButton(reload),
    importButton(service, reload),
    rollBack,
  ];
  const trainingPlace = h("div.stack");
  let shownTraining;
  function show(present, training) {
    versions = present;
    rollBack.hidden = versions.length < 2;
    if (shownTraining !== JSON.stringify(training)) fill(trainingPlace, training && trainingState(training, reload));
    shownTraining = JSON.stringify(training);
    return listed.reload();
  }
  return Object.assign(card([SERVICES[service], mayChange && h("div.row", buttons)], trainingPlace, listed), { show });
}

async function latestTrainings() {
  const pages = await Promise.all(TRAININGS.map((kind) => get("/v1/jobs", { kind, everyone: true, limit: 50 })));
  return pages
    .flatMap(({ items }) => items)
    .sort((one, other) => Date.parse(other.created_at) - Date.parse(one.created_at));
}

/** Kept up to date, since a colleague, a schedule or a training begun on an earlier visit can change what is live. */
export function versionCards() {
  const cards = new Map(Object.keys(SERVICES).map((service) => [service, serviceCard(service, refresh)]));
  let shown;
  let latest = 0;
  async function update() {
    const turn = ++latest;
    // The trainings first, so that one which has ended is never shown beside the versions from before it.
    const trainings = await latestTrainings();
    const versions = (await get("/v1/models")).items;
    const present = JSON.stringify([trainings, versions]);
    if (turn !== latest || present === shown) return;
    shown = present;
    for (const [service, own] of cards) {
      const isOwn = (one) => one.service === service;
      await own.show(versions.filter(isOwn), trainings.find(isOwn));
    }
  }
  const page = loaded(() => update().then(() => h("div.stack.wide.versions", [...cards.values()])));
  // What cannot be brought up to date gives way to the cause, so that an old version is never shown as live.
  function refresh() {
    return page.querySelector(".versions") ? update().catch(page.reload) : page.reload();
  }
  const timer = setInterval(() => (page.isConnected ? page.ariaBusy || refresh() : clearInterval(timer)), REFRESH_MS);
  return page;
}
