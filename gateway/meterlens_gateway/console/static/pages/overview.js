// What data has arrived, and whom each service can answer for.

import { get } from "../api.js";
import { h } from "../dom.js";
import { SERVICES, ago, count, moment, number } from "../format.js";
import { badge, bar, card, empty, heading, link, loaded, table } from "../parts/widgets.js";

const KINDS = {
  readings: ["Interval readings", "meter"],
  power: ["High-rate power", "meter"],
  weather: ["Weather", "site"],
  windows: ["Waveform windows", "meter"],
};

function reachTile({ service, customers, lacking }, total) {
  const lacks = lacking.map((lack) => h("small", `${number(lack.customers)}: ${lack.reason}`));
  const figure = h("div", h("span.figure", number(customers)), h("span.muted", ` of ${number(total)}`));
  return card(SERVICES[service], figure, bar(total && customers / total), h("div", lacks));
}

function freshness({ sources, fresh }) {
  if (!sources) return badge("none", "None yet");
  return fresh === sources ? badge("fresh", "All fresh") : badge("stale", `${number(sources - fresh)} over a week old`);
}

async function overview() {
  const { customers, meters, data, services } = await get("/v1/overview");
  const firstStep = card(
    "Start here",
    empty("Nothing has arrived yet. ", link("/import", "Import a meter file"), " to see its consumption and forecast."),
  );
  return [
    customers + meters === 0 && firstStep,
    h("h2", "Customers that each service can answer for"),
    customers === 0 &&
      meters > 0 &&
      empty("No meter has a customer yet. Each of the ", link("/meters", "meters"), " has a forecast all the same."),
    h(
      "div.tiles",
      services.map((reach) => reachTile(reach, customers)),
    ),
    card(
      [
        "Data",
        h(
          "span.muted",
          link("/customers", count(customers, "customer")),
          ", ",
          link("/meters", count(meters, "meter")),
        ),
      ],
      table(data, {
        Kind: (row) => KINDS[row.kind][0],
        From: (row) => count(row.sources, KINDS[row.kind][1]),
        Latest: (row) => row.latest && [ago(row.latest), h("small", moment(row.latest))],
        Freshness: freshness,
      }),
    ),
  ];
}

export const overviewPage = () => [heading("Overview"), loaded(overview)];
