// What a safety team looks after beside the queue: unwatched meters, exemptions, the report, and homes to visit.

import { get, path, session } from "../../api.js";
import { bounds } from "../../clock.js";
import { h } from "../../dom.js";
import { ago, duration, moment, number, percent } from "../../format.js";
import { list, shortList } from "../../parts/list.js";
import { periodPicker } from "../../parts/period.js";
import { plain } from "../../parts/plain.js";
import { badge, card, heading, link, loaded, notice } from "../../parts/widgets.js";
import { visit } from "../../visit.js";
import { endExemptionButton, exemptButton } from "./exemption.js";

const MONITOR = "/v1/ebike-monitor";
const FAULTS = { clock: "Its clock is wrong. It is still watched.", unusable: "Its waveforms cannot be used." };

const meterLink = (id) => link(path`/meters/${id}`, id);
const alertsLink = (text, query) => link(`/alerts?${new URLSearchParams(query)}`, text);

export function unwatchedPage() {
  const meters = list({
    route: `${MONITOR}/silent-meters`,
    filters: {
      minutes: {
        label: "Silent for",
        options: { 10: "10 minutes", 60: "An hour", 1440: "A day", 10080: "A week" },
        initial: "10",
      },
      never_heard: { label: "Meters that never sent waveforms", options: { "": "Leave out", true: "Include" } },
    },
    columns: {
      Meter: (meter) => [meterLink(meter.meter_id), " ", meter.exempt && badge("exempt")],
      "Last heard": (meter) => (meter.heard_at ? [ago(meter.heard_at), h("small", moment(meter.heard_at))] : "Never"),
      Fault: (meter) => plain(meter.fault) || "Nothing arrives",
    },
    nothing: "Every meter that has sent waveforms is being heard.",
  });
  const faults = list({
    name: "faults",
    route: `${MONITOR}/meter-faults`,
    columns: {
      Meter: (fault) => meterLink(fault.meter_id),
      Fault: (fault) => [FAULTS[fault.kind], h("small", plain(fault.detail))],
      "Last seen": (fault) => [ago(fault.seen_at), h("small", moment(fault.seen_at))],
    },
    nothing: "No meter has a wrong clock, or sends waveforms that cannot be used.",
  });
  return [
    heading("Unwatched meters", "No alert can come from a meter that is silent."),
    card("Silent meters", meters),
    card("Meters with a fault", faults),
  ];
}

function silencedAt() {
  return list({
    filters: { meter: { label: "Meter", type: "search" } },
    all: async ({ meter }) => (meter ? (await get(MONITOR + path`/meters/${meter}/silenced`)).loads : []),
    columns: {
      Appliance: (load) => [`${number(load.power_step_w)} W`, h("small", load.note)],
      "Judged a false alarm": (load) => moment(load.verdict_at),
      "To lift it": (load) => link(path`/alerts/${load.alert_id}`, "Take that verdict back"),
    },
    nothing: "Give a meter to see which of its appliances raise no alerts.",
  });
}

export function exemptionsPage() {
  const mayChange = session.may("alerts:write");
  const exemptions = list({
    name: "list",
    route: `${MONITOR}/exemptions`,
    columns: {
      Meter: (exemption) => meterLink(exemption.meter_id),
      Reason: (exemption) => [exemption.reason, h("small", `Since ${moment(exemption.created_at)}`)],
      Until: (exemption) => (exemption.until ? moment(exemption.until) : "The customer changes"),
      State: (exemption) => (exemption.active ? badge("active", "In force") : badge("lapsed")),
      ...(mayChange && { Actions: (exemption) => endExemptionButton(exemption.meter_id, exemptions.reload) }),
    },
    nothing: "No meter is exempt.",
  });
  return [
    heading(
      "Exemptions",
      "What raises no alerts.",
      mayChange && exemptButton(null, exemptions.reload, { primary: true }),
    ),
    card("Approved charging points", exemptions),
    card("Appliances silenced by a false alarm", silencedAt()),
  ];
}

function reportTables(buildings, period) {
  const within = (row, view) => ({
    view,
    ...(row.building ? { building: row.building } : { in_building: false }),
    ...period,
  });
  const counted = (name, view) => (row) => (row[name] ? alertsLink(number(row[name]), within(row, view)) : "0");
  const waited = (seconds) => (seconds == null ? "–" : duration(seconds));
  const byBuilding = {
    Building: (row) => row.building ?? "In no building",
    Confirmed: counted("confirmed", "confirmed"),
    "False alarms": counted("judged_false", "false"),
    "To deal with": counted("in_queue", "queue"),
    "Never acknowledged": counted("unacknowledged", "unacknowledged"),
    "Usual wait": (row) => waited(row.median_acknowledge_s),
    "Longest wait": (row) => waited(row.max_acknowledge_s),
  };
  const repeats = buildings.flatMap((row) => row.repeat_addresses.map((one) => ({ ...one, building: row.building })));
  const placeOf = (row) => (row.address ? { address: row.address } : { meter: row.meter_ids[0] });
  const byAddress = {
    Address: (row) => row.address ?? `Meter ${row.meter_ids[0]}`,
    Building: (row) => row.building,
    Alerts: (row) => alertsLink(number(row.alerts), { view: "confirmed", ...period, ...placeOf(row) }),
    Latest: (row) => moment(row.latest_onset),
  };
  const mostFirst = repeats.toSorted((one, other) => other.alerts - one.alerts);
  return [
    card("By building", shortList("buildings", buildings, byBuilding, "No alert was confirmed in this period.")),
    card(
      "Repeat addresses",
      shortList("repeats", mostFirst, byAddress, "No address has had two alerts in this period."),
    ),
  ];
}

export function reportPage() {
  const here = visit;
  const picker = periodPicker(
    "report",
    () => (here.set({ "buildings.after": "", "repeats.after": "" }), report.reload()),
    "All time",
  );
  const report = loaded(async () => {
    const { first, last } = picker.chosen();
    const { buildings } = await get(`${MONITOR}/report`, bounds({ first, last }));
    return reportTables(buildings, { from: first, to: last });
  });
  return [heading("Safety report", "Confirmed alerts, and how long they waited for someone."), picker, report];
}

export function shortlistPage() {
  const homes = list({
    route: "/v1/nilm/equipment/ebike/shortlist",
    filters: {
      min_probability: {
        label: "At least",
        options: { 0.2: "20% likely", 0.5: "50% likely", 0.8: "80% likely" },
        initial: "0.5",
      },
    },
    columns: {
      Customer: (home) => link(path`/customers/${home.customer_id}`, home.customer_id),
      Likelihood: (home) => percent(home.probability),
      Charger: (home) => (home.size_kw == null ? "–" : `${number(1000 * home.size_kw)} W`),
      "Readings until": (home) => moment(home.data_until),
    },
    nothing: "No home is as likely as that.",
  });
  return [
    heading("Homes to visit", "Homes whose ordinary readings look like regular e-bike charging."),
    notice("warning", "This is a screening, trained on simulated charges. It is no alert, and no proof of an e-bike."),
    h("section.card", homes),
  ];
}
