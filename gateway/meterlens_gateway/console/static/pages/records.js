// The lists of customers and meters, and one meter's page.

import { call, get, path, session } from "../api.js";
import { h } from "../dom.js";
import { moment, words } from "../format.js";
import { consumptionCard, forecastCard } from "../parts/energy.js";
import {
  badge,
  card,
  empty,
  facts,
  field,
  form,
  heading,
  link,
  loaded,
  table,
  timezoneInput,
} from "../parts/widgets.js";

const PAGE_ROWS = 25;

function searchable(route, hint, columns, nothingYet) {
  const input = h("input", { type: "search" });
  let cursors = [];
  const results = loaded(async (reload) => {
    const search = input.value.trim();
    const { items, next_cursor: next } = await get(route, { search, limit: PAGE_ROWS, cursor: cursors.at(-1) });
    if (!items.length)
      return search
        ? empty("Nothing matches. Try a shorter part of it.")
        : empty(nothingYet, link("/import", "Import a file"), ".");
    const turn = (label, pages) => h("button", { onclick: () => ((cursors = pages), reload()) }, label);
    const turns = h(
      "div.row",
      cursors.length > 0 && turn("Previous", cursors.slice(0, -1)),
      next && turn("Next", [...cursors, next]),
    );
    return [table(items, columns), turns];
  });
  let typing;
  input.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(() => ((cursors = []), results.reload()), 150);
  });
  return h("section.card", field(hint, input), results);
}

export const customerLink = (id) => id && link(path`/customers/${id}`, id);

export function customersPage() {
  const columns = {
    Customer: (customer) => customerLink(customer.id),
    Name: (customer) => customer.name,
    Address: (customer) => customer.address,
    Class: (customer) => [customer.class && words(customer.class), " ", customer.opted_out && badge("opted_out")],
  };
  const hint = "Search by id, name, address, phone, email or meter";
  return [heading("Customers"), searchable("/v1/customers", hint, columns, "There are no customers yet. ")];
}

export function metersPage() {
  const columns = {
    Meter: (meter) => link(path`/meters/${meter.id}`, meter.id),
    Customer: (meter) => customerLink(meter.customer_id),
    "Time zone": (meter) => meter.timezone ?? badge("weak", "Not set"),
    Site: (meter) => meter.site_id,
  };
  return [heading("Meters"), searchable("/v1/meters", "Search by id", columns, "There are no meters yet. ")];
}

function timezoneForm(route, onSaved) {
  const messages = h("div.stack");
  const save = (data) => call("PUT", route, { body: { timezone: data.get("timezone") } }).then(onSaved);
  const asked =
    session.may("records:write") && form(field("Time zone", timezoneInput({ required: true })), "Save", messages, save);
  return card(
    "This meter needs a time zone",
    h("p.muted", "Days and forecasts follow the meter's own clock."),
    asked,
    messages,
  );
}

export function meterPage(id) {
  const subject = path`meters/${id}`;
  const content = loaded(async (reload) => {
    const meter = await get(`/v1/${subject}`);
    const details = facts({
      Customer: customerLink(meter.customer_id) ?? "None",
      Since: meter.customer_since && moment(meter.customer_since),
      "Time zone": meter.timezone,
      Site: meter.site_id,
      Country: meter.country,
    });
    const energy = meter.timezone
      ? [forecastCard(subject), consumptionCard(subject)]
      : timezoneForm(`/v1/${subject}`, reload);
    return [h("section.card", details), energy];
  });
  return [heading(`Meter ${id}`), content];
}
