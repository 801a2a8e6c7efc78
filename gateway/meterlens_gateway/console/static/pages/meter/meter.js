// One meter: its record, its readings and forecast, whose it was, and the ways to put its data right.

import { get, path, session } from "../../api.js";
import { h } from "../../dom.js";
import { consumptionCard } from "../../parts/records/consumption.js";
import { forecastCard } from "../../parts/records/forecast.js";
import { attributeFacts } from "../../parts/records/record-form.js";
import { recordPage } from "../../parts/records/record-page.js";
import { card, facts, heading, link, notice } from "../../parts/widgets.js";
import { customerLink } from "../records.js";
import { correctionsCard } from "./corrections.js";
import { editMeterButton } from "./form.js";
import { tenuresCard } from "./tenures.js";

function page(meter, reload) {
  const subject = path`meters/${meter.id}`;
  const mayChange = session.may("records:write");
  const details = facts({
    Customer: customerLink(meter.customer_id) ?? "None",
    "Time zone": meter.timezone,
    "Weather site": meter.site_id,
    Country: meter.country && [meter.country, meter.subdivision].filter(Boolean).join("-"),
    Position: meter.latitude != null && `${meter.latitude}, ${meter.longitude}`,
  });
  const alerts = session.may("alerts:read") && link(path`/alerts?view=all&meter=${meter.id}`, "Its e-bike alerts");
  return [
    heading(`Meter ${meter.id}`, null, alerts),
    card(["Details", mayChange && editMeterButton(meter, reload)], details, attributeFacts(meter.attributes)),
    meter.timezone
      ? [consumptionCard(subject, meter.timezone), session.may("forecasts:read") && forecastCard(subject)]
      : notice(
          "warning",
          "This meter has no time zone, so its days cannot be shown. A data steward can set one with Edit.",
        ),
    h("div.columns", tenuresCard(meter, reload), mayChange && correctionsCard(meter, reload)),
  ];
}

export const meterPage = (id) => recordPage("meter", id, () => get(path`/v1/meters/${id}`), page);
