// The planner's overview: groups of meters, their ratings, and which are at risk of overload.

import { get, path, session } from "../../api.js";
import { h } from "../../dom.js";
import { count, meterMoment, number, percent, words } from "../../format.js";
import { downloading } from "../../parts/dialogs.js";
import { list, pageOf } from "../../parts/list.js";
import { plain } from "../../parts/plain.js";
import { tabs } from "../../parts/tabs.js";
import { badge, field, heading, loaded, notice, select, table } from "../../parts/widgets.js";
import { visit } from "../../visit.js";
import { groupLink, manyRatingsButton, ratingButton } from "./group.js";

const FORECAST = "/v1/load-forecast";
const METERS_SAMPLED = 500;
const LIKELY = 0.5;
const POSSIBLE = 0.1;

function riskOf({ status, detail, overload_probability: chance, stale }) {
  if (status === "pending") return badge("pending", "Not checked yet");
  if (status !== "ok") return [badge("weak", "Too few readings"), h("small", plain(detail))];
  const tone = chance >= LIKELY ? "failed" : chance >= POSSIBLE ? "weak" : "good";
  return [badge(tone, percent(chance)), stale && h("small", "From old readings")];
}

function ranking(attribute, showGroups) {
  const route = FORECAST + path`/overloads/${attribute}`;
  const columns = {
    [words(attribute)]: (row) => groupLink(attribute, row),
    "Chance of overload": riskOf,
    "Likely peak": (row) =>
      row.peak_kw != null && [`${number(row.peak_kw, 1)} kW`, h("small", meterMoment(row.peak_time))],
    Rating: (row) => `${number(row.rating_kw, 1)} kW`,
    "Hours above it so far": (row) => number(row.hours_above_rating, 1),
  };
  async function load({ search, cursor, limit, ...query }) {
    const reply = await get(route, query);
    return { ...reply, query, ...pageOf(reply.items, { search, cursor, limit }, (row) => row.value) };
  }
  const render = (rows, { unrated, unchecked, query }) => [
    unchecked > 0 &&
      notice("warning", `${count(unchecked, "group")} will be checked by the next fleet run of forecasts.`),
    table(rows, columns),
    h(
      "div.row",
      downloading("Download", "overloads.csv", route, { ...query, format: "csv" }),
      unrated > 0 &&
        h("button", { type: "button", onclick: showGroups }, `${count(unrated, "group")} without a rating`),
    ),
  ];
  return list({
    name: "risk",
    search: "Search",
    filters: {
      days: {
        label: "Looking ahead",
        options: { 1: "A day", 3: "Three days", 7: "A week", 14: "Two weeks" },
        initial: "7",
        keepsAll: true,
      },
      order: {
        label: "First",
        options: { probability: "Likeliest to overload", hours: "Most hours above rating" },
        initial: "probability",
        keepsAll: true,
      },
    },
    load,
    render,
    nothing: "No group has a rating yet. Give them one under “All groups”.",
  });
}

function groups(attribute) {
  const all = list({
    name: "groups",
    route: FORECAST + path`/groups/${attribute}`,
    columns: {
      [words(attribute)]: (group) => groupLink(attribute, group),
      Meters: (group) => groupLink(attribute, group, number(group.meters), "meters"),
      Rating: (group) => (group.rating_kw == null ? "None" : `${number(group.rating_kw, 1)} kW`),
      "Its own meter": (group) => group.own_meter_id,
      ...(session.may("forecasts:write") && { Actions: (group) => ratingButton(attribute, group, all.reload) }),
    },
    nothing: "No meter has this attribute.",
  });
  return [all, session.may("forecasts:write") && h("div", manyRatingsButton(attribute, all.reload))];
}

export function networkPage() {
  const here = visit;
  const content = loaded(async (reload) => {
    const { items } = await get("/v1/meters", { limit: METERS_SAMPLED });
    const found = items.flatMap((meter) => Object.keys(meter.attributes));
    const likeliest = ["transformer", "feeder"].find((name) => found.includes(name));
    const names = [...new Set([here.get("by"), likeliest, ...found, "site_id"].filter(Boolean))];
    const onchange = ({ target }) => (here.set({ by: target.value, "risk.after": "", "groups.after": "" }), reload());
    const options = Object.fromEntries(names.map((name) => [name, name === "site_id" ? "Weather site" : words(name)]));
    const parts = tabs({
      risk: {
        label: "At risk",
        show: () =>
          h(
            "section.card",
            ranking(names[0], () => parts.choose("groups")),
          ),
      },
      groups: { label: "All groups", show: () => h("section.card", groups(names[0])) },
    });
    return [h("div.row", field("Group meters by", select({ onchange, "data-id": "by" }, options, names[0]))), parts];
  });
  return [heading("Network", "Which transformers or feeders may pass their rating."), content];
}
