// Fleet runs, their results and failures, and the schedules for runs and training.

import { call, get, isUnfinished, path } from "../../api.js";
import { h } from "../../dom.js";
import { count, moment, number, SERVICES } from "../../format.js";
import { asking, downloading } from "../../parts/dialogs.js";
import { cancelButton, jobState, keepFresh } from "../../parts/jobs.js";
import { list } from "../../parts/list.js";
import { plain } from "../../parts/plain.js";
import { tabs } from "../../parts/tabs.js";
import { checkbox, field, heading, link, loaded, table, timezoneInput } from "../../parts/widgets.js";

const FLEET = ["traits", "recommender", "nilm", "load-forecast"];
const NO_RESULT = {
  failed: "Failed",
  no_data: "Too little data",
  not_applicable: "Not applicable",
  opted_out: "Opted out",
};
const TASKS = { run: "Run", train: "Training" };

/** `isPresent` is for a service's latest run, whose customers are those that can be listed. */
function countsOf({ service, result }, isPresent) {
  if (!result) return null;
  const line = (status, text) => h("div", isPresent ? link(`/fleet/${service}?status=${status}`, text) : text);
  const done = (result.ok ?? 0) + (result.unchanged ?? 0);
  return [
    line("ok", `${number(done)} of ${count(result.customers, "customer")} have a result`),
    Object.keys(NO_RESULT)
      .filter((status) => result[status] > 0)
      .map((status) => line(status, `${NO_RESULT[status]}: ${number(result[status])}`)),
  ];
}

/** Without a service, it runs them all. */
function runButton(service, reload) {
  const name = service ? SERVICES[service].toLowerCase() : "everything";
  const describe = () => ({
    title: `Work out ${name} for every customer?`,
    text: "In a large fleet this takes hours. Customers whose data and model have not changed are skipped.",
    fields: checkbox("Do not skip anyone", { name: "force" }),
    confirm: "Start the run",
    act: (data) =>
      call("POST", service ? `/v1/runs/${service}` : "/v1/runs", { body: { force: data.has("force") } }).then(
        () => (reload(), `The run of ${name} has started.`),
      ),
  });
  return asking(service ? "Run now" : "Run them all", describe, { "data-id": `run ${service}` });
}

function latestRuns() {
  const latest = loaded(async (reload) => {
    const runOf = async (service) => ({ service, run: (await get("/v1/runs", { service, limit: 1 })).items[0] });
    const rows = await Promise.all(FLEET.map(runOf));
    fresh.whileAny(rows.map(({ run }) => run ?? {}));
    const results = (service) =>
      downloading(
        "Download results",
        `${service}.csv`,
        `/v1/runs/${service}/results`,
        { format: "csv" },
        { "data-id": `save ${service}` },
      );
    return table(rows, {
      Service: ({ service }) => SERVICES[service],
      "Latest run": ({ run }) => (run ? [jobState(run), h("small", moment(run.created_at))] : "Never"),
      Customers: ({ run }) => run && countsOf(run, true),
      Actions: ({ service, run }) =>
        h(
          "div.row",
          run && isUnfinished(run) ? cancelButton(run, reload) : runButton(service, reload),
          run && results(service),
        ),
    });
  });
  const fresh = keepFresh(latest.reload);
  return [latest, h("div", runButton(null, latest.reload))];
}

function runHistory() {
  const options = { "": "Any", ...Object.fromEntries(FLEET.map((service) => [service, SERVICES[service]])) };
  const runs = list({
    filters: { service: { label: "Service", options } },
    load: (query) => get("/v1/runs", query).then((page) => (fresh.whileAny(page.items), page)),
    columns: {
      Service: (run) => SERVICES[run.service],
      Started: (run) => moment(run.created_at),
      State: jobState,
      Customers: (run) => countsOf(run, false),
    },
    nothing: "There has been no run yet.",
  });
  const fresh = keepFresh(runs.reload);
  return runs;
}

function scheduleActions({ service, task, name, schedule }, reload) {
  const send = (method, outcome, body) =>
    call(method, `/v1/schedules/${service}/${task}`, { body }).then(() => (reload(), outcome));
  const {
    at = "02:00",
    every_days: days = 1,
    timezone = Intl.DateTimeFormat().resolvedOptions().timeZone,
  } = schedule ?? {};
  const edit = () => ({
    title: name,
    fields: [
      field("At", h("input", { name: "at", type: "time", required: true, value: at })),
      field("Time zone", timezoneInput({ required: true, value: timezone })),
      field(
        "Days between turns",
        h("input", { name: "every_days", type: "number", min: 1, max: 366, required: true, value: days }),
      ),
    ],
    confirm: "Save",
    act: (data) =>
      send("PUT", "The schedule was saved.", {
        ...Object.fromEntries(data),
        every_days: Number(data.get("every_days")),
      }),
  });
  const end = () => ({
    title: "End this schedule?",
    text: `${name}. A turn that has started goes on.`,
    confirm: "End it",
    danger: true,
    act: () => send("DELETE", "The schedule was ended."),
  });
  return h(
    "div.row",
    asking(schedule ? "Change" : "Schedule", edit, { "data-id": `edit ${name}` }),
    schedule && asking("End", end, { "data-id": `end ${name}` }),
  );
}

async function schedules(reload) {
  const { items } = await get("/v1/schedules");
  const row = (task) => (service) => ({
    service,
    task,
    name: `${TASKS[task]}: ${SERVICES[service].toLowerCase()}`,
    schedule: items.find((one) => one.service === service && one.task === task),
  });
  const when = ({ at, timezone, every_days: days }) =>
    `Every ${days === 1 ? "day" : `${days} days`} at ${at}, ${timezone}`;
  return [
    table([...FLEET.map(row("run")), ...Object.keys(SERVICES).map(row("train"))], {
      Task: ({ name }) => name,
      When: ({ schedule }) =>
        schedule
          ? [when(schedule), h("small", `Next: ${moment(schedule.next_run_at, schedule.timezone)}`)]
          : "Not scheduled",
      Actions: (one) => scheduleActions(one, reload),
    }),
    h("small", "Offers use inferred traits, so schedule their run after that of traits."),
  ];
}

export const fleetPage = () => [
  heading("Fleet runs", "A run works out one service's answer for every customer, and keeps it for export."),
  tabs({
    latest: { label: "Latest", show: () => h("section.card", latestRuns()) },
    history: { label: "History", show: () => h("section.card", runHistory()) },
    schedules: { label: "Schedules", show: () => h("section.card", loaded(schedules)) },
  }),
];

export function outcomesPage(service) {
  const customers = list({
    load: ({ status, ...page }) =>
      status === "ok"
        ? get(path`/v1/runs/${service}/customers`, page)
        : get(path`/v1/runs/${service}/failures`, { status, ...page }),
    filters: { status: { label: "Outcome", options: { ok: "Has a result", ...NO_RESULT }, initial: "failed" } },
    columns: {
      Customer: ({ customer_id: id }) => link(path`/customers/${id}`, id),
      Outcome: ({ detail }) => (detail == null ? "Has a result" : plain(detail)),
      Since: ({ since, computed_at: computed }) => moment(since ?? computed),
    },
    nothing: "The run failed for nobody.",
  });
  const title = `${SERVICES[service] ?? "Unknown service"}: the latest run's customers`;
  return [heading(title, link("/fleet", "All fleet runs")), h("section.card", customers)];
}
