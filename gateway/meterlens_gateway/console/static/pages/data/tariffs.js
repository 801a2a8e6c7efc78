// The tariffs, their terms, and putting customers on one.

import { call, everyItem, get, path } from "../../api.js";
import { h } from "../../dom.js";
import { count, entriesOf, number } from "../../format.js";
import { asking } from "../../parts/dialogs.js";
import { list } from "../../parts/list.js";
import { dayInput } from "../../parts/period.js";
import { badge, field, heading } from "../../parts/widgets.js";
import { MONTHS, tariffForm, WEEKDAYS } from "./tariff-form.js";

const TARIFFS = "/v1/nilm/tariffs";

const routeOf = (id) => TARIFFS + path`/${id}`;

function termsOf(tariff) {
  const price = (amount) =>
    amount.toLocaleString("en", { style: "currency", currency: tariff.currency, maximumFractionDigits: 6 });
  const rate = ({ price_per_kwh, start, end, weekdays, months }) =>
    [
      `${price(price_per_kwh)} from ${start} to ${end}`,
      weekdays?.map((day) => WEEKDAYS[day]).join(" "),
      months?.map((month) => MONTHS[month]).join(" "),
    ]
      .filter(Boolean)
      .join(", ");
  const others = [
    ...tariff.rates.map(rate),
    ...tariff.tiers.map(
      (tier) => `${price(tier.extra_per_kwh)} extra above ${number(tier.above_kwh)} kWh a ${tariff.tiers_reset}`,
    ),
    tariff.standing_charge_per_day > 0 && `${price(tariff.standing_charge_per_day)} a day`,
    tariff.export_price_per_kwh !== 0 && `${price(tariff.export_price_per_kwh)} paid per kWh exported`,
  ];
  return [`${price(tariff.price_per_kwh)} per kWh`, others.map((text) => text && h("small", text))];
}

/** A new tariff, perhaps with another's terms to start from. */
function creation(like, reload) {
  const { fields, read } = tariffForm(like);
  const code = h("input", { name: "id", required: true, maxlength: 200, pattern: "[^\\/]+" });
  return {
    title: "Add a tariff",
    fields: [field("Code", code, "Your billing system's. It cannot be changed."), fields],
    confirm: "Add the tariff",
    async act(data) {
      const route = routeOf(code.value.trim());
      const taken = await get(route).catch((problem) => (problem.status === 404 ? null : Promise.reject(problem)));
      if (taken) throw new Error(`${taken.name} has this code already.`);
      const { name } = await call("PUT", route, { body: read(data) });
      reload();
      return `${name} was added.`;
    },
  };
}

function actionsOf(tariff, reload) {
  const send = (method, suffix, body, outcome) =>
    call(method, routeOf(tariff.id) + suffix, { body }).then(() => (reload(), outcome));
  function edit() {
    const { fields, read } = tariffForm(tariff);
    return {
      title: `Correct ${tariff.name}`,
      text: "This changes past costs too. For new prices from a date, copy it and put its customers on the copy.",
      fields,
      confirm: "Save",
      act: (data) => send("PUT", "", read(data), `${data.get("name")} was saved.`),
    };
  }
  const assign = () => ({
    title: `Put customers on ${tariff.name}`,
    fields: [
      field("Customers' ids, one on a line", h("textarea", { name: "ids", required: true, rows: 5 })),
      field("From", dayInput("since", { required: true })),
    ],
    confirm: "Put them on it",
    act(data) {
      const ids = [...new Set(entriesOf(data.get("ids")))];
      const body = { customer_ids: ids, since: data.get("since") };
      return send("POST", "/customers", body, `${count(ids.length, "customer")} put on ${tariff.name}.`);
    },
  });
  const remove = () => ({
    title: `Delete ${tariff.name}?`,
    text: "Only a tariff that nobody has or had can be deleted. Close the others instead.",
    confirm: "Delete",
    danger: true,
    act: () => send("DELETE", "", undefined, `${tariff.name} was deleted.`),
  });
  const actions = { Edit: edit, Copy: () => creation(tariff, reload), Assign: assign, Delete: remove };
  return h(
    "div.row",
    Object.entries(actions).map(([label, describe]) => asking(label, describe, { "data-id": `${label} ${tariff.id}` })),
  );
}

export function tariffsPage() {
  const tariffs = list({
    search: "Search by name or code",
    all: () => everyItem(TARIFFS, { limit: 1000 }),
    columns: {
      Tariff: (tariff) => [tariff.name, " ", tariff.closed && badge("closed"), h("small", tariff.id)],
      Terms: termsOf,
      Actions: (tariff) => actionsOf(tariff, tariffs.reload),
    },
    nothing: "There are no tariffs yet, so no customer's page shows a cost.",
  });
  const add = asking("Add a tariff", () => creation({}, tariffs.reload), { primary: true });
  return [heading("Tariffs", "The prices behind customers' estimated costs.", add), h("section.card", tariffs)];
}
