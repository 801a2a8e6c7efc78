// The demand of one group of meters, or of them all: energy, daily peaks, and how good the forecast has been.

import { call, download, get, path, session } from "../../api.js";
import { h } from "../../dom.js";
import { count, kwh, meterMoment, number, percent, words } from "../../format.js";
import { band, chart, clockTime, COLOURS, line } from "../../parts/charts.js";
import { acting, ask } from "../../parts/dialogs.js";
import { card, facts, field, heading, link, loaded, notice, prose, select, table } from "../../parts/widgets.js";
import { visit } from "../../visit.js";

const FORECAST = "/v1/load-forecast";
const STEPS = { day: "90 days, by day", hour: "A week, by hour", month: "Months" };
const WEATHER = { 0: "As expected", "-5": "5 °C colder", "-10": "10 °C colder", 5: "5 °C warmer" };

const column = (rows, name) => rows.map((row) => row[name]);
const timesOf = (rows) => column(rows, "start").map(clockTime);

const caveats = ({ stale, data_until, fallbacks, skipped_meters: skipped }) => [
  stale &&
    notice("warning", `The readings end on ${meterMoment(data_until)}, and the forecast starts there, not today.`),
  h(
    "small",
    fallbacks.map((one) => prose(`${one.detail} `)),
  ),
  skipped.length > 0 &&
    h(
      "details",
      h("summary", `${count(skipped.length, "meter")} left out`),
      table(skipped, {
        Meter: (one) => link(path`/meters/${one.meter_id}`, one.meter_id),
        Why: (one) => prose(one.reason),
      }),
    ),
];

const downloadButton = (name, route, query) =>
  h(
    "div",
    acting(`Download the ${name}`, () =>
      download(`${name}.csv`, route, { query: { ...query, format: "csv" } }).then(() => "Downloaded."),
    ),
  );

async function energy(route, query) {
  const forecast = await get(route, query);
  const { items, total, step, level } = forecast;
  const traces = [
    ...band(`${level}% interval`, timesOf(items), column(items, "lower_kwh"), column(items, "upper_kwh")),
    line("Expected", timesOf(items), column(items, "expected_kwh")),
  ];
  return [
    facts({
      "Expected net energy": kwh(total.expected_kwh),
      [`${level}% interval`]: `${number(total.lower_kwh)} to ${number(total.upper_kwh)}`,
      From: meterMoment(total.start),
      Until: meterMoment(total.end),
      Meters: number(forecast.meters),
    }),
    chart(`Expected energy by ${step}, with its interval`, traces, { y: `kWh per ${step}` }),
    caveats(forecast),
    downloadButton("forecast", route, query),
  ];
}

async function peaks(route, query) {
  const reply = await get(`${route}/peaks`, query);
  const { items, limit_kw: limit, level } = reply;
  const traces = [
    ...band(`${level}% interval`, timesOf(items), column(items, "lower_kw"), column(items, "upper_kw")),
    line("Likely peak", timesOf(items), column(items, "peak_kw")),
    limit != null &&
      line(
        "Limit",
        timesOf(items),
        items.map(() => limit),
        COLOURS.second,
      ),
  ];
  const columns = {
    "Likely time": (day) => meterMoment(day.peak_time),
    Peak: (day) => [
      `${number(day.peak_kw, 1)} kW`,
      h("small", `${number(day.lower_kw, 1)} to ${number(day.upper_kw, 1)}`),
    ],
    ...(items.some((day) => day.export_peak_kw) && { "Peak export": (day) => `${number(day.export_peak_kw, 1)} kW` }),
    ...(limit != null && { [`Chance of passing ${number(limit, 1)} kW`]: (day) => percent(day.exceed_probability) }),
  };
  return [
    chart("Each day's peak, with its interval", traces.filter(Boolean), { y: "kW" }),
    table(items, columns),
    downloadButton("peaks", `${route}/peaks`, query),
  ];
}

async function accuracy(route) {
  const { measures, seasonal_naive: naive, start, end } = await get(`${route}/backtest`);
  return [
    h("p.muted", `A forecast made on ${meterMoment(start)}, against the readings up to ${meterMoment(end)}.`),
    facts({
      "Daily error": `${number(measures.wape_pct, 1)}%`,
      "Error of repeating the last week": `${number(naive.wape_pct, 1)}%`,
      "Days within the interval": `${number(measures.coverage_pct)}%`,
    }),
  ];
}

/** A group without a meter of its own has no balance, and no card for it. */
async function balance(route) {
  const found = await get(`${route}/balance`).catch((error) => (error.status < 500 ? null : Promise.reject(error)));
  const shown = found && {
    "Its own meter": kwh(found.own_meter_kwh),
    "Its customers": kwh(found.customers_kwh),
    Unaccounted: `${kwh(found.unaccounted_kwh)} (${number(found.unaccounted_pct, 1)}%)`,
  };
  return found && card(`Balance over ${count(found.days, "day")}`, facts(shown));
}

function demand(route) {
  const here = visit;
  const weather = () => ({ temp_offset_c: here.get("offset") });
  const energyPart = loaded(() => energy(route, { step: here.get("step") || "day", ...weather() }));
  const peaksPart = loaded(() => peaks(route, { limit_kw: here.get("limit"), ...weather() }));
  const keep = (name, ...parts) => ({
    onchange({ target }) {
      here.set({ [name]: target.value });
      for (const part of parts) part.reload();
    },
  });
  const controls = [
    field("Show", select(keep("step", energyPart), STEPS, here.get("step") || "day")),
    field("Weather", select(keep("offset", energyPart, peaksPart), WEATHER, here.get("offset") || "0")),
    field(
      "Limit in kW",
      h("input", { type: "number", min: 0, step: "any", value: here.get("limit"), ...keep("limit", peaksPart) }),
    ),
  ];
  return [
    h("div.row.fields", controls),
    card("Energy", energyPart),
    card("Daily peaks", peaksPart),
    card(
      "How good the forecast has been",
      loaded(() => accuracy(route)),
    ),
  ];
}

function closuresButton(site) {
  const route = FORECAST + path`/sites/${site}/closures`;
  async function open() {
    const { days } = await get(route);
    ask({
      title: `Days on which ${site} is closed`,
      fields: field(
        "Dates, one on a line, such as 2026-12-24",
        h("textarea", { name: "days", rows: 8 }, days.join("\n")),
      ),
      confirm: "Save",
      act: (data) =>
        call("PUT", route, { body: { days: data.get("days").split(/\s+/).filter(Boolean) } }).then(
          () => "The days were saved.",
        ),
    });
  }
  return acting("Closure days", open);
}

export function groupPage(value) {
  const attribute = visit.get("by") || "transformer";
  const route = FORECAST + path`/groups/${attribute}/${value}`;
  const actions = attribute === "site_id" && session.may("forecasts:write") && closuresButton(value);
  const subtitle = [`${words(attribute)}. `, link(path`/network?by=${attribute}`, "All of them")];
  return [heading(value, subtitle, actions), demand(route), loaded(() => balance(route))];
}

export const portfolioPage = () => [heading("Portfolio", "All the meters together."), demand(`${FORECAST}/portfolio`)];
