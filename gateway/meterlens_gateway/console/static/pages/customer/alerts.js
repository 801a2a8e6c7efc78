// A customer's e-bike alerts, and whether their meters can raise any.

import { get, path } from "../../api.js";
import { h } from "../../dom.js";
import { count, moment, number } from "../../format.js";
import { loadedPlainly, plain } from "../../parts/plain.js";
import { card, empty, link, notice, table } from "../../parts/widgets.js";
import { handlingOf, stateBadge } from "../safety/alert.js";

async function latestAlerts({ customer, subject, zone }) {
  const found = await get(`/v1/ebike-monitor/${subject}/summary`).catch((error) => {
    if (error.code !== "not_enough_data") throw error;
  });
  if (!found) return empty("None of their meters is watched for e-bike charging.");
  const { alerts, meters, total_alerts: total, skipped_meters: skipped } = found;
  const all = path`/alerts?view=all&customer=${customer.id}`;
  const columns = {
    "Plugged in": (alert) => link(all + path`&alert=${alert.id}`, moment(alert.onset, zone)),
    Power: (alert) => `${number(alert.power_step_w)} W`,
    State: stateBadge,
    Handling: handlingOf,
  };
  const silent = meters.filter((meter) => meter.silent);
  return [
    silent.map(({ meter_id: id }) => notice("warning", `Meter ${id} is silent, so charging there would go unseen.`)),
    skipped.map(({ meter_id: id, reason }) => notice("warning", `Meter ${id} raises no alerts. ${plain(reason)}`)),
    alerts.length ? table(alerts, columns) : empty("No alerts."),
    total > 0 &&
      h("p", total > alerts.length && `These are ${alerts.length} of `, link(all, `${count(total, "alert")} in all`)),
  ];
}

export const alertsPart = (account) =>
  card(
    "E-bike alerts",
    loadedPlainly(() => latestAlerts(account)),
  );
