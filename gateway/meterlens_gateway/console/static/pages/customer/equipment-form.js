// Putting a customer's equipment on record, which outranks what the readings suggest.

import { call } from "../../api.js";
import { h } from "../../dom.js";
import { EQUIPMENT } from "../../format.js";
import { asking } from "../../parts/dialogs.js";
import { dayInput } from "../../parts/period.js";
import { field, select } from "../../parts/widgets.js";

const ANSWERS = { "": "Nothing: go by the readings", true: "They have it", false: "They do not have it" };

export function recordEquipmentButton({ customer, subject }, reload) {
  function describe() {
    const size = h("input", { type: "number", min: 0.1, step: "any" });
    const since = dayInput("since");
    const answer = select({ name: "has" }, ANSWERS);
    function showStored() {
      answer.value = String(customer.attributes[`has_${which.value}`] !== false);
      size.value = customer.attributes[`${which.value}_kw`] ?? "";
      since.value = customer.attributes[`${which.value}_since`] ?? "";
    }
    const which = select({ onchange: showStored }, EQUIPMENT);
    showStored();
    return {
      title: "Put equipment on record",
      text: "What is on record outranks what the readings suggest.",
      fields: [
        field("Equipment", which),
        field("Record", answer),
        h("div.row.fields", field("Size in kW (optional)", size), field("Since (optional)", since)),
      ],
      confirm: "Save",
      async act(data) {
        const name = which.value;
        const has = data.get("has") ? data.get("has") === "true" : null;
        const attributes = {
          [`has_${name}`]: has,
          [`${name}_kw`]: (has && size.valueAsNumber) || null,
          [`${name}_since`]: (has && since.value) || null,
        };
        await call("PUT", `/v1/${subject}`, { body: { attributes } });
        reload();
        return `${EQUIPMENT[name]}: the record was saved.`;
      },
    };
  }
  return asking("Put on record", describe);
}
