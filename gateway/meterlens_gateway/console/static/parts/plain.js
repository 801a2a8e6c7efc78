// The services write their notes and refusals for programmers too. This is what staff read of them.

import { Problem } from "../api.js";
import { SERVICES, words } from "../format.js";

const NAMES = {
  from: "the first day",
  to: "the last day",
  site_id: "weather site",
  timezone: "time zone",
  customer_id: "customer",
  customer_since: "date",
  subdivision: "region",
  irradiance_w_m2: "a figure for sunshine",
  solar_since: "date of installation",
  closed: "“Closed to new customers”",
  has_ev: "“Has EV”",
  has_solar: "“Has solar”",
  ev: "electric vehicle",
  ev_charging: "EV charging",
};
const FOR_PROGRAMMERS = /\/v1\/|\w=\w/;
const SERVICE_ID = /\b(nilm|load-forecast|ebike-monitor)\b/g;
const ADVICE_TO_RUN = /Start [^.]*POST \/v1\/runs\/([\w-]+)[^.]*/;

/** A setting's name is in capitals, and an administrator needs it as it is. */
const staffName = (name) => NAMES[name] ?? (name === name.toUpperCase() ? name : words(name).toLowerCase());

/** Puts words for the names of fields, and leaves out what can only be done through the API. */
export function plain(text) {
  const sentences = (text ?? "")
    .replace(
      ADVICE_TO_RUN,
      (_, service) => `A data steward can start a fleet run of ${SERVICES[service].toLowerCase()}`,
    )
    .replace(/\b(?:body|query|path)\.(\w+)\S*:/g, "`$1`:")
    .replace(/ \([^()]*\w=\w[^()]*\)/g, "")
    .split(/(?<=\.) /)
    .filter((sentence) => !FOR_PROGRAMMERS.test(sentence))
    .map((sentence) => sentence.replace(SERVICE_ID, (id) => SERVICES[id]))
    .map((sentence) => sentence.replace(/`([^`]*)`/g, (_, name) => staffName(name)));
  return sentences.map((sentence) => sentence.charAt(0).toUpperCase() + sentence.slice(1)).join(" ");
}

/** Says why something failed. What the console itself refuses is in plain words already. */
export function causeOf(error) {
  if (!(error instanceof Problem)) return error.message;
  if (error.code === "no_model") return "No model has been trained for this yet.";
  return plain(error.message) || "This cannot be done for what was chosen.";
}
