// The forecast of a customer or a meter.

import { get } from "../../api.js";
import { DAY_MS, bounds, dayIn, dayText, lastDayBefore } from "../../clock.js";
import { h } from "../../dom.js";
import { count, kwh } from "../../format.js";
import { COLOURS, band, brokenLine, chart, clockTime, line } from "../charts.js";
import { periodPicker } from "../period.js";
import { plain } from "../plain.js";
import { card, loaded, notice } from "../widgets.js";
import { readingsOf } from "./readings.js";

const PAST_DAYS = { hour: 3, day: 30, month: 365 };

/** `subject` is `customers/ID` or `meters/ID`, already encoded. */
export function forecastCard(subject) {
  const route = `/v1/load-forecast/${subject}`;
  const picker = periodPicker("forecast", () => content.reload());
  let zone;
  const content = loaded(async () => {
    const { first, last } = picker.chosen();
    if (first || last) zone ??= (await get(route)).timezone;
    const forecast = await get(route, { step: picker.step(), ...bounds({ first, last }, zone) });
    zone = forecast.timezone;
    picker.showing(forecast.total.start, forecast.total.end, zone);
    const past = await pastOf(subject, forecast).catch(() => []);
    return [headline(forecast, Boolean(first)), forecastChart(forecast, past), basis(forecast)];
  });
  return card(["Forecast", picker.steps], content, picker);
}

/** The readings before a forecast, where they are of the same meters. */
async function pastOf(subject, { step, total, skipped_meters: skipped }) {
  if (skipped.length) return [];
  const from = new Date(Date.parse(total.start) - PAST_DAYS[step] * DAY_MS).toISOString();
  return (await readingsOf(subject)).periods({ step, from, to: total.start });
}

function headline({ total, level, stale, data_until, timezone }, isChosen) {
  const days = count(Math.round((Date.parse(total.end) - Date.parse(total.start)) / DAY_MS), "day");
  const period = stale || isChosen ? `${days} from ${dayText(dayIn(total.start, timezone))}` : `next ${days}`;
  return [
    stale && notice("warning", `This rests on readings that end on ${dayText(lastDayBefore(data_until, timezone))}.`),
    h(
      "div",
      h("p.figure", kwh(total.expected_kwh)),
      h("p", `Expected net energy (import less export) in the ${period}.`),
      h(
        "small",
        `There is a chance of ${level}% that it lies between ${kwh(total.lower_kwh)} and ${kwh(total.upper_kwh)}.`,
      ),
    ),
  ];
}

function forecastChart({ items, step, level }, past) {
  const column = (name) => items.map((row) => row[name]);
  const times = column("start").map(clockTime);
  const net = ({ state, imported, exported }) => (state === "read" ? imported - exported : null);
  const traces = [
    ...(past.length ? [brokenLine("Read in full", past, net, COLOURS.past)] : []),
    ...band(`${level}% range`, times, column("lower_kwh"), column("upper_kwh")),
    { ...line("Expected", times, column("expected_kwh")), mode: items.length > 1 ? "lines" : "markers" },
  ];
  return chart(`Forecast net energy by ${step}, with its range`, traces, { y: `Net kWh per ${step}` });
}

const basis = ({ history_days: days, timezone, fallbacks, skipped_meters: skipped }) =>
  h(
    "small",
    `From ${count(days, "day")} of readings, on the meter's clock (${timezone}). `,
    fallbacks.map(({ detail }) => `${plain(detail)} `),
    skipped.length > 0 && `${count(skipped.length, "meter")} left out. `,
    skipped.slice(0, 3).map(({ meter_id: id, reason }) => `${id}: ${plain(reason)} `),
  );
