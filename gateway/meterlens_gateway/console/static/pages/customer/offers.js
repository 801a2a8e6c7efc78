// The offers that suit a customer, and what they said to each.

import { call, everyItem, get, path, session } from "../../api.js";
import { fill, h } from "../../dom.js";
import { moment, number, percent } from "../../format.js";
import { acting, ask, asking } from "../../parts/dialogs.js";
import { list, shortList } from "../../parts/list.js";
import { plain } from "../../parts/plain.js";
import { badge, card, field, select } from "../../parts/widgets.js";

const OUTCOMES = { accepted: "Accepted", declined: "Declined", shown: "Shown, with no answer" };
const OFFERS_IN_PAGE = 5;
const MAX_OFFERS = 10_000; // all that the API gives

export function offersPart(account) {
  const refresh = () => Promise.all([suggested.reload(), answered.reload()]);
  const suggested = suggestionList(account, refresh);
  const answered = answerList(account, refresh);
  async function recordOther() {
    const names = await offerNames();
    if (!Object.keys(names).length) throw new Error("There are no offers yet.");
    ask(recording(account, names, refresh));
  }
  const other = session.may("feedback:write") && acting("Record another offer", recordOther);
  return h("div.columns", card("Offers to suggest", suggested), card(["Their answers", other], answered));
}

async function offerNames() {
  const offers = await everyItem("/v1/recommender/offers", { limit: 1000 });
  return Object.fromEntries(offers.map(({ id, name }) => [id, name]));
}

/** `names` has the offers to choose from, by id. A dialog asks, since the list moves once an offer is answered. */
function recording({ customer }, names, refresh) {
  const ids = Object.keys(names);
  const choice = ([value, label]) =>
    h("label.check", h("input", { type: "radio", name: "kind", value, required: true }), label);
  return {
    title: ids.length > 1 ? "Record an answer" : names[ids[0]],
    fields: [
      ids.length > 1 && field("Offer", select({ name: "offer" }, names)),
      h("fieldset", h("legend", "What happened?"), Object.entries(OUTCOMES).map(choice)),
    ],
    confirm: "Record it",
    async act(data) {
      const answer = { customer_id: customer.id, offer_id: data.get("offer") ?? ids[0], kind: data.get("kind") };
      await call("POST", "/v1/recommender/feedback", { body: { items: [answer] } });
      refresh();
      return `Recorded for ${names[answer.offer_id]}: ${OUTCOMES[answer.kind].toLowerCase()}.`;
    },
  };
}

function suggestionList(account, refresh) {
  const scoreOf = ({ score }, kind) =>
    kind === "probability" ? `${percent(score)} likely to accept.` : `Expected rating: ${number(score, 1)}.`;
  const record = ({ offer_id: id, name }) =>
    asking("Record", () => recording(account, { [id]: name }, refresh), {
      "aria-label": `Record: ${name}`,
      "data-id": id,
    });
  const one = (offer, kind) =>
    h(
      "li",
      h(
        "div.row.apart.unbroken",
        h("span", h("strong", offer.name), " ", offer.status === "shown" && badge("shown", "Shown before")),
        session.may("feedback:write") && record(offer),
      ),
      h(
        "small",
        offer.reasons.slice(0, 2).map(({ text }) => `${text} `),
        offer.unlike_those_asked ? "Nobody like them has answered this yet." : scoreOf(offer, kind),
      ),
    );
  const note = h("div.stack");
  async function all() {
    const reply = await get(`/v1/recommender/${account.subject}`, { limit: MAX_OFFERS });
    fill(note, reply.note && h("p.muted", plain(reply.note)));
    return reply;
  }
  const render = (offers, reply) =>
    h(
      "ol.list.ruled",
      offers.map((offer) => one(offer, reply.score_kind)),
    );
  const offers = list({ name: "offers", all, render, rows: OFFERS_IN_PAGE, nothing: "No offer is open to them." });
  return Object.assign(h("div.stack", note, offers), { reload: offers.reload });
}

function answerList(account, refresh) {
  const route = `/v1/recommender/${account.subject}/feedback`;
  async function answers() {
    const [given, names] = await Promise.all([everyItem(route), offerNames()]);
    return given.map((one) => ({ ...one, name: names[one.offer_id] }));
  }
  const takeBack = ({ offer_id: id, name }) => ({
    title: `Take back the answer to ${name}?`,
    text: "All that is recorded of this customer and this offer is deleted, and it may be suggested again.",
    confirm: "Take it back",
    danger: true,
    act: () => call("DELETE", route + path`/${id}`).then(() => (refresh(), `The answer to ${name} was taken back.`)),
  });
  const columns = {
    Offer: (one) => one.name,
    Answer: (one) => [OUTCOMES[one.kind] ?? `Rated ${one.rating}`, one.time && h("small", moment(one.time))],
    ...(session.may("feedback:write") && {
      Actions: (one) => asking("Take back", () => takeBack(one), { "data-id": one.offer_id }),
    }),
  };
  return shortList("answers", answers, columns, "Nothing is recorded yet.");
}
