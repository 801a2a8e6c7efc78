// What an agent needs for "why is my bill high?".

import { get } from "../../api.js";
import { bounds, dayIn, dayText, lastDayBefore, periodText } from "../../clock.js";
import { h } from "../../dom.js";
import { kwh, money, number, percent, words } from "../../format.js";
import { periodPicker } from "../../parts/period.js";
import { plain } from "../../parts/plain.js";
import { facts, loaded, notice, table } from "../../parts/widgets.js";

const CAUSES = {
  ev_charging: "EV charging",
  solar: "Solar panels",
  always_on: "Things that are always on",
  more_days: "Number of days",
  meter_added: "A meter was added",
  meter_stopped: "A meter stopped",
  price: "Change of price",
  rest: "Habits and all else",
};

const sign = (value) => (value < 0 ? "−" : "+");
const signedKwh = (energy) => `${sign(energy)}${kwh(Math.abs(energy))}`;
const signedMoney = (amount, currency) => `${sign(amount)}${money(Math.abs(amount), currency)}`;

export function billCard({ subject, zone, customer }) {
  const picker = periodPicker("bill", () => content.reload());
  const content = loaded(async () => {
    const period = bounds(picker.chosen(), zone);
    const bill = await get(`/v1/nilm/${subject}/bill`, period);
    picker.showing(bill.start, bill.end, zone);
    const middle = (Date.parse(bill.start) + Date.parse(bill.end)) / 2;
    const month = period.from || period.to ? dayIn(middle, zone).slice(0, 7) : null;
    const similar = !customer.opted_out && customer.class !== "business" && similarHomes(subject, month);
    return [
      bill.stale && notice("warning", `The readings end on ${dayText(lastDayBefore(bill.data_until, zone))}.`),
      h("div.bill", h("div.stack", headline(bill, zone), h("p.sentence", bill.summary), similar), causes(bill)),
      h("div.bill-figures", figures(bill, zone)),
      bill.notes.length > 0 && h("small", plain(bill.notes.join(" "))),
    ];
  });
  return h("section.card.bill-card", { "aria-label": "The bill" }, h("h2", "The bill"), content, picker);
}

function headline({ cost, import_kwh: imported, start, end }, zone) {
  const what = cost ? (cost.total < 0 ? "Estimated credit" : "Estimated cost") : "Imported";
  const figure = cost ? money(Math.abs(cost.total), cost.currency) : kwh(imported);
  return h("div", h("small", `${what}, ${periodText(start, end, zone)}`), h("p.figure.lead", figure));
}

function figures(bill, zone) {
  const { cost } = bill;
  const priced = (amount, text) =>
    cost && Math.abs(amount) >= 0.005 && h("small", `${money(amount, cost.currency)} ${text}`);
  const hasGaps = bill.estimated_kwh >= 1;
  const net = bill.export_kwh > 0 ? "Net, against" : "Against";
  return facts({
    Imported: [kwh(bill.import_kwh), priced(cost?.energy, "for energy"), priced(cost?.standing, "standing charge")],
    Exported: bill.export_kwh > 0 && [kwh(bill.export_kwh), priced(cost?.export_credit, "credit")],
    "Not read, estimated": hasGaps && [`About ${kwh(bill.estimated_kwh)}`, priced(cost?.estimated, "more")],
    [`${net} the period before`]: change(bill.previous, bill.previous_detail, cost?.currency),
    [`${net} last year`]: change(bill.last_year, bill.last_year_detail, cost?.currency),
    ...(bill.projection && projected(bill.projection, zone)),
  });
}

function change(earlier, detail, currency) {
  if (!earlier) return h("small", plain(detail));
  const share = earlier.change_pct == null ? "" : ` (${percent(Math.abs(earlier.change_pct) / 100)})`;
  const energy = `${signedKwh(earlier.change_kwh)}${share}`;
  return [
    earlier.change_cost == null ? energy : [signedMoney(earlier.change_cost, currency), h("small", energy)],
    earlier.estimated_kwh >= 1 && h("small", `Not read then: about ${kwh(earlier.estimated_kwh)}`),
  ];
}

function projected({ start, end, currency, ...figures }, zone) {
  const [middle, lower, upper] = ["", "lower_", "upper_"].map((bound) =>
    currency ? money(figures[`${bound}cost`], currency) : `${number(figures[`${bound}kwh`])} kWh`,
  );
  const below = [h("small", `Likely ${lower} to ${upper}`), h("small", periodText(start, end, zone))];
  return { [currency ? "Projected cost" : "Projected net energy"]: [middle, below] };
}

function causes({ causes, previous, cost }) {
  const shown = causes.filter((cause) => Math.abs(cause.kwh) >= 0.5 || Math.abs(cause.cost) >= 0.05);
  const columns = {
    "Estimated cause": (cause) => CAUSES[cause.name] ?? words(cause.name),
    Energy: (cause) => (cause.name === "price" ? "" : signedKwh(cause.kwh)),
    ...(previous?.change_cost != null && { Cost: (cause) => signedMoney(cause.cost, cost.currency) }),
  };
  return shown.length > 0 && h("div", h("h3", "What changed since the period before"), table(shown, columns));
}

const similarHomes = (subject, month) =>
  loaded(async () => h("p.muted", (await get(`/v1/nilm/${subject}/similar-homes`, { month })).summary));
