// A customer's record: their details, their meters, and their rights over their data.

import { call, session } from "../../api.js";
import { h } from "../../dom.js";
import { moment, words } from "../../format.js";
import { asking, downloading } from "../../parts/dialogs.js";
import { shortList } from "../../parts/list.js";
import { attributeFacts, checkProof, proofField } from "../../parts/records/record-form.js";
import { card, facts } from "../../parts/widgets.js";
import { go } from "../../visit.js";
import { meterLink } from "../records.js";
import { editCustomerButton } from "./form.js";

const EXPORT_SCOPES = [
  "records:write",
  "traits:read",
  "offers:read",
  "appliances:read",
  "forecasts:read",
  "alerts:read",
];

export function recordPart(account, reload) {
  const { customer } = account;
  const details = facts({
    Customer: customer.id,
    Name: customer.name,
    Address: customer.address,
    Phone: customer.phone,
    Email: customer.email,
    Class: customer.class && words(customer.class),
  });
  return [
    card(
      ["Details", session.may("records:write") && editCustomerButton(account, reload)],
      details,
      attributeFacts(customer.attributes),
    ),
    h("div.columns", card("Meters", meterList(account)), privacyCard(account, reload)),
  ];
}

function meterList({ tenures, zone }) {
  const columns = {
    Meter: (one) => [meterLink(one.meter_id), one.replaced_by && h("small", `Replaced by ${one.replaced_by}`)],
    "Theirs from": (one) => (one.since ? moment(one.since, zone) : "The start"),
    Until: (one) => (one.until ? moment(one.until, zone) : "Further notice"),
  };
  return shortList("meters", tenures, columns, "They have no meter. A meter is handed over on its own page.");
}

function privacyCard(account, reload) {
  const { customer, subject } = account;
  return card(
    "Privacy",
    h(
      "p",
      customer.opted_out
        ? "They have opted out of profiling. Bills, forecasts and safety alerts go on."
        : "Their readings are used to infer appliances and traits, and to choose offers.",
    ),
    h(
      "div.row",
      session.may("consent:write") &&
        asking(customer.opted_out ? "Opt back in" : "Opt out", () => consenting(account, reload), {
          "data-id": "consent",
        }),
      EXPORT_SCOPES.every(session.may) &&
        downloading("Export their data", `customer-${customer.id}.json`, `/v1/${subject}/export`),
      session.may("records:write") && asking("Erase", () => erasing(account)),
    ),
  );
}

function consenting({ customer, subject }, reload) {
  const isLeaving = !customer.opted_out;
  const who = customer.name ?? customer.id;
  return {
    title: isLeaving ? `Opt ${who} out of profiling?` : `Opt ${who} back in?`,
    text: isLeaving
      ? "What was inferred about them is deleted. They get no personal offers and are in no campaign's audience."
      : "Do this only at their request. Their readings are again used for appliances, traits and offers.",
    confirm: isLeaving ? "Opt them out" : "Opt them in",
    danger: isLeaving,
    async act() {
      await call("PUT", `/v1/${subject}/consent`, { body: { opted_out: isLeaving } });
      reload();
      return `${who} has opted ${isLeaving ? "out" : "back in"}.`;
    },
  };
}

const erasing = ({ customer, subject }) => ({
  title: `Erase ${customer.name ?? customer.id}?`,
  text:
    "Their record, answers, readings and alerts are deleted for good, and later files cannot bring them back. " +
    "The meters stay.",
  fields: proofField(customer.id),
  confirm: "Erase for good",
  danger: true,
  async act(data) {
    checkProof(data, customer.id);
    await call("DELETE", `/v1/${subject}`);
    go("/customers");
    return `Customer ${customer.id} was erased.`;
  },
});
