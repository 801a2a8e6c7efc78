// The services write their notes and refusals for programmers too. This is what staff read of them.

import { Problem } from "../api.js";
import { words } from "../format.js";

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
  ev_charging: "EV charging",
};
const FOR_PROGRAMMERS = /\/v1\/|\w=\w/;

/** A setting's name is in capitals, and an administrator needs it as it is. */
const staffName = (name) => NAMES[name] ?? (name === name.toUpperCase() ? name : words(name).toLowerCase());

/** Puts words for the names of fields, and leaves out what can only be done through the API. */
export function plain(text) {
  const sentences = (text ?? "")
    .replace(/\b(?:body|query|path)\.(\w+)\S*:/g, "`$1`:")
    .replace(/ \([^()]*\w=\w[^()]*\)/g, "")
    .split(/(?<=\.) /)
    .filter((sentence) => !FOR_PROGRAMMERS.test(sentence))
    .map((sentence) => sentence.replace(/`([^`]*)`/g, (_, name) => staffName(name)));
  return sentences.map((sentence) => sentence.charAt(0).toUpperCase() + sentence.slice(1)).join(" ");
}

/** Says why something failed. What the console itself refuses is in plain words already. */
export function causeOf(error) {
  if (!(error instanceof Problem)) return error.message;
  if (error.code === "no_model") return "No model has been trained for this yet.";
  return plain(error.message) || "This cannot be done for what was chosen.";
}
