// Conditions on customers, as audiences and offers' eligibility have them: in words, and as a form.

import { get, session } from "../../api.js";
import { fill, h } from "../../dom.js";
import { entriesOf, EQUIPMENT, words } from "../../format.js";
import { acting, asking } from "../../parts/dialogs.js";
import { checkbox, field, select } from "../../parts/widgets.js";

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

const kindOf = (condition) => Object.keys(KINDS).find((kind) => condition[kind]);

export function describeCondition(condition) {
  const name = condition[kindOf(condition)];
  const tests = Object.keys(TESTS).filter((test) => condition[test] != null);
  const say = (test) => {
    const values = [condition[test]].flat();
    const verb = (values.length === 1 && { one_of: "is", none_of: "is not" }[test]) || TESTS[test].toLowerCase();
    return `${verb} ${values.join(", ")}`;
  };
  const said = tests.map(say).join(" and ");
  return `${condition.not ? "Not: " : ""}${EQUIPMENT[condition.equipment] ?? words(name)} ${said}`.trim();
}

/** Digits with a leading zero are a code, and stay text. */
function typed(text) {
  const answer = { yes: true, no: false }[text.toLowerCase()];
  return answer ?? (/^-?(0|[1-9]\d*)(\.\d+)?$/.test(text) ? Number(text) : text);
}

/** Gives the names of the live model's traits, or none if the user may not see them or there is no model. */
export async function traitNames() {
  const catalogue = session.may("traits:read") && (await get("/v1/traits/catalogue").catch(() => null));
  return catalogue ? catalogue.items.map((trait) => trait.name) : [];
}

/** The options of `ask` for a new condition. */
function newCondition(traits, onAdd) {
  const choices = { trait: Object.fromEntries(traits.map((name) => [name, words(name)])), equipment: EQUIPMENT };
  const kinds = Object.fromEntries(Object.entries(KINDS).filter(([kind]) => kind !== "trait" || traits.length));
  const which = h("div.stack");
  function showNames(kind) {
    const attributes = { name: "name", required: true };
    const hint = !choices[kind] && "As the column was named in the imported file.";
    fill(which, field("Which", choices[kind] ? select(attributes, choices[kind]) : h("input", attributes), hint));
  }
  showNames(Object.keys(kinds)[0]);
  return {
    title: "Add a condition",
    fields: [
      field("About", select({ name: "kind", onchange: ({ target }) => showNames(target.value) }, kinds)),
      which,
      field("Test", select({ name: "test" }, TESTS)),
      field("Value", h("input", { name: "value" }), "Put commas between several. A likelihood runs from 0 to 1."),
      checkbox("Choose the customers for whom this does not hold", { name: "not" }),
    ],
    confirm: "Add the condition",
    act(data) {
      const test = data.get("test");
      const values = entriesOf(data.get("value"), ",").map(typed);
      if (Boolean(test) !== values.length > 0)
        throw new Error(test ? "This test needs a value." : "Choose a test for this value.");
      const tested = test && { [test]: test.endsWith("_of") ? values : values[0] };
      return onAdd({ [data.get("kind")]: data.get("name").trim(), ...tested, ...(data.has("not") && { not: true }) });
    },
  };
}

/**
 * Lists conditions, with buttons to add and remove them if there is a `save`, which is given the new list. With a
 * `warning`, a removal asks first.
 */
export function conditionsEditor({ conditions, traits, label, save, warning }) {
  function removal(condition, at) {
    const act = () => save(conditions.toSpliced(at, 1)).then(() => "The condition was removed.");
    const title = `Remove “${describeCondition(condition)}”?`;
    return warning
      ? asking("Remove", () => ({ title, text: warning, confirm: "Remove it", danger: true, act }))
      : acting("Remove", act);
  }
  const entry = (condition, at) => h("li.condition", describeCondition(condition), save && removal(condition, at));
  const add = () =>
    newCondition(traits, (condition) => save([...conditions, condition]).then(() => "The condition was added."));
  return h(
    "div.row",
    conditions.length > 0 && h("ul.row.conditions", conditions.map(entry)),
    save && asking(label, add),
  );
}
