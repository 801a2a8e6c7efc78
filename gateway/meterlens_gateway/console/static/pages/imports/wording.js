// The names of an import's kinds, options and states, as staff read them.

import { words } from "../../format.js";
import { badge } from "../../parts/widgets.js";

export const KINDS = {
  readings: "Meter readings",
  customers: "Customers",
  meters: "Meters",
  weather: "Weather",
  power: "High-rate power",
  labels: "Survey answers",
  offers: "Offers",
  ratings: "Ratings",
  opt_outs: "Opt-outs",
};

const OPTIONS = {
  timezone: "Time zone",
  read_as: "Was read as",
  meter_id: "Meter",
  site_id: "Weather site",
  stamp: "Times mark the interval's",
  values: "Values are",
  day_first: "The day comes before the month",
  decimal: "Decimal mark",
  signed: "Negative values are export",
  channel_column: "The column that gives each row's direction",
  import_values: "Rows that are import",
  export_values: "Rows that are export",
  duplicates: "Of rows that repeat a time, take",
  field_columns: "What each column holds",
  opt_out_column: "The column in which a yes opts out of profiling",
  opt_in_column: "The column in which a no opts out of profiling",
  actual_flags: "Flags that mean a measured value",
  attribute_columns: "Columns to keep although they look personal",
  apply_multiplier: "Apply the file's multiplier",
  replace_finer: "Replace stored readings of a finer step",
  create_missing: "Create unknown customers and meters",
  part: "Sheet or file to read",
};

const CHOICES = {
  true: "Yes",
  false: "No",
  each: "A column for each meter",
  register: "A running total",
  interval: "Per interval",
  last: "The last",
  sum: "The sum",
};

const ROLES = {
  import: "Energy used",
  export: "Energy exported",
  channel: "Direction",
  ignored: "Left out",
  attribute: "Other detail",
  answer: "Survey answer",
  timezone: "Time zone",
  timestamp: "Time",
  customer_since: "Customer's first day",
  corrects_customer: "Corrects the customer",
  site_id: "Weather site",
  subdivision: "Region",
};

export const roleName = (role) => ROLES[role] ?? words(role);
export const kindName = (kind) => KINDS[kind] ?? "Correction of a time zone";
export const optionName = (option) => OPTIONS[option] ?? words(option);
export const choiceName = (choice) => (Object.hasOwn(CHOICES, choice) ? CHOICES[choice] : String(choice));

export function optionLines({ kind: _, field_columns: fields = [], ...options }) {
  const given = Object.entries(options).filter(([, value]) => value?.length !== 0);
  return [
    ...fields.map((choice) => choice.replace(/^(\w+)=/, (_, name) => `${roleName(name)}: `)),
    ...given.map(([name, value]) => `${optionName(name)}: ${[value].flat().map(choiceName).join(", ")}`),
  ];
}

/** Rewords a message that was written for programs: options get their labels, and advice about routes goes. */
export const forStaff = (message) =>
  message
    .split(/(?<=\.) /)
    .filter((sentence) => !sentence.includes("/v1/"))
    .join(" ")
    .replace(
      /`([a-z_]+)(?:=(\w+))?`/g,
      (_, name, value) => `“${optionName(name)}${value ? `: ${choiceName(value)}` : ""}”`,
    )
    .replace(/(?<=^\w+ need )[^.]+/, (fields) => fields.replace(/'(\w+)'/g, (_, name) => `“${roleName(name)}”`))
    .replaceAll("`", "");

/** A question is no failure: the file only needs an answer. */
export const jobBadge = ({ status, error }) =>
  error?.code === "option_needed" ? badge("pending", "Asked a question") : badge(status);
