// Campaigns, and what each one did.

import { call, everyItem, get, jobResult, path, session } from "../../api.js";
import { bounds } from "../../clock.js";
import { h } from "../../dom.js";
import { moment, number } from "../../format.js";
import { asking, downloading } from "../../parts/dialogs.js";
import { list } from "../../parts/list.js";
import { dayInput } from "../../parts/period.js";
import { plain } from "../../parts/plain.js";
import { tabs } from "../../parts/tabs.js";
import { badge, card, facts, field, heading, link, loaded, notice, select, table } from "../../parts/widgets.js";
import { go, visit } from "../../visit.js";
import { CAMPAIGNS, detectableText, newCampaign } from "./campaign-form.js";

const GROUPS = { target: "Gets the offer", control: "Held back", comparison: "Compared with" };
const VERDICTS = {
  saved: ["good", "Saved energy"],
  used_more: ["failed", "Used more"],
  not_clear: ["weak", "Not clear yet"],
  too_few_readings: ["unknown", "Too few readings"],
};

const hasEnded = (campaign) => campaign.end != null && new Date(campaign.end) <= Date.now();
const stateOf = (campaign) =>
  hasEnded(campaign)
    ? badge("ended")
    : new Date(campaign.start) > Date.now()
      ? badge("planned")
      : badge("active", "Running");
const nameOf = (campaign) => campaign.name ?? campaign.offer_id;
const othersOf = ({ design }) => (design === "matched" ? "comparison" : "control");
const membersLink = (id, group, size) => link(path`/campaigns/${id}?tab=members&group=${group}`, number(size));
const ranged = (estimate, unit, digits = 0) =>
  estimate && [
    `${number(estimate.value, digits)}${unit}`,
    h("small", `${number(estimate.lower, digits)} to ${number(estimate.upper, digits)}`),
  ];
const savingOf = ({ savings_pct: value, savings_lower_pct: lower, savings_upper_pct: upper }) =>
  value == null ? null : ranged({ value, lower, upper }, "%", 1);

export function campaignsPage() {
  const here = visit;
  return loaded(async () => {
    const offers = await everyItem("/v1/recommender/offers", { limit: 1000 });
    const names = Object.fromEntries(offers.map((offer) => [offer.id, offer.name]));
    const campaigns = list({
      search: "Search by name",
      filters: { offer_id: { label: "Offer", options: { "": "All", ...names } } },
      all: async ({ offer_id }) =>
        (await everyItem(CAMPAIGNS, { offer_id, limit: 1000 })).sort((a, b) => new Date(b.start) - new Date(a.start)),
      columns: {
        Campaign: (campaign) => link(path`/campaigns/${campaign.id}`, nameOf(campaign)),
        Offer: (campaign) => link(path`/offers/${campaign.offer_id}`, names[campaign.offer_id]),
        State: (campaign) => [stateOf(campaign), h("small", `From ${moment(campaign.start)}`)],
        "Get the offer": (campaign) => membersLink(campaign.id, "target", campaign.targets),
        Others: (campaign) => membersLink(campaign.id, othersOf(campaign), campaign.controls),
      },
      nothing: [
        "There are no campaigns yet. Start one from the audience of one of your ",
        link("/offers", "offers"),
        ".",
      ],
    });
    const fromList = () => newCampaign(null, null, field("Offer", select({ name: "offer", required: true }, names)));
    const actions = session.may("offers:write") && [
      h("a.button.primary", { href: "#/offers" }, "Start from an offer"),
      asking("Start from a list", fromList),
    ];
    return [heading("Campaigns", null, actions, here), h("section.card", campaigns)];
  });
}

/** A campaign that is too large for one request is measured in a job. */
const resultsOf = (route) =>
  get(`${route}/results`).catch(async (error) =>
    error.status === 413 ? jobResult(await call("POST", `${route}/results`)) : Promise.reject(error),
  );

function resultsView(id, results) {
  const { targets, controls, months, currency } = results;
  const savings = {
    "Energy saved": savingOf,
    "In all": (period) => ranged(period.saved_kwh, " kWh"),
    ...(currency && { Money: (period) => ranged(period.saved_money, ` ${currency}`) }),
    "Peak demand": (period) => ranged(period.saved_peak_kw, " kW", 1),
  };
  const month = (period) =>
    new Date(`${period.start.slice(0, 10)}T12:00`).toLocaleString("en-GB", { month: "long", year: "numeric" });
  return [
    h("div", badge(...VERDICTS[results.verdict])),
    h("p", results.summary),
    results.warnings.map((warning) => !results.summary.includes(warning) && notice("warning", plain(warning))),
    facts({
      ...Object.fromEntries(Object.entries(savings).map(([name, cell]) => [name, cell(results)])),
      "Rise in take-up": ranged(results.take_up_rise_pct, " points", 1),
    }),
    h("small", "The small figures are 90% intervals."),
    table(
      [
        { ...targets, name: "target" },
        { ...controls, name: othersOf(results) },
      ],
      {
        Group: (group) => GROUPS[group.name],
        Drawn: (group) => membersLink(id, group.name, group.drawn),
        "Took it up": (group) => ranged(group.take_up_pct, "%", 1),
        "Readings compared": (group) => number(group.compared),
        "Moved away": (group) => number(group.left),
        "Opted out or erased": (group) => number(group.opted_out + group.erased),
      },
    ),
    months.length > 0 &&
      table(months, { Month: month, ...savings, Verdict: (period) => badge(...VERDICTS[period.verdict]) }),
  ];
}

function membersCard(route) {
  const members = list({
    route: `${route}/members`,
    filters: { group: { label: "Group", options: { "": "All", ...GROUPS } } },
    columns: {
      Customer: (member) => link(path`/customers/${member.customer_id}`, member.name ?? member.customer_id),
      Group: (member) => GROUPS[member.group],
      Address: (member) => member.address,
    },
    nothing: "No member is left.",
  });
  return card("Members", members);
}

export function campaignPage(id) {
  const here = visit;
  const route = CAMPAIGNS + path`/${id}`;
  return loaded(async (reload) => {
    const campaign = await get(route);
    const name = nameOf(campaign);
    const end = () => ({
      title: `End ${name}?`,
      text: "From then on, those who were held back may get the offer. An ended campaign cannot be reopened.",
      fields: field("Last day (now, if empty)", dayInput("last")),
      confirm: "End the campaign",
      danger: true,
      async act(data) {
        await call("PUT", route, { body: { end: bounds({ last: data.get("last") }).to ?? new Date() } });
        reload();
        return "The end was saved.";
      },
    });
    const remove = () => ({
      title: `Delete ${name}?`,
      text: "Its groups go for good, so its effect can never be measured.",
      confirm: "Delete the campaign",
      danger: true,
      act: () => call("DELETE", route).then(() => (go("/campaigns"), `${name} was deleted.`)),
    });
    const actions = [
      downloading("Download the mailing list", "mailing-list.csv", `${route}/members`, {
        group: "target",
        format: "csv",
      }),
      session.may("offers:write") && [!hasEnded(campaign) && asking("End", end), asking("Delete", remove)],
    ];
    const resultsCard = () =>
      card(
        "Results",
        loaded(async () => resultsView(id, await resultsOf(route))),
        h("small", detectableText(campaign.detectable)),
      );
    const period = `From ${moment(campaign.start)}${campaign.end ? ` to ${moment(campaign.end)}` : ""}. `;
    return [
      heading(
        name,
        [stateOf(campaign), " ", period, link(path`/offers/${campaign.offer_id}`, "Its offer")],
        actions,
        here,
      ),
      tabs({
        results: { label: "Results", show: resultsCard },
        members: { label: "Members", show: () => membersCard(route) },
      }),
    ];
  });
}
