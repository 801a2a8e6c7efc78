// The best-ranked customers for an offer, a trait or some equipment, and the conditions that narrow them.

import { get, path } from "../../api.js";
import { h } from "../../dom.js";
import { count, number, percent } from "../../format.js";
import { downloading } from "../../parts/dialogs.js";
import { list } from "../../parts/list.js";
import { plain } from "../../parts/plain.js";
import { card, link, loaded, notice, table } from "../../parts/widgets.js";
import { conditionsEditor } from "./conditions.js";

const asQuery = (conditions) => conditions.map((condition) => JSON.stringify(condition));

/**
 * `score` is the column of the members' scores, and `success` what the measured share of past customers did.
 * `actions(choice)` gives further buttons for the audience of that `size` and `where`.
 */
export function audienceCard({ route, traits, here, score, success, actions }) {
  const conditions = () => JSON.parse(here.get("where") || "[]");
  async function save(chosen) {
    // Tried first, so that a condition that names something unknown is refused in its form.
    if (chosen.length > conditions().length) await get(route, { where: asQuery(chosen), limit: 1 });
    here.set({ where: chosen.length ? JSON.stringify(chosen) : "", after: "" });
    editor.reload();
    members.reload();
  }
  const editor = loaded(async () =>
    conditionsEditor({ conditions: conditions(), traits, label: "Narrow the audience", save }),
  );

  const columns = {
    Rank: (member) => number(member.rank),
    Customer: (member) => link(path`/customers/${member.customer_id}`, member.customer_id),
    ...score,
  };
  function render(rows, { lift, size, candidates, notes, where }) {
    const measured =
      lift &&
      `In the past, ${percent(lift.rate)} of such a group ${success}, against ${percent(lift.base_rate)} of all.`;
    const file = downloading("Download", "audience.csv", route, { size, where: asQuery(where), format: "csv" });
    return [
      h(
        "div.row.apart",
        h("p", h("strong", `The best ${number(size)} of ${count(candidates, "customer")}. `), measured),
        h("div.row", actions?.({ size, where }), file),
      ),
      notes.map((note) => plain(note) && notice("warning", plain(note))),
      table(rows, columns),
    ];
  }
  const members = list({
    filters: { size: { label: "Customers to take (a fifth, if empty)", type: "number", keepsAll: true } },
    async load(asked) {
      const where = conditions();
      return { ...(await get(route, { ...asked, where: asQuery(where) })), where };
    },
    columns,
    render,
    nothing: "No customer meets these conditions.",
  });
  return card("Audience", editor, members);
}
