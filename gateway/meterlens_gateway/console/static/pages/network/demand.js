// The demand of one group of meters, or of them all: energy, daily peaks, and how good the forecast has been.

import { call, get, path, session } from "../../api.js";
import { bounds } from "../../clock.js";
import { h } from "../../dom.js";
import { count, kwh, meterMoment, number, percent, words } from "../../format.js";
import { band, brokenLine, chart, clockTime, COLOURS, line } from "../../parts/charts.js";
import { acting, ask, downloading } from "../../parts/dialogs.js";
import { list, shortList } from "../../parts/list.js";
import { periodPicker } from "../../parts/period.js";
import { plain } from "../../parts/plain.js";
import { tabs } from "../../parts/tabs.js";
import { card, empty, facts, field, heading, link, loaded, notice, select, table } from "../../parts/widgets.js";
import { visit } from "../../visit.js";
import { customerLink, meterLink } from "../records.js";

const FORECAST = "/v1/load-forecast";
const MIN_REPORTING_SHARE = 0.99;
const WEATHER = { 0: "As expected", "-5": "5 °C colder", "-10": "10 °C colder", 5: "5 °C warmer" };

const column = (rows, name) => rows.map((row) => row[name]);
const timesOf = (rows) => column(rows, "start").map(clockTime);

function caveats({ stale, data_until: until, fallbacks, skipped_meters: skipped }) {
  const columns = { Meter: (one) => meterLink(one.meter_id), Why: (one) => plain(one.reason) };
  return [
    stale && notice("warning", `This forecast rests on readings up to ${meterMoment(until)}, not up to today.`),
    h(
      "small",
      fallbacks.map((one) => `${plain(one.detail)} `),
    ),
    skipped.length > 0 &&
      h("details", h("summary", `${count(skipped.length, "meter")} left out`), shortList("skipped", skipped, columns)),
  ];
}

const downloadButton = (name, route, query) =>
  h("div", downloading(`Download the ${name}`, `${name}.csv`, route, { ...query, format: "csv" }));

function energyView(forecast, metersPage) {
  const { items, total, step, level } = forecast;
  const read = (row) => (row.reporting_share >= MIN_REPORTING_SHARE ? row.actual_kwh : null);
  const traces = [
    ...(items.some((row) => read(row) != null) ? [brokenLine("Read in full", items, read, COLOURS.past)] : []),
    ...band(`${level}% range`, timesOf(items), column(items, "lower_kwh"), column(items, "upper_kwh")),
    {
      ...line("Expected", timesOf(items), column(items, "expected_kwh")),
      mode: items.length > 1 ? "lines" : "markers",
    },
  ];
  return [
    facts({
      "Expected net energy": kwh(total.expected_kwh),
      [`${level}% range`]: `${number(total.lower_kwh)} to ${number(total.upper_kwh)}`,
      From: meterMoment(total.start),
      Until: meterMoment(total.end),
      Meters: link(metersPage, number(forecast.meters)),
    }),
    chart(`Expected net energy by ${step}, with its range`, traces, { y: `Net kWh per ${step}` }),
    caveats(forecast),
  ];
}

function peaksView(reply) {
  const { items, limit_kw: limit, level } = reply;
  const traces = [
    ...band(`${level}% range`, timesOf(items), column(items, "lower_kw"), column(items, "upper_kw")),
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
      `${number(day.peak_kw, 1)} kW `,
      h("span.muted", `(${number(day.lower_kw, 1)} to ${number(day.upper_kw, 1)})`),
    ],
    ...(items.some((day) => day.export_peak_kw) && { "Peak export": (day) => `${number(day.export_peak_kw, 1)} kW` }),
    ...(limit != null && { [`Chance of passing ${number(limit, 1)} kW`]: (day) => percent(day.exceed_probability) }),
  };
  return [
    chart("Each day's peak, with its range", traces.filter(Boolean), { y: "kW" }),
    list({ name: "peaks", all: () => items, columns, rows: 14 }),
  ];
}

async function accuracy(route) {
  const { measures, seasonal_naive: naive, start, end } = await get(`${route}/backtest`);
  return [
    h("p.muted", `A forecast made on ${meterMoment(start)}, against the readings up to ${meterMoment(end)}.`),
    facts({
      "Daily error": `${number(measures.wape_pct, 1)}%`,
      "Error of repeating the last week": `${number(naive.wape_pct, 1)}%`,
      "Days within the range": `${number(measures.coverage_pct)}%`,
    }),
  ];
}

/** How the forecasts that fleet runs issued for each customer have held since. */
async function issuedAccuracy() {
  const scored = (await get(`${FORECAST}/accuracy`)).items.filter((row) => row.days_scored > 0);
  if (!scored.length) return empty("No fleet run's forecast can be held against readings yet.");
  return table(scored, {
    Issued: (row) => (row.window === "recent" ? "In the last two weeks" : "In the eight weeks before"),
    Forecasts: (row) => number(row.forecasts),
    "Daily error": (row) => `${number(row.wape_pct, 1)}%`,
    "Days within the range": (row) => `${number(row.coverage_pct)}%`,
  });
}

/** A group without a meter of its own has no balance, and no card for it. */
async function balance(route) {
  const found = await get(`${route}/balance`).catch((error) =>
    error.status < 500 && error.code !== "still_summing" ? null : Promise.reject(error),
  );
  const shown = found && {
    "Its own meter": kwh(found.own_meter_kwh),
    "Its customers": kwh(found.customers_kwh),
    Unaccounted: `${kwh(found.unaccounted_kwh)} (${number(found.unaccounted_pct, 1)}%)`,
  };
  return found && card(`Balance over ${count(found.days, "day")}`, facts(shown));
}

function demand(route, metersPage) {
  const here = visit;
  const weather = () => ({ temp_offset_c: here.get("offset") });
  let zone;
  async function periodOf(picker) {
    const period = picker.chosen();
    if (period.first || period.last) zone ??= (await get(route)).timezone;
    return bounds(period, zone);
  }
  const energyDays = periodPicker("energy", () => energyPart.reload());
  const energyPart = loaded(async () => {
    const period = await periodOf(energyDays);
    const query = { step: energyDays.step(), ...weather(), ...period, actuals: period.from && true };
    const forecast = await get(route, query);
    zone = forecast.timezone;
    energyDays.showing(forecast.total.start, forecast.total.end, zone);
    return [energyView(forecast, metersPage), downloadButton("forecast", route, query)];
  });
  const peakDays = periodPicker("peaks", () => (here.set({ "peaks.after": "" }), peaksPart.reload()));
  const peaksPart = loaded(async () => {
    const query = { limit_kw: here.get("limit"), ...weather(), ...(await periodOf(peakDays)) };
    const reply = await get(`${route}/peaks`, query);
    peakDays.showing(reply.items[0].start, reply.items.at(-1).end, reply.timezone);
    return [peaksView(reply), downloadButton("peaks", `${route}/peaks`, query)];
  });
  const keep = (name, ...parts) => ({
    onchange({ target }) {
      here.set({ [name]: target.value });
      for (const part of parts) part.reload();
    },
  });
  const controls = [
    field("Weather", select(keep("offset", energyPart, peaksPart), WEATHER, here.get("offset") || "0")),
    field(
      "Limit in kW",
      h("input", { type: "number", min: 0, step: "any", value: here.get("limit"), ...keep("limit", peaksPart) }),
    ),
  ];
  return [
    h("div.row.fields", controls),
    card("Daily peaks", peaksPart, peakDays),
    card(["Energy", energyDays.steps], energyPart, energyDays),
    card(
      "How good the forecast has been",
      loaded(() => accuracy(route)),
    ),
  ];
}

function meterList(route) {
  const columns = { Meter: (meter) => meterLink(meter.id), Customer: (meter) => customerLink(meter.customer_id) };
  return h("section.card", list({ name: "meters", route: `${route}/meters`, columns, nothing: "It has no meters." }));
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
  const metersPage = path`/network/${value}?by=${attribute}&tab=meters`;
  const parts = tabs({
    demand: { label: "Demand", show: () => [demand(route, metersPage), loaded(() => balance(route))] },
    meters: { label: "Meters", show: () => meterList(route) },
  });
  return [heading(value, subtitle, actions), parts];
}

export const portfolioPage = () => [
  heading("Portfolio", "All the meters together."),
  demand(`${FORECAST}/portfolio`, "/meters"),
  card("How good customers' forecasts have been", loaded(issuedAccuracy)),
];
