// The traits that the live model knows, the rules that make traits of survey answers, and how traits relate.

import { call, everyItem, get, path, session } from "../../api.js";
import { h } from "../../dom.js";
import { entriesOf, number, percent, words } from "../../format.js";
import { asking } from "../../parts/dialogs.js";
import { shortList } from "../../parts/list.js";
import { textField } from "../../parts/records/record-form.js";
import { badge, card, field, link, loaded, select } from "../../parts/widgets.js";

const RULES = "/v1/traits/rules";
const TESTS = {
  at_least: "is at least",
  at_most: "is at most",
  one_of: "is one of",
  above_median: "is above the median",
  yes_no: "is yes",
};
const STATES = {
  predictable: ["good", "Inferred"],
  weak: ["weak", "Readings do not show it"],
  too_few_labels: ["weak", "Too few answers"],
};

const ruleText = ({ question, kind, threshold, values }) =>
  `“${words(question)}” ${TESTS[kind]} ${values?.join(", ") ?? threshold ?? ""}`;

function catalogue() {
  const columns = {
    Trait: (trait) => [
      trait.status === "predictable" ? link(path`/audiences/${trait.name}`, words(trait.name)) : words(trait.name),
      trait.rule && h("small", ruleText(trait.rule)),
    ],
    State: (trait) => badge(...STATES[trait.status]),
    Answers: (trait) => `${number(trait.labels)}, of which ${percent(trait.base_rate)} yes`,
    "Ranking accuracy (higher is better)": (trait) => number(trait.auc, 2),
  };
  return shortList("traits", () => get("/v1/traits/catalogue"), columns);
}

function ruleFrom(data) {
  const { question, kind, value } = Object.fromEntries(data);
  const rule = { question: question.trim(), kind };
  if (kind === "one_of") return { ...rule, values: entriesOf(value, ",") };
  if (!kind.startsWith("at_")) return rule;
  if (!value.trim() || !Number.isFinite(Number(value))) throw new Error("This test needs a number.");
  return { ...rule, threshold: Number(value) };
}

function rulesCard() {
  const mayChange = session.may("models:write");
  const add = () => ({
    title: "Make a trait of a survey question",
    text: "A question that is answered yes or no needs no rule.",
    fields: [
      textField("The trait's name", "trait", {}, { required: true }),
      textField("The question's column in the survey file", "question", {}, { required: true }),
      field("It holds if the answer", select({ name: "kind" }, TESTS)),
      textField("Value", "value", {}, {}, "Put commas between several."),
    ],
    confirm: "Save the rule",
    async act(data) {
      const trait = data.get("trait").trim().toLowerCase().replace(/\s+/g, "_");
      if ((await everyItem(RULES)).some((rule) => rule.trait === trait))
        throw new Error(`${words(trait)} has a rule already. Delete that one first.`);
      await call("PUT", RULES + path`/${trait}`, { body: ruleFrom(data) });
      rules.reload();
      return "The rule was saved. It counts from the next training.";
    },
  });
  const remove = ({ trait }) => ({
    title: `Delete the rule for ${words(trait).toLowerCase()}?`,
    text: "Models that were trained with it keep it.",
    confirm: "Delete the rule",
    danger: true,
    act: () => call("DELETE", RULES + path`/${trait}`).then(() => (rules.reload(), "The rule was deleted.")),
  });
  const columns = {
    Trait: (rule) => words(rule.trait),
    "Holds if": ruleText,
    ...(mayChange && { Actions: (rule) => asking("Delete", () => remove(rule), { "data-id": rule.trait }) }),
  };
  const rules = shortList("rules", () => everyItem(RULES), columns, "There are no rules.");
  return card(["Rules for the next training", mayChange && asking("Add a rule", add)], rules);
}

async function relationMatrix() {
  const { traits, matrix } = await get("/v1/traits/relations");
  const cell = (value) => {
    const background = `rgba(${value < 0 ? "199, 125, 10" : "15, 110, 106"}, ${0.45 * Math.abs(value)})`;
    return h("td", { style: { background } }, number(value, 2));
  };
  const rows = matrix.map((row, index) => h("tr", h("td", words(traits[index])), row.map(cell)));
  const head = h(
    "tr",
    h("th", "Trait"),
    traits.map((name) => h("th", { scope: "col" }, words(name))),
  );
  return [
    h("div.scroll", { tabindex: 0 }, h("table.matrix", h("thead", head), h("tbody", rows))),
    h("small", "Near 1, two traits show in the readings in the same way. Near −1, in opposite ways."),
  ];
}

export const traitsPart = () => [
  card("What the live model knows", catalogue()),
  rulesCard(),
  card("Relations between traits", loaded(relationMatrix)),
];
