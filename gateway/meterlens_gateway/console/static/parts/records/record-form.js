// The form that creates or edits a customer or a meter.

import { get } from "../../api.js";
import { h } from "../../dom.js";
import { words } from "../../format.js";
import { facts, field } from "../widgets.js";

const shown = (value) => (typeof value === "boolean" ? (value ? "Yes" : "No") : String(value ?? ""));

export const textField = (label, name, record, attributes, hint) =>
  field(label, h("input", { name, value: shown(record[name]), autocomplete: "off", ...attributes }), hint);

export const exists = (route) =>
  get(route).then(
    () => true,
    (error) => (error.status === 404 ? false : Promise.reject(error)),
  );

/** Only the fields that were changed, so that a colleague's change to another one stays. An emptied one is cleared. */
export function changedFields(data, record, names) {
  const typed = names.map((name) => [name, data.get(name).trim()]);
  return Object.fromEntries(
    typed.filter(([name, text]) => text !== shown(record[name])).map(([name, text]) => [name, text || null]),
  );
}

export const attributeFields = (attributes = {}) =>
  h(
    "details",
    h("summary", "Other details"),
    h(
      "div.stack",
      Object.entries(attributes).map(([name, value]) =>
        textField(words(name), `attribute.${name}`, {}, { value: shown(value) }),
      ),
      h("div.row.fields", textField("New detail", "added_name", {}), textField("Its value", "added_value", {})),
      h("small", "Models may learn from these, so keep names and contact data out. Empty one to remove it."),
    ),
  );

function typedValue(text, before) {
  if (!text || typeof before === "string") return text || null;
  if (/^(yes|no)$/i.test(text)) return text.toLowerCase() === "yes";
  return String(Number(text)) === text ? Number(text) : text;
}

export function changedAttributes(data, attributes = {}) {
  const typed = Object.keys(attributes).map((name) => [name, data.get(`attribute.${name}`).trim()]);
  const added = ["added_name", "added_value"].map((name) => data.get(name).trim());
  if (Boolean(added[0]) !== Boolean(added[1])) throw new Error("A new detail needs both a name and a value.");
  if (added[0]) typed.push([added[0].toLowerCase().replace(/\s+/g, "_"), added[1]]);
  const changed = typed.filter(([name, text]) => text !== shown(attributes[name]));
  return Object.fromEntries(changed.map(([name, text]) => [name, typedValue(text, attributes[name])]));
}

export const attributeFacts = (attributes) =>
  Object.keys(attributes).length > 0 &&
  facts(Object.fromEntries(Object.entries(attributes).map(([name, value]) => [words(name), shown(value)])));

/** The field and the check of an action that deletes for good. */
export const proofField = (id) => textField(`Type ${id} to confirm`, "proof", {}, { required: true });

export function checkProof(data, id) {
  if (data.get("proof").trim() !== id) throw new Error(`That is not ${id}, so nothing was deleted.`);
}
