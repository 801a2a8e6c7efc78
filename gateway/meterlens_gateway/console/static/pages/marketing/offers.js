// The catalogue of offers, and one offer's eligibility and audience.

import { call, download, everyItem, get, path, session } from "../../api.js";
import { h } from "../../dom.js";
import { count, number, percent, words } from "../../format.js";
import { acting, asking } from "../../parts/dialogs.js";
import { list, pageOf } from "../../parts/list.js";
import { badge, card, empty, field, heading, link, loaded, notice, table } from "../../parts/widgets.js";
import { go, visit } from "../../visit.js";
import { newCampaign } from "./campaign-form.js";
import { describeCondition, newCondition } from "./conditions.js";

const OFFERS = "/v1/recommender/offers";

const mayEdit = () => session.may("offers:write");
const routeOf = (id) => OFFERS + path`/${id}`;

function offerForm(offer, onSaved) {
  return {
    title: offer ? `Edit ${offer.name}` : "A new offer",
    fields: [
      !offer &&
        field("Short code", h("input", { name: "id", required: true }), "Other systems know the offer by this."),
      field("Name", h("input", { name: "name", required: true, value: offer?.name })),
      field("Category", h("input", { name: "category", required: true, value: offer?.category })),
      field("Description", h("textarea", { name: "description", rows: 3 }, offer?.description)),
      h(
        "label.check",
        h("input", { type: "checkbox", name: "paused", checked: offer?.paused }),
        "Paused: offer it to nobody",
      ),
    ],
    confirm: "Save",
    async act(data) {
      const id = offer?.id ?? data.get("id").trim();
      if (!offer && (await get(routeOf(id)).catch(() => null))) throw new Error("Another offer has this code.");
      const body = {
        name: data.get("name"),
        category: data.get("category"),
        description: data.get("description") || null,
      };
      onSaved(await call("PUT", routeOf(id), { body: { ...body, paused: data.has("paused") } }));
      return `${body.name} was saved.`;
    },
  };
}

export function offersPage() {
  const offers = list({
    search: "Search by name or category",
    load: async (query) =>
      pageOf(await everyItem(OFFERS, { limit: 1000 }), query, (offer) => `${offer.name} ${offer.category}`),
    columns: {
      Offer: (offer) => [link(path`/offers/${offer.id}`, offer.name), " ", offer.paused && badge("paused")],
      Category: (offer) => words(offer.category),
      For: (offer) => offer.eligibility.map(describeCondition).join("; ") || "Everyone",
    },
    nothing: "There are no offers yet.",
  });
  const create = () => offerForm(null, (offer) => go(path`/offers/${offer.id}`));
  return [
    heading("Offers", null, mayEdit() && asking("New offer", create, { primary: true })),
    h("section.card", offers),
  ];
}

/** Lists conditions, each with a button to remove it. `save` is given the new list. */
function conditionsEditor(conditions, traits, label, save) {
  const remove = (at) =>
    acting("Remove", () => save(conditions.toSpliced(at, 1)).then(() => "The condition was removed."));
  const entry = (condition, at) => h("li", h("div.row.apart", describeCondition(condition), save && remove(at)));
  const add = () =>
    newCondition(traits, (condition) => save([...conditions, condition]).then(() => "The condition was added."));
  return [
    conditions.length ? h("ul.list", conditions.map(entry)) : empty("No conditions."),
    save && h("div", asking(label, add)),
  ];
}

function audienceRows(offer, members, audience, query) {
  const { lift, size, candidates, notes } = audience;
  const route = `${routeOf(offer.id)}/audience`;
  const choice = { size, where: query.where.map((text) => JSON.parse(text)) };
  const save = () =>
    download("audience.csv", route, { query: { ...query, cursor: null, format: "csv" } }).then(() => "Downloaded.");
  return [
    h(
      "p",
      `The best ${number(size)} of ${count(candidates, "customer")}. `,
      lift &&
        `Among past customers, ${percent(lift.rate)} of such a group liked it, against ${percent(lift.base_rate)} of all.`,
    ),
    notes.map((note) => notice("warning", note)),
    h(
      "div.row",
      mayEdit() && asking("Start a campaign", () => newCampaign(offer, choice), { primary: true }),
      acting("Download", save),
    ),
    table(members, {
      Rank: (member) => number(member.rank),
      Customer: (member) => link(path`/customers/${member.customer_id}`, member.customer_id),
      "Expected rating": (member) => [
        number(member.score, 2),
        member.unlike_those_asked && h("small", "A guess: nobody like them was asked"),
      ],
    }),
  ];
}

function audienceCard(offer, traits, here) {
  const route = `${routeOf(offer.id)}/audience`;
  const conditions = () => JSON.parse(here.get("where") || "[]");
  const asQuery = (chosen) => chosen.map((condition) => JSON.stringify(condition));
  async function narrow(chosen) {
    // Tried first, so that a condition that names something unknown is refused in its form.
    if (chosen.length > conditions().length) await get(route, { where: asQuery(chosen), limit: 1 });
    here.set({ where: chosen.length ? JSON.stringify(chosen) : "", after: "" });
    editor.reload();
    members.reload();
  }
  const editor = loaded(async () => conditionsEditor(conditions(), traits, "Narrow the audience", narrow));
  const members = list({
    filters: { size: { label: "Customers to take (a fifth, if empty)", type: "number" } },
    async load(asked) {
      const query = { ...asked, where: asQuery(conditions()) };
      return { ...(await get(route, query)), query };
    },
    render: (rows, reply) => audienceRows(offer, rows, reply, reply.query),
    nothing: "No customer meets these conditions.",
  });
  return card("Audience", editor, members);
}

export function offerPage(id) {
  const here = visit;
  return loaded(async (reload) => {
    const traitNames = get("/v1/traits/catalogue").then(
      ({ items }) => items.map((trait) => trait.name),
      () => [],
    );
    const [offer, traits] = await Promise.all([get(routeOf(id)), session.may("traits:read") ? traitNames : []]);
    const remove = () => ({
      title: `Delete ${offer.name}?`,
      text: "Customers' answers to it are deleted too, for good. Pausing it would keep them. An offer with campaigns stays.",
      confirm: "Delete the offer",
      danger: true,
      act: () =>
        call("DELETE", routeOf(id), { query: { with_feedback: true } }).then(
          () => (go("/offers"), `${offer.name} was deleted.`),
        ),
    });
    const saveRules = (eligibility) => call("PUT", routeOf(id), { body: { eligibility } }).then(reload);
    const actions = mayEdit() && [asking("Edit", () => offerForm(offer, reload)), asking("Delete", remove)];
    return [
      heading(
        offer.name,
        [offer.description, " ", link(path`/campaigns?offer_id=${id}`, "Its campaigns")],
        actions,
        here,
      ),
      card("Who may be offered it", conditionsEditor(offer.eligibility, traits, "Add a rule", mayEdit() && saveRules)),
      offer.paused ? notice("warning", "It is paused, and offered to nobody.") : audienceCard(offer, traits, here),
    ];
  });
}
