// A customer's e-bike alerts, and whether their meters can raise any.

import { get, path } from "../../api.js";
import { bounds } from "../../clock.js";
import { moment, number } from "../../format.js";
import { list } from "../../parts/list.js";
import { plain } from "../../parts/plain.js";
import { card, link, loaded, notice } from "../../parts/widgets.js";
import { ALERTS, handlingOf, stateBadge } from "../safety/alert.js";

async function blindSpots({ subject }) {
  const found = await get(`/v1/ebike-monitor/${subject}/summary`).catch((error) => {
    if (error.code !== "not_enough_data") throw error;
  });
  if (!found) return notice("warning", "None of their meters is watched for e-bike charging.");
  const silent = found.meters.filter((meter) => meter.silent);
  return [
    silent.map(({ meter_id: id }) => notice("warning", `Meter ${id} is silent, so charging there would go unseen.`)),
    found.skipped_meters.map((one) =>
      notice("warning", `Meter ${one.meter_id} raises no alerts. ${plain(one.reason)}`),
    ),
  ];
}

export function alertsPart(account) {
  const { customer, zone } = account;
  const alerts = list({
    name: "alerts",
    filters: { first: { label: "From", type: "date" }, last: { label: "To", type: "date" } },
    load: ({ first, last, ...query }) =>
      get(ALERTS, { ...query, ...bounds({ first, last }, zone), customer_id: customer.id, evidence: false }),
    columns: {
      "Plugged in": (alert) =>
        link(path`/alerts?view=all&customer=${customer.id}&alert=${alert.id}`, moment(alert.onset, zone)),
      Power: (alert) => `${number(alert.power_step_w)} W`,
      State: stateBadge,
      Handling: handlingOf,
    },
    nothing: "No alerts.",
    rows: 10,
  });
  return card(
    "E-bike alerts",
    loaded(() => blindSpots(account)),
    alerts,
  );
}
