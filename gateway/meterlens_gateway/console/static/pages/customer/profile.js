// What is inferred about a home: its appliances, its equipment and its traits.

import { everyItem, get, session } from "../../api.js";
import { bounds, dayText, lastDayBefore, periodText } from "../../clock.js";
import { h } from "../../dom.js";
import { EQUIPMENT, count, duration, kwh, meterMoment, number, percent, words } from "../../format.js";
import { shortList } from "../../parts/list.js";
import { periodPicker } from "../../parts/period.js";
import { plain } from "../../parts/plain.js";
import { badge, bar, card, empty, fold, loaded, notice } from "../../parts/widgets.js";
import { recordEquipmentButton } from "./equipment-form.js";

const NAMES = {
  ...EQUIPMENT,
  ebike: "E-bike charging",
  rest: "All else",
  unexplained: "All else",
};
const GRADES = {
  good: "Good estimate",
  fair: "Fair estimate",
  weak: "Rough estimate",
  unmeasured: "Untested estimate",
};
const MIN_USEFUL_AUC = 0.7;

const nameOf = (name) => NAMES[name] ?? words(name);
const item = (name, value, ...below) => h("li", h("div.row.apart", h("strong", nameOf(name)), h("span", value)), below);

const profiled = ({ customer }, build) =>
  customer.opted_out ? empty("They have opted out, so nothing is inferred about them.") : loaded(build);

const limits = ({ stale, data_until: until, skipped_meters: skipped }, zone) => [
  stale && notice("warning", `This rests on readings that end on ${dayText(lastDayBefore(until, zone))}.`),
  skipped.map(({ meter_id: id, reason }) => h("small", `Meter ${id} is left out. ${plain(reason)}`)),
];

export function appliancesPart(account, reload) {
  const picker = periodPicker("appliances", () => shares.reload());
  const shares = profiled(account, async () => {
    const period = bounds(picker.chosen(), account.zone);
    const found = await (period.from || period.to ? chosenShares(account, period) : latestShares(account));
    if (found.start) picker.showing(found.start, found.end, account.zone);
    return [breakdown(found, account), found.basis === "appliances" && runsOf(account, found)];
  });
  return h(
    "div.columns",
    card("Where the energy goes", shares, !account.customer.opted_out && picker),
    card(
      ["Equipment", session.may("records:write") && recordEquipmentButton(account, reload)],
      profiled(account, () => equipment(account)),
    ),
  );
}

/** When each appliance is thought to have run. Only a meter that sends high-rate power can tell. */
function runsOf({ subject }, { start, end }) {
  const columns = {
    Appliance: (run) => nameOf(run.appliance),
    Started: (run) => meterMoment(run.start),
    "Ran for": (run) => `${duration(run.duration_s)}, ${kwh(run.kwh)}`,
  };
  let fetched;
  async function runs() {
    fetched ??= await everyItem(`/v1/nilm/${subject}/runs`, { from: start, to: end });
    return fetched.toSorted((one, other) => Date.parse(other.start) - Date.parse(one.start));
  }
  return fold("When each ran, as estimated", () => shortList("runs", runs, columns, "No run was found."));
}

const latestShares = ({ subject }) =>
  get(`/v1/nilm/${subject}/summary`).then((summary) => ({ ...summary, end: summary.data_until }));

/** A period's days, added up into the shape of the summary. */
async function chosenShares({ subject }, period) {
  const route = `/v1/nilm/${subject}/breakdown`;
  const query = { step: "day", ...period };
  const page = await get(route, query);
  const rows = page.next_cursor ? await everyItem(route, query) : page.items;
  const sum = (some) => some.reduce((total, row) => total + row.kwh, 0);
  const used = sum(rows.filter((row) => row.name !== "solar"));
  const items = [...Map.groupBy(rows, (row) => row.name)].map(([name, own]) => ({
    name,
    kwh: sum(own),
    share: sum(own) / used || 0,
    reliability: page.reliability[name],
  }));
  const times = rows.flatMap((row) => [row.start, row.end]).sort((one, other) => Date.parse(one) - Date.parse(other));
  return { ...page, items, start: times[0], end: times.at(-1), hasGaps: rows.some((row) => row.coverage < 0.99) };
}

function breakdown(shares, { zone }) {
  if (!shares.items.length) return empty("Nothing was read in that period.");
  const one = ({ name, kwh: energy, share, reliability }) =>
    item(
      name,
      [reliability && badge(reliability.grade, GRADES[reliability.grade]), ` ${kwh(energy)}`],
      bar(Math.abs(share)),
    );
  const isRest = ({ name }) => Number(name === "rest" || name === "unexplained");
  const parts = shares.items
    .filter((part) => Math.abs(part.kwh) >= 0.005)
    .sort((one, other) => isRest(one) - isRest(other) || other.kwh - one.kwh);
  const untold = [...new Set(shares.cannot_tell.map(({ name }) => nameOf(name)))];
  return [
    h(
      "p",
      `Estimates for ${periodText(shares.start, shares.end, zone)}.`,
      shares.hasGaps && " Some readings are missing.",
    ),
    limits(shares, zone),
    h("ul.list", parts.map(one)),
    h(
      "small",
      untold.length > 0 && `Cannot be told for some or all of this time: ${untold.join(", ")}. `,
      plain(shares.note),
    ),
  ];
}

function likelihood(probability) {
  const word = probability >= 0.7 ? "Likely" : probability > 0.3 ? "Uncertain" : "Unlikely";
  return badge(word === "Likely" ? "good" : "", `${word}: ${percent(Math.min(Math.max(probability, 0.01), 0.99))}`);
}

const known = (probability, source) => badge(probability ? "good" : "", `${probability ? "Yes" : "No"}, ${source}`);
const unknown = () => badge("weak", "Cannot tell");

async function equipment({ subject, zone }) {
  const found = await get(`/v1/nilm/${subject}/equipment`);
  const one = ({ name, probability, source, size_kw: size, since, note }) =>
    item(
      name,
      { record: known(probability, "on record"), base_rate: unknown() }[source] ?? likelihood(probability),
      h("small", size != null && `About ${number(size, 1)} kW. `, since && `Since ${dayText(since)}. `, plain(note)),
    );
  return [limits(found, zone), h("ul.list", found.items.map(one))];
}

function trait({ name, probability, source, detail, auc, reasons }) {
  if (source === "declared") return item(name, known(probability, "they told us"));
  if (source === "base_rate")
    return item(name, unknown(), h("small", `True of ${percent(probability)} of the homes that were asked.`));
  const why = reasons.slice(0, 2).map(({ text }) => `${text} `);
  const isWeak = Boolean(detail) || auc < MIN_USEFUL_AUC;
  return item(name, likelihood(probability), h("small", why, isWeak && "Readings are a weak guide to this."));
}

export const traitsPart = (account) =>
  card(
    "Traits",
    profiled(account, async () => {
      const found = await get(`/v1/traits/${account.subject}`);
      return [
        h("p", `Inferred from ${count(found.days_used, "day")} of readings. Ask the customer before you rely on one.`),
        found.unlike_survey && notice("warning", "This home is unlike those that were asked, so these are less sure."),
        limits(found, account.zone),
        h("ul.list.ruled", found.traits.map(trait)),
      ];
    }),
  );
