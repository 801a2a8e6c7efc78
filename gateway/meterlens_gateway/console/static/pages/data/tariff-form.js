// The fields of a tariff's terms, and the terms that they hold.

import { h } from "../../dom.js";
import { words } from "../../format.js";
import { checkbox, field, select } from "../../parts/widgets.js";

export const WEEKDAYS = Object.fromEntries(
  ["mon", "tue", "wed", "thu", "fri", "sat", "sun"].map((day) => [day, words(day)]),
);
export const MONTHS = Object.fromEntries(
  "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ").map((name, at) => [at + 1, name]),
);

const amount = (value, attributes) => h("input", { type: "number", step: "any", required: true, value, ...attributes });
const clock = (value) =>
  h("input", { type: "time", step: 900, required: true, value: value === "24:00" ? "00:00" : value });

/** Boxes of which none ticked means all. */
function ticks(legend, labels, chosen) {
  const box = ([value, label]) => checkbox(label, { value, checked: chosen?.map(String).includes(value) });
  const element = h("fieldset", h("legend", legend), h("div.row", Object.entries(labels).map(box)));
  const ticked = () => [...element.querySelectorAll(":checked")].map((input) => input.value);
  return { element, read: () => (ticked().length ? ticked() : null) };
}

function rateRow({ price_per_kwh, start = "00:00", end = "24:00", weekdays, months }) {
  const price = amount(price_per_kwh);
  const from = clock(start);
  const to = clock(end);
  const days = ticks("Only on", WEEKDAYS, weekdays);
  const season = ticks("Only in", MONTHS, months);
  return {
    controls: [
      h("div.row.fields", field("Its price", price), field("From", from), field("To", to)),
      days.element,
      season.element,
    ],
    read: () => ({
      price_per_kwh: price.valueAsNumber,
      start: from.value,
      end: to.value === "00:00" ? "24:00" : to.value,
      weekdays: days.read(),
      months: season.read()?.map(Number),
    }),
  };
}

function tierRow({ above_kwh, extra_per_kwh }) {
  const above = amount(above_kwh, { min: 0 });
  const extra = amount(extra_per_kwh);
  return {
    controls: h("div.row.fields", field("Above (kWh)", above), field("Extra per kWh", extra)),
    read: () => ({ above_kwh: above.valueAsNumber, extra_per_kwh: extra.valueAsNumber }),
  };
}

/** Rows that can be added and removed. `makeRow` gives one's `controls`, and a function to `read` them. */
function repeating(noun, initial, makeRow) {
  const rows = new Set();
  const place = h("div.stack");
  function add(values) {
    const row = makeRow(values);
    const onclick = () => (rows.delete(row), element.remove(), more.focus());
    const element = h(
      "div.card",
      row.controls,
      h("div", h("button", { type: "button", onclick }, `Remove this ${noun}`)),
    );
    rows.add(row);
    place.append(element);
    return element;
  }
  const more = h("button", { type: "button", onclick: () => add({}).querySelector("input").focus() }, `Add a ${noun}`);
  initial.forEach((values) => add(values));
  return { controls: [place, h("div", more)], read: () => [...rows].map((row) => row.read()) };
}

/** Gives `fields` for a form, and `read(data)` for the terms that they hold. */
export function tariffForm(tariff = {}) {
  const rates = repeating("rate", tariff.rates ?? [], rateRow);
  const tiers = repeating("tier", tariff.tiers ?? [], tierRow);
  const prices = {
    price_per_kwh: "Price per kWh",
    standing_charge_per_day: "Standing charge per day",
    export_price_per_kwh: "Paid per kWh exported",
  };
  const priceField = ([name, label]) =>
    field(label, amount(tariff[name] ?? (name === "price_per_kwh" ? null : 0), { name }));
  const fields = [
    field("Name", h("input", { name: "name", required: true, maxlength: 200, value: tariff.name })),
    field(
      "Currency",
      h("input", { name: "currency", required: true, pattern: "[A-Za-z]{3}", value: tariff.currency }),
      "Three letters, such as GBP. Amounts are in its main unit (pounds, not pence), with any tax.",
    ),
    h("div.row.fields", Object.entries(prices).map(priceField)),
    h("h3", "Rates for certain times"),
    h("small", "The first that matches replaces the price above."),
    rates.controls,
    h("h3", "Tiers"),
    tiers.controls,
    field(
      "Tiers start again each",
      select({ name: "tiers_reset" }, { day: "Day", month: "Month", year: "Year" }, tariff.tiers_reset ?? "month"),
    ),
    checkbox("Closed to new customers", { name: "closed", checked: tariff.closed }),
  ];
  const read = (data) => ({
    ...Object.fromEntries(["name", "currency", "tiers_reset"].map((name) => [name, data.get(name)])),
    ...Object.fromEntries(Object.keys(prices).map((name) => [name, Number(data.get(name))])),
    rates: rates.read(),
    tiers: tiers.read().toSorted((a, b) => a.above_kwh - b.above_kwh),
    closed: data.has("closed"),
  });
  return { fields, read };
}
