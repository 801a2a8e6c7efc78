// The catalogue of offers, and one offer's eligibility and audience.

import { call, everyItem, get, path, session } from "../../api.js";
import { h } from "../../dom.js";
import { number, words } from "../../format.js";
import { asking } from "../../parts/dialogs.js";
import { list } from "../../parts/list.js";
import { badge, card, checkbox, field, heading, link, loaded, notice } from "../../parts/widgets.js";
import { go, visit } from "../../visit.js";
import { audienceCard } from "./audience.js";
import { newCampaign } from "./campaign-form.js";
import { conditionsEditor, describeCondition, traitNames } from "./conditions.js";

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
      checkbox("Paused: offer it to nobody", { name: "paused", checked: offer?.paused }),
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
  const starters = () => ({
    title: "Add the example offers?",
    text: "They can be suggested to customers at once. Edit, pause or delete those that you do not sell.",
    confirm: "Add them",
    act: () =>
      call("POST", "/v1/recommender/starter-catalogue").then(() => (offers.reload(), "The offers were added.")),
  });
  const offers = list({
    search: "Search by name or category",
    all: async () =>
      (await everyItem(OFFERS, { limit: 1000 })).sort((one, other) => one.name.localeCompare(other.name)),
    columns: {
      Offer: (offer) => [link(path`/offers/${offer.id}`, offer.name), " ", offer.paused && badge("paused")],
      Category: (offer) => words(offer.category),
      For: (offer) => offer.eligibility.map(describeCondition).join("; ") || "Everyone",
    },
    nothing: ["There are no offers yet. ", mayEdit() && asking("Add example offers", starters)],
  });
  const create = () => offerForm(null, (offer) => go(path`/offers/${offer.id}`));
  return [
    heading("Offers", null, mayEdit() && asking("New offer", create, { primary: true })),
    h("section.card", offers),
  ];
}

function offerAudience(offer, traits, here) {
  const score = {
    "Expected rating": (member) => [
      number(member.score, 2),
      member.unlike_those_asked && h("small", "A guess: nobody like them was asked"),
    ],
  };
  const actions = (choice) =>
    mayEdit() && asking("Start a campaign", () => newCampaign(offer, choice), { primary: true });
  return audienceCard({ route: `${routeOf(offer.id)}/audience`, traits, here, score, success: "liked it", actions });
}

export function offerPage(id) {
  const here = visit;
  return loaded(async (reload) => {
    const [offer, traits] = await Promise.all([get(routeOf(id)), traitNames()]);
    const remove = () => ({
      title: `Delete ${offer.name}?`,
      text: "Customers' answers to it are deleted too, for good. Pausing keeps them. One with campaigns stays.",
      confirm: "Delete the offer",
      danger: true,
      act: () =>
        call("DELETE", routeOf(id), { query: { with_feedback: true } }).then(
          () => (go("/offers"), `${offer.name} was deleted.`),
        ),
    });
    const saveRules = (eligibility) => call("PUT", routeOf(id), { body: { eligibility } }).then(reload);
    const warning = "Customers whom this rule shuts out may then be offered it.";
    const rules = { conditions: offer.eligibility, traits, label: "Add a rule", save: mayEdit() && saveRules, warning };
    const actions = mayEdit() && [asking("Edit", () => offerForm(offer, reload)), asking("Delete", remove)];
    return [
      heading(
        offer.name,
        [offer.description, " ", link(path`/campaigns?offer_id=${id}`, "Its campaigns")],
        actions,
        here,
      ),
      card("Who may be offered it", !offer.eligibility.length && h("p.muted", "Everyone."), conditionsEditor(rules)),
      offer.paused ? notice("warning", "It is paused, and offered to nobody.") : offerAudience(offer, traits, here),
    ];
  });
}
