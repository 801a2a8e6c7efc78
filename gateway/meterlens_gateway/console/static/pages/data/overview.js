// What data has arrived, whom each service can answer for, and the lists behind those counts.

import { get, path } from "../../api.js";
import { fill, h } from "../../dom.js";
import { SERVICES, ago, count, moment, number } from "../../format.js";
import { list } from "../../parts/list.js";
import { badge, bar, card, empty, heading, link, loaded, notice, table } from "../../parts/widgets.js";
import { visit } from "../../visit.js";
import { alarmNotice } from "../sources/alarms.js";

const KINDS = {
  readings: { name: "Interval readings", source: "meter" },
  power: { name: "High-rate power", source: "meter" },
  weather: { name: "Weather", source: "site" },
  windows: { name: "Waveform windows", source: "meter" },
};
const PARTS = { database: "the database", redis: "Redis", worker: "the workers, which import and train" };

function reachTile({ service, customers, lacking }, total) {
  const lacks = lacking.map(({ reason, customers: lackers }) =>
    h("li", link(path`/overview/${service}?lacks=${reason}`, `${number(lackers)}: ${reason}`)),
  );
  const figure = link(`/overview/${service}`, [
    h("span.figure", number(customers)),
    h("span.muted", ` of ${number(total)}`),
  ]);
  return card(SERVICES[service], h("div.count", figure), bar(total && customers / total), h("ul.list.lacks", lacks));
}

function freshness({ kind, sources, fresh }) {
  if (!sources) return badge("none", "None yet");
  if (fresh === sources) return badge("fresh", "All reporting");
  return link(
    `/reporting?kind=${kind}&show=stopped`,
    `${count(sources - fresh, KINDS[kind].source)} stopped reporting`,
  );
}

async function overview() {
  const { customers, meters, data, services, as_of: countedAt } = await get("/v1/overview");
  const firstStep = card(
    "Start here",
    empty("Nothing has arrived yet. ", link("/import", "Import a meter file"), " to see its consumption and forecast."),
  );
  const totals = [link("/customers", count(customers, "customer")), ", ", link("/meters", count(meters, "meter"))];
  return [
    customers + meters === 0 && firstStep,
    card(
      ["Data", h("span.muted", totals)],
      table(data, {
        Kind: ({ kind }) => KINDS[kind].name,
        From: ({ kind, sources }) => link(`/reporting?kind=${kind}&show=all`, count(sources, KINDS[kind].source)),
        Latest: ({ latest }) => latest && [ago(latest), h("small", moment(latest))],
        "In the last week": freshness,
      }),
    ),
    h("h2", "Customers that each service can answer for"),
    customers === 0 &&
      meters > 0 &&
      empty("No meter has a customer yet. Each of the ", link("/meters", "meters"), " has a forecast all the same."),
    h(
      "div.tiles",
      services.map((reach) => reachTile(reach, customers)),
    ),
    h("small", `Counted ${moment(countedAt)}`),
  ];
}

/** Names the parts of the installation that are down. It appears only if there are any. */
function outageNotice() {
  const place = h("div.stack");
  const nameOf = (part) => SERVICES[part]?.toLowerCase() ?? PARTS[part] ?? part;
  get("/readyz").catch(({ parts }) => {
    if (parts)
      fill(place, notice("danger", `Not working: ${parts.map(nameOf).join(", ")}. Tell whoever runs Meterlens.`));
  });
  return place;
}

export const overviewPage = () => [heading("Overview"), outageNotice(), alarmNotice(), loaded(overview)];

export function coveragePage(service) {
  const lacks = visit.get("lacks");
  const customers = list({
    route: "/v1/overview/customers",
    query: { service, lacks },
    columns: { Customer: ({ id }) => link(path`/customers/${id}`, id) },
    nothing: "There are none.",
  });
  const title = `${SERVICES[service] ?? "Unknown service"}: ${lacks || "customers with an answer"}`;
  return [heading(title, link("/overview", "Back to the overview")), h("section.card", customers)];
}

export function reportingPage() {
  const kinds = Object.fromEntries(Object.entries(KINDS).map(([kind, { name }]) => [kind, name]));
  const sources = list({
    search: "Search by id",
    filters: {
      kind: { label: "Data", options: kinds, initial: "readings" },
      show: {
        label: "Show",
        options: { stopped: "Stopped reporting", reporting: "Reporting", all: "All" },
        initial: "stopped",
      },
    },
    async load({ show, ...query }) {
      const page = await get("/v1/overview/sources", { ...query, fresh: { stopped: false, reporting: true }[show] });
      return { ...page, items: page.items.map((item) => ({ ...item, isSite: query.kind === "weather" })) };
    },
    columns: {
      "Meter or site": ({ id, isSite }) => (isSite ? id : link(path`/meters/${id}`, id)),
      "Latest data": ({ latest }) => [ago(latest), h("small", moment(latest))],
      State: ({ fresh, latest }) =>
        fresh
          ? badge("fresh", "Reporting")
          : badge("stale", new Date(latest) > Date.now() ? "Wrongly dated" : "Stopped"),
    },
    nothing: "No meter has stopped reporting.",
  });
  return [
    heading("Meter reporting", "A meter has stopped when it has no data in the last seven days."),
    h("section.card", sources),
  ];
}
