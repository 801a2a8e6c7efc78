// One customer: what their energy costs and why, and below that whatever else the user's role may see.

import { everyItem, get, path, session } from "../../api.js";
import { consumptionCard } from "../../parts/records/consumption.js";
import { forecastCard } from "../../parts/records/forecast.js";
import { recordPage } from "../../parts/records/record-page.js";
import { tabs } from "../../parts/tabs.js";
import { badge, heading } from "../../parts/widgets.js";
import { alertsPart } from "./alerts.js";
import { billCard } from "./bill.js";
import { offersPart } from "./offers.js";
import { appliancesPart, traitsPart } from "./profile.js";
import { recordPart } from "./record.js";
import { tariffsPart } from "./tariffs.js";

/** The zone of a present meter, or for someone who has left, of one that they had. */
function zoneOf(tenures) {
  const zoned = tenures.filter((tenure) => tenure.timezone);
  return (zoned.find(({ until }) => !until) ?? zoned[0])?.timezone ?? "UTC";
}

async function fetchAccount(id) {
  const subject = path`customers/${id}`;
  const [customer, tenures] = await Promise.all([get(`/v1/${subject}`), everyItem(`/v1/${subject}/tenures`)]);
  return { customer, tenures, subject, zone: zoneOf(tenures) };
}

function accountPage(account, reload) {
  const { customer, subject, zone } = account;
  const part = (scope, label, show) => session.may(scope) && { label, show: () => show(account, reload) };
  const about = [customer.name && customer.id, customer.address, customer.phone, customer.email].filter(Boolean);
  const marks = [customer.class === "business" && badge("business"), customer.opted_out && badge("opted_out")];
  return [
    heading(customer.name ?? `Customer ${customer.id}`, about.join(" · ") || null, marks),
    session.may("appliances:read") && billCard(account),
    tabs({
      consumption: part("records:read", "Consumption", () => consumptionCard(subject, zone)),
      appliances: part("appliances:read", "Appliances", appliancesPart),
      forecast: part("forecasts:read", "Forecast", () => forecastCard(subject)),
      tariffs: part("records:read", "Tariffs", tariffsPart),
      offers: part("offers:read", "Offers", offersPart),
      traits: part("traits:read", "Traits", traitsPart),
      alerts: part("alerts:read", "Alerts", alertsPart),
      record: part("records:read", "Record", recordPart),
    }),
  ];
}

export const customerPage = (id) => recordPage("customer", id, () => fetchAccount(id), accountPage);
