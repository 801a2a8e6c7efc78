// One alert: what is known of it, and what an operator can do about it.

import { call, get, path, session } from "../../api.js";
import { h } from "../../dom.js";
import { duration, kwh, moment, number } from "../../format.js";
import { acting, asking } from "../../parts/dialogs.js";
import { badge, card, facts, field, link, notice } from "../../parts/widgets.js";
import { evidenceOf } from "./alert-evidence.js";
import { exemptButton } from "./exemption.js";

export const ALERTS = "/v1/ebike-monitor/alerts";

const STATES = {
  suspected: "Being checked",
  confirmed: "Charging",
  stale: "Meter silent",
  ended: "Ended",
  cleared: "Cleared",
};
export const EVENTS = {
  "alert.suspected": "A possible charger was seen",
  "alert.confirmed": "Confirmed as charging",
  "alert.cleared": "Cleared",
  "alert.ended": "Charging ended",
  "alert.stale": "The meter fell silent",
  "alert.resumed": "The meter was heard again",
  "alert.acknowledged": "Acknowledged",
  "alert.judged": "Judged",
  "alert.verdict_withdrawn": "Verdict taken back",
  "alert.noted": "Note",
  "alert.handled": "Closed",
  "alert.escalated": "Passed to the next contact",
};

export const placeOf = (alert) => alert.address ?? `Meter ${alert.meter_id}`;
export const stateBadge = (alert) => badge(alert.state, STATES[alert.state]);
const verdictOf = (alert) => (alert.verdict ? "Judged an e-bike" : "Judged a false alarm");
export const handlingOf = (alert) =>
  alert.verdict != null ? verdictOf(alert) : alert.acknowledged_at ? "Acknowledged" : "New";

const eventOf = (entry) => (entry.type === "alert.judged" ? verdictOf(entry) : EVENTS[entry.type]);
const actorOf = (entry) => entry.key_name ?? (entry.key_id ? "The admin key" : "Meterlens");
const noteField = (required) => field("Note", h("textarea", { name: "note", rows: 3, maxlength: 2000, required }));

/** Sends a change that rests on the version that was shown. If a colleague came first, it says what they did. */
function versioned(alert, send) {
  let { version } = alert;
  return async (data) => {
    try {
      return await send(version, data);
    } catch (error) {
      if (error.status !== 409 || error.version == null) throw error;
      const { items } = await get(ALERTS + path`/${alert.id}/history`);
      const since = items.filter((entry) => entry.version > version);
      version = items.at(-1).version;
      const news = since.map((entry) => `${actorOf(entry)}: ${eventOf(entry)}${entry.note ? ` (${entry.note})` : ""}.`);
      throw new Error(
        `Nothing was saved, since this alert has changed. ${news.join(" ")} Confirm only if you still mean it.`,
      );
    }
  };
}

/** Each button keeps its place whatever the alert's state, so that a second click cannot land on another. */
function controls(alert, onChange) {
  const where = placeOf(alert);
  const send = (method, suffix, options) =>
    call(method, ALERTS + path`/${alert.id}` + suffix, options).finally(onChange);
  const judging = (verdict) =>
    versioned(alert, async (version, data) => {
      await send("PUT", "/verdict", { body: { verdict, note: data.get("note") || null, version } });
      return `${where}: ${verdictOf({ verdict }).toLowerCase()}.`;
    });
  const dialogs = {
    "It is an e-bike": {
      disabled: alert.verdict === true,
      describe: () => ({
        title: `An e-bike at ${where}?`,
        text: "The alert leaves the queue, and stays open until charging stops.",
        fields: noteField(),
        confirm: "Record an e-bike",
        act: judging(true),
      }),
    },
    "False alarm": {
      disabled: alert.verdict === false,
      describe: () => ({
        title: `A false alarm at ${where}?`,
        text: "The alert is cleared, and this appliance raises no more alerts at this meter. You can take that back.",
        fields: noteField(),
        confirm: "Record a false alarm",
        danger: true,
        act: judging(false),
      }),
    },
    "Add a note": {
      describe: () => ({
        title: `A note on ${where}`,
        fields: noteField(true),
        confirm: "Save the note",
        act: (data) => send("POST", "/notes", { body: { note: data.get("note") } }).then(() => "The note was saved."),
      }),
    },
    "Take the verdict back": {
      disabled: alert.verdict == null,
      describe: () => ({
        title: `Take back the verdict on ${where}?`,
        text: "If the load still draws, the alert opens again and its contacts are told.",
        confirm: "Take it back",
        act: versioned(alert, (version) =>
          send("DELETE", "/verdict", { query: { version } }).then(() => "The verdict was taken back."),
        ),
      }),
    },
    Close: {
      disabled: !(alert.state === "stale" || (alert.in_queue && alert.state !== "confirmed")),
      describe: () => ({
        title: `Close the alert at ${where}?`,
        text: "It leaves the queue without a verdict.",
        confirm: "Close the alert",
        danger: true,
        act: () => send("POST", "/close").then(() => `${where}: closed.`),
      }),
    },
  };
  const acknowledge = () => send("POST", "/acknowledge").then(() => `${where}: acknowledged.`);
  return h(
    "div.row",
    acting("Acknowledge", acknowledge, { primary: true, disabled: Boolean(alert.acknowledged_at) }),
    Object.entries(dialogs).map(([label, { describe, disabled }]) => asking(label, describe, { disabled })),
    exemptButton(alert.meter_id, onChange),
  );
}

export async function alertCard(id, onChange) {
  const route = ALERTS + path`/${id}`;
  const [alert, history] = await Promise.all([get(route), get(`${route}/history`)]);
  const happened = (entry) =>
    h(
      "li",
      h("span", eventOf(entry), entry.note && [": ", h("q", entry.note)]),
      h("small", `${actorOf(entry)}, ${moment(entry.time)}`),
    );
  return card(
    [placeOf(alert), h("div.row", alert.shadow && badge("shadow", "Shadow mode"), stateBadge(alert))],
    session.may("alerts:write") && controls(alert, onChange),
    alert.state === "stale" && notice("warning", "The meter has fallen silent. The charger may still be on."),
    alert.reason && h("p", alert.reason),
    facts({
      "Plugged in": moment(alert.onset),
      Power: `${number(alert.power_step_w)} W`,
      "Drawn since": `${kwh(alert.energy_kwh)} in ${duration(alert.duration_s)}`,
      Building: alert.building,
      Meter: [link(path`/meters/${alert.meter_id}`, alert.meter_id), alert.phase && ` ${alert.phase}`],
      Customer: alert.customer_id && link(path`/customers/${alert.customer_id}`, alert.customer_id),
      "At this meter": [
        link(path`/alerts?view=all&meter=${alert.meter_id}`, "All alerts"),
        h("small", link(path`/exemptions?meter=${alert.meter_id}`, "What is silenced")),
      ],
    }),
    h("h3", "History"),
    h("ol.list", { "aria-label": "History" }, history.items.toReversed().map(happened)),
    evidenceOf(alert),
  );
}
