// What the meters of a customer, or one meter, read in any period.

import { download, get, session } from "../../api.js";
import { DAY_MS, addDays, bounds, dayText, lastDayBefore, periodText } from "../../clock.js";
import { h } from "../../dom.js";
import { count, kwh } from "../../format.js";
import { COLOURS, bars, chart, clockTime } from "../charts.js";
import { asking } from "../dialogs.js";
import { STEPS, dayFields, periodPicker } from "../period.js";
import { card, empty, facts, field, link, loaded, notice, select } from "../widgets.js";
import { readingsOf } from "./readings.js";

const DAYS_SHOWN = { hour: 7, day: 90, month: 731 };
const MAX_STEP_DAYS = { hour: 1 / 24, day: 1.1, month: 32 };
const MAX_DAYS_BY_HOUR = 93;
const STALE_DAYS = 7;
const LOOKS = {
  read: { name: "Imported", color: COLOURS.accent },
  estimated: { name: "Imported, partly estimated", color: COLOURS.accent, shape: "/" },
  partial: { name: "Imported, readings missing", color: COLOURS.past, shape: "x" },
  implausible: { name: "Implausible", color: COLOURS.danger, shape: "\\" },
};

/** `subject` is `customers/ID` or `meters/ID`, already encoded, and `zone` is that of its meters. */
export function consumptionCard(subject, zone) {
  const picker = periodPicker("use", () => content.reload());
  let readings;
  const content = loaded(async () => {
    readings ??= await readingsOf(subject);
    if (!readings.until)
      return empty("No readings yet. ", session.may("records:write") && link("/import", "Import a meter file"));
    const lastRead = lastDayBefore(readings.until, zone);
    const step = picker.step();
    const query = { step, ...bounds(withDefaults(picker.chosen(), step, lastRead), zone) };
    if (query.step === "hour" && Date.parse(query.to) - Date.parse(query.from) > MAX_DAYS_BY_HOUR * DAY_MS)
      return empty("Hours are shown for up to three months. Choose a shorter period, or days.");
    const [periods, spread] = await Promise.all([readings.periods(query), isSpread(subject, query)]);
    picker.showing(query.from, query.to, zone);
    const isRead = periods.some(({ state }) => state !== "missing");
    const isStale = Date.now() - Date.parse(readings.until) > STALE_DAYS * DAY_MS;
    return [
      isStale && notice("warning", `The readings end on ${dayText(lastRead)}.`),
      isRead
        ? consumption(periods, query.step, zone, readings.meters)
        : empty(`There are no readings from ${periodText(query.from, query.to, zone)}.`),
      isRead &&
        spread &&
        notice("warning", `Readings are longer than one ${query.step}, so the bars are even shares of them.`),
    ];
  });
  return card(["Consumption", picker.steps], content, h("div.row.fields.apart", picker, downloadButton(subject, zone)));
}

function withDefaults({ first, last }, step, lastRead) {
  const length = DAYS_SHOWN[step] - 1;
  last ||= first && addDays(first, length) < lastRead ? addDays(first, length) : first > lastRead ? first : lastRead;
  return { first: first || addDays(last, -length), last };
}

/** Whether the period's first reading is longer than a step, as a monthly one is than a day, or spans the period. */
async function isSpread(subject, { step, from, to }) {
  const [row] = (await get(`/v1/${subject}/readings`, { from, to, limit: 1 })).items;
  return !row || Date.parse(row.end) - Date.parse(row.start) > 1.01 * MAX_STEP_DAYS[step] * DAY_MS;
}

function consumption(periods, step, zone, meters) {
  const having = (...states) => periods.filter(({ state }) => states.includes(state));
  const trace = (rows, valueOf, { name, color, shape }) => ({
    ...bars(
      name,
      rows.map(({ start }) => clockTime(start)),
      rows.map(valueOf),
    ),
    marker: { color, pattern: { shape, solidity: 0.5 } },
    // Each bar is as wide as its own time, so that a gap beside it stays a gap.
    width: rows.map(({ start, end }) => 0.8 * (Date.parse(end) - Date.parse(start))),
  });
  const exporting = periods.filter(({ exported }) => exported > 0);
  const traces = [
    ...Object.entries(LOOKS).map(([state, look]) => trace(having(state), ({ imported }) => imported, look)),
    trace(exporting, ({ exported }) => -exported, { name: "Exported", color: COLOURS.second }),
  ].filter(({ x }) => x.length);

  const counted = having("read", "estimated", "partial");
  const [imported, exported] = ["imported", "exported"].map((name) => counted.reduce((sum, row) => sum + row[name], 0));
  const lacking = [...new Set(having("partial").flatMap((row) => row.lacking))];
  const counts = (state, text) => having(state).length > 0 && `${count(having(state).length, step)} ${text}. `;
  return [
    facts({
      Imported: kwh(imported),
      Exported: exported > 0 && kwh(exported),
      "Net: import less export": exported > 0 && kwh(imported - exported),
    }),
    chart(`Energy by ${step}`, traces, {
      y: `kWh per ${step}`,
      legend: traces.some(({ name }) => name !== LOOKS.read.name),
      stacked: true,
    }),
    h(
      "small",
      `${periodText(periods[0].start, periods.at(-1).end, zone)}, on the meter's clock (${zone}). `,
      counts("missing", "with no readings"),
      counts("partial", `with some readings missing${meters > 1 ? `, from ${lacking.join(", ")}` : ""}`),
      counts("estimated", "with readings that were sent as estimates"),
      counts("implausible", "with implausible readings, left out of the totals"),
    ),
  ];
}

const downloadButton = (subject, zone) =>
  asking("Download readings", () => ({
    title: "Download readings",
    text: "As a file for a spreadsheet. Leave the days empty for all of them.",
    fields: [dayFields(), field("Rows", select({ name: "step" }, { "": "Every reading", ...STEPS }, ""))],
    confirm: "Download",
    async act(data) {
      const query = { format: "csv", step: data.get("step"), ...bounds(Object.fromEntries(data), zone) };
      const name = `readings-${decodeURIComponent(subject.split("/")[1])}.csv`;
      await download(name, `/v1/${subject}/readings`, { query });
      return "The readings were downloaded.";
    },
  }));
