// Starting a campaign: first its terms, then what it could show, and only then the draw.

import { call, path } from "../../api.js";
import { bounds } from "../../clock.js";
import { h } from "../../dom.js";
import { count, entriesOf, number } from "../../format.js";
import { ask } from "../../parts/dialogs.js";
import { dayInput } from "../../parts/period.js";
import { field } from "../../parts/widgets.js";
import { go } from "../../visit.js";

export const CAMPAIGNS = "/v1/recommender/campaigns";

export function detectableText({ savings_pct: savings, over_days: days, take_up_rise_pct: rise }) {
  return [
    savings == null
      ? "Its members have too few readings to say what saving it could show."
      : `Over ${count(days, "day")}, it could show a saving of ${number(savings, 1)}% or more. `,
    rise != null && ` It could show a rise in take-up of ${number(rise, 1)} points or more.`,
  ];
}

function confirmDraw(body, plan) {
  const others = plan.design === "randomised" ? "held back from it" : "compared with them";
  const leftOut = plan.left_out.opted_out + plan.left_out.held_back;
  ask({
    title: `Start ${body.name}?`,
    text: [
      `${count(plan.targets, "customer")} get the offer, and ${number(plan.controls)} are ${others}. `,
      leftOut > 0 && `${number(leftOut)} are left out, having opted out or being held back already. `,
      detectableText(plan.detectable),
    ],
    confirm: "Start the campaign",
    async act() {
      const { id } = await call("POST", CAMPAIGNS, { body: { ...body, seed: plan.seed } });
      go(path`/campaigns/${id}`);
      return `${body.name} has started.`;
    },
  });
}

/** The options of `ask`. Without an `audience`, it takes the customers' ids. */
export function newCampaign(offer, audience, offerField) {
  return {
    title: offer ? `A campaign for ${offer.name}` : "A campaign for a list of customers",
    fields: [
      offerField,
      field("Name", h("input", { name: "name", required: true })),
      !audience && field("Customers' ids, one on a line", h("textarea", { name: "ids", rows: 4, required: true })),
      field(
        "Percent to hold back",
        h("input", { name: "controls", type: "number", min: 0, max: 90, value: 20, required: true }),
        "Give 0 for customers who chose the offer themselves. That is weaker evidence.",
      ),
      field("First day (today, if empty)", dayInput("first")),
      field("Last day (optional)", dayInput("last")),
    ],
    confirm: "See what it could show",
    async act(data) {
      const { from: start, to: end } = bounds(Object.fromEntries(data));
      const members = audience ? { audience } : { customer_ids: entriesOf(data.get("ids")) };
      const offerId = offer?.id ?? data.get("offer");
      const body = {
        offer_id: offerId,
        name: data.get("name"),
        control_share: data.get("controls") / 100,
        start,
        end,
        ...members,
      };
      confirmDraw(body, await call("POST", `${CAMPAIGNS}/plan`, { body }));
    },
  };
}
