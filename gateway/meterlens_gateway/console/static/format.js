// Numbers, times and names as people read them.

export const number = (value, digits = 0) =>
  value == null
    ? "–"
    : value.toLocaleString("en", {
        minimumFractionDigits: digits,
        maximumFractionDigits: digits,
        signDisplay: "negative",
      });
export const kwh = (value) => `${number(value, Math.abs(value) < 1 ? 2 : Math.abs(value) < 100 ? 1 : 0)} kWh`;
export const percent = (share) => `${number(100 * share)}%`;
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

export const money = (amount, currency) => amount.toLocaleString("en", { style: "currency", currency });

/** What was typed one on a line, or with another separator between, without blanks. */
export const entriesOf = (text, separator = "\n") =>
  text
    .split(separator)
    .map((entry) => entry.trim())
    .filter(Boolean);

const ABBREVIATION = /\b(auc|csv|f1|id|json|mae|ndcg5|nem12|rms|rmse|thd|wape|xlsx|ev)\b/gi;
const UNITS = { w: "W", a: "A", va: "VA", m2: "m²", s: "s", var: "var", deg: "°", kwh: "kWh", pct: "%" };

/** `mean_mae_w` becomes "Mean MAE (W)". */
export function words(name) {
  const spaced = name.replaceAll("_", " ").replace(/ (w|a|va|m2|s|var|deg|kwh|pct)$/, (_, unit) => ` (${UNITS[unit]})`);
  return (spaced.charAt(0).toUpperCase() + spaced.slice(1)).replace(ABBREVIATION, (found) => found.toUpperCase());
}

/** In the browser's zone, unless one is given. */
export const moment = (time, timeZone) =>
  time ? new Date(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short", timeZone }) : "–";

export function duration(seconds) {
  if (seconds < 90) return `${number(seconds)} s`;
  if (seconds < 5400) return `${number(seconds / 60)} min`;
  return seconds < 172800 ? `${number(seconds / 3600)} h` : count(Math.round(seconds / 86400), "day");
}

export function ago(time) {
  const seconds = (Date.now() - new Date(time)) / 1000;
  return seconds < -60 ? `${duration(-seconds)} ahead` : `${duration(Math.max(seconds, 0))} ago`;
}

export const SERVICES = {
  traits: "Traits",
  recommender: "Offers",
  "ebike-monitor": "E-bike alerts",
  nilm: "Appliances",
  "load-forecast": "Forecasts",
};

export const EQUIPMENT = {
  ev: "Electric vehicle",
  solar: "Solar panels",
  electric_heating: "Electric heating",
  air_conditioning: "Air conditioning",
};

export const ROLES = {
  agent: "Call-centre agent",
  safety: "Safety operator",
  planner: "Planner",
  campaigns: "Campaign manager",
  steward: "Data steward",
  admin: "Administrator",
};

/** A time that the API gave on a meter's own clock, shown on that clock. */
export const meterMoment = (time) => moment(time && `${time.slice(0, 19)}Z`, "UTC");
