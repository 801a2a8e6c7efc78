// Conditions on customers, as audiences and offers' eligibility have them: in words, and as a form.

import { h } from "../../dom.js";
import { words } from "../../format.js";
import { field, select } from "../../parts/widgets.js";

const KINDS = {
  trait: "Likely trait",
  equipment: "Equipment",
  answer: "Survey answer",
  attribute: "Customer's attribute",
  group: "Meter's attribute",
};
const TESTS = {
  "": "Is so",
  one_of: "Is one of",
  none_of: "Is none of",
  at_least: "Is at least",
  at_most: "Is at most",
};
const EQUIPMENT = {
  ev: "An electric vehicle",
  solar: "Solar panels",
  electric_heating: "Electric heating",
  air_conditioning: "Air conditioning",
};

const kindOf = (condition) => Object.keys(KINDS).find((kind) => condition[kind]);

export function describeCondition(condition) {
  const name = condition[kindOf(condition)];
  const tests = Object.keys(TESTS).filter((test) => condition[test] != null);
  const said = tests.map((test) => `${TESTS[test].toLowerCase()} ${[condition[test]].flat().join(", ")}`).join(" and ");
  return `${condition.not ? "Not: " : ""}${EQUIPMENT[condition.equipment] ?? words(name)} ${said}`.trim();
}

/** Digits with a leading zero are a code, and stay text. */
function typed(text) {
  const answer = { yes: true, no: false }[text.toLowerCase()];
  return answer ?? (/^-?(0|[1-9]\d*)(\.\d+)?$/.test(text) ? Number(text) : text);
}

/** The options of `ask` for a new condition. `traits` are the names to suggest. */
export function newCondition(traits, onAdd) {
  const suggestions = h("datalist", { id: "condition-names" });
  const suggest = (kind) => {
    const names = { trait: traits, answer: traits, equipment: Object.keys(EQUIPMENT) }[kind] ?? [];
    suggestions.replaceChildren(...names.map((value) => h("option", { value }, EQUIPMENT[value] ?? words(value))));
  };
  suggest("trait");
  return {
    title: "Add a condition",
    fields: [
      field("About", select({ name: "kind", onchange: ({ target }) => suggest(target.value) }, KINDS)),
      field("Which", h("input", { name: "name", required: true, list: suggestions.id, autocomplete: "off" })),
      suggestions,
      field("Test", select({ name: "test" }, TESTS)),
      field("Value", h("input", { name: "value" }), "Put commas between several. A likelihood runs from 0 to 1."),
      h(
        "label.check",
        h("input", { type: "checkbox", name: "not" }),
        "Choose the customers for whom this does not hold",
      ),
    ],
    confirm: "Add the condition",
    act(data) {
      const test = data.get("test");
      const values = data
        .get("value")
        .split(",")
        .map((text) => text.trim())
        .filter(Boolean)
        .map(typed);
      if (Boolean(test) !== values.length > 0)
        throw new Error(test ? "This test needs a value." : "Choose a test for this value.");
      const tested = test && { [test]: test.endsWith("_of") ? values : values[0] };
      return onAdd({ [data.get("kind")]: data.get("name").trim(), ...tested, ...(data.has("not") && { not: true }) });
    },
  };
}
