// The live desk: a queue of alerts, and the one that is chosen.

import { followStream, get } from "../../api.js";
import { bounds } from "../../clock.js";
import { fill, h } from "../../dom.js";
import { moment, number } from "../../format.js";
import { list } from "../../parts/list.js";
import { badge, empty, heading, link, loaded, notice } from "../../parts/widgets.js";
import { visit } from "../../visit.js";
import { ALERTS, alertCard, handlingOf, placeOf, stateBadge } from "./alert.js";

const REFRESH_MS = 15e3; // an alert's power curve grows without any event
const MAX_COUNTED = 99;
const VIEWS = {
  queue: { label: "To deal with", query: { in_queue: true } },
  charging: { label: "Charging now", query: { state: ["confirmed", "stale"] } },
  suspected: { label: "Being checked", query: { state: "suspected" } },
  new: { label: "New, and in nobody's hands", query: { acknowledged: false, in_queue: true } },
  unacknowledged: { label: "Never acknowledged", query: { acknowledged: false, confirmed: true } },
  confirmed: { label: "All that were confirmed", query: { confirmed: true } },
  false: { label: "False alarms", query: { confirmed: true, verdict: false } },
  all: { label: "All", query: {} },
};

const counted = ({ items, next_cursor }) => (next_cursor ? `Over ${MAX_COUNTED}` : number(items.length));

/** Counts the alerts that nobody has in hand in the tab's title, and tells the desktop when the tab is out of sight. */
function attentionCue(here) {
  let known;
  return async () => {
    const page = await get(ALERTS, { ...VIEWS.new.query, evidence: false, limit: MAX_COUNTED });
    here.title(page.items.length ? `(${counted(page)}) New alerts` : "Alerts");
    const isNew = known && page.items.some((alert) => !known.has(alert.id));
    // No address, since a desktop shows this on its lock screen too.
    if (isNew && document.hidden && window.Notification?.permission === "granted")
      new Notification("A new e-bike alert");
    known = new Set(page.items.map((alert) => alert.id));
  };
}

function notifyButton() {
  const onclick = () => Notification.requestPermission().then(() => button.remove());
  const button = h("button", { type: "button", onclick }, "Notify me on the desktop");
  return window.Notification?.permission === "default" && button;
}

export function alertsPage(id, signal) {
  const here = visit;
  const chosenId = () => here.get("alert") || id;
  const status = h("span", { role: "status" });
  const place = h("div.stack");
  let detail;

  // The card of the alert before goes at once, so that its buttons cannot be pressed for this one.
  function showChosen() {
    const shown = chosenId();
    detail = shown && loaded(() => alertCard(shown, refresh));
    fill(place, detail || h("section.card", empty("Choose an alert to see its evidence.")));
    for (const entry of queue.querySelectorAll("[data-id]")) entry.ariaCurrent = String(entry.dataset.id === shown);
  }

  function entry(alert) {
    const onclick = () => (here.set({ alert: alert.id }), showChosen());
    return h(
      "button",
      { type: "button", onclick, "data-id": alert.id, "aria-current": String(alert.id === chosenId()) },
      h("div.row.apart", h("strong", placeOf(alert)), stateBadge(alert)),
      h("small", `${moment(alert.onset)} · ${number(alert.power_step_w)} W · ${handlingOf(alert)}`),
    );
  }

  function render(alerts) {
    if (!chosenId() && !signal.aborted) {
      here.set({ alert: alerts[0].id });
      showChosen();
    }
    return h(
      "ul.list.queue.scroll",
      alerts.map((alert) => h("li", entry(alert))),
    );
  }

  const options = Object.fromEntries(Object.entries(VIEWS).map(([name, { label }]) => [name, label]));
  const owner = {
    customer_id: here.get("customer"),
    meter_id: here.get("meter"),
    in_building: here.get("in_building"),
  };
  const queue = list({
    filters: {
      view: { label: "Show", options, initial: id ? "all" : "queue" },
      address: { label: "Address", type: "search" },
      building: { label: "Building", type: "search" },
      from: { label: "From", type: "date" },
      to: { label: "To", type: "date" },
    },
    load: ({ view, from, to, ...query }) =>
      get(ALERTS, { ...query, ...VIEWS[view]?.query, ...bounds({ first: from, last: to }), ...owner, evidence: false }),
    render,
    nothing: "Nothing to deal with. New alerts appear here as they happen.",
    rows: 50,
  });

  const unwatched = loaded(async () => {
    const page = await get("/v1/ebike-monitor/silent-meters", { limit: MAX_COUNTED });
    const meters = `${counted(page)} ${page.items.length === 1 ? "meter is" : "meters are"} unwatched`;
    return page.items.length > 0 && notice("warning", link("/unwatched", meters), ", so no alert can come from there.");
  });

  const cue = attentionCue(here);
  function refresh() {
    for (const part of [queue, unwatched, detail]) part?.reload?.();
    cue().catch(() => here.title("Alerts: not connected"));
  }

  let gathering;
  const soon = () => (gathering ??= setTimeout(() => ((gathering = null), signal.aborted || refresh()), 250));
  const onConnected = (is) => fill(status, is ? badge("live") : badge("reconnecting"));
  followStream("/v1/ebike-monitor/stream", { events: "all" }, signal, soon, onConnected);
  const timer = setInterval(soon, REFRESH_MS);
  signal.addEventListener("abort", () => clearInterval(timer));

  showChosen();
  const whose = [
    owner.customer_id && `customer ${owner.customer_id}`,
    owner.meter_id && `meter ${owner.meter_id}`,
    owner.in_building && "meters in no building",
  ].find(Boolean);
  return [
    heading("E-bike alerts", whose && [`Only those of ${whose}. `, link("/alerts", "Show everyone's")], [
      notifyButton(),
      status,
    ]),
    h("section.card", { "aria-label": "Search" }, queue.controls),
    h("div.desk", h("section.card", { "aria-label": "Queue" }, queue), place),
    unwatched,
  ];
}
