// Finding customers by a trait or by their equipment, and the segments that they fall into.

import { everyItem, path, session } from "../../api.js";
import { h } from "../../dom.js";
import { EQUIPMENT, count, number, percent, words } from "../../format.js";
import { list, shortList } from "../../parts/list.js";
import { tabs } from "../../parts/tabs.js";
import { card, empty, heading, link, loaded } from "../../parts/widgets.js";
import { visit } from "../../visit.js";
import { audienceCard } from "./audience.js";
import { traitNames } from "./conditions.js";

const REASONS_SHOWN = 3;

function subjects() {
  const traits = {
    "Households likeliest to have": (trait) =>
      trait.status === "predictable"
        ? link(path`/audiences/${trait.name}`, words(trait.name))
        : [words(trait.name), h("small", "It cannot be told from readings.")],
    "Of those surveyed": (trait) => percent(trait.base_rate),
  };
  const equipment = {
    "Households likeliest to have": ([name, label]) => link(`/audiences/${name}?by=equipment`, label),
  };
  return h(
    "div.columns",
    session.may("traits:read") &&
      card(
        "By trait",
        shortList("traits", () => everyItem("/v1/traits/catalogue"), traits),
      ),
    session.may("appliances:read") &&
      card("By equipment", shortList("equipment", Object.entries(EQUIPMENT), equipment)),
  );
}

function segments() {
  const entry = (name, own, overall) => h("li", name, h("small", `${own}, against ${overall} for all`));
  const feature = (one) => entry(words(one.text), percent(one.share), percent(one.overall_share));
  const favourite = (one) =>
    entry(link(path`/offers/${one.offer_id}`, one.name), number(one.score, 1), number(one.overall_score, 1));
  const part = (title, entries) => h("div.stack", h("h3", title), h("ul.list", entries.slice(0, REASONS_SHOWN)));
  const segmentCard = (segment) =>
    card(
      [
        `Segment ${segment.id}`,
        link(
          `/audiences/${segment.id}?by=segment`,
          `${count(segment.customers, "customer")}, ${percent(segment.share)} of all`,
        ),
      ],
      h(
        "div.tiles",
        part("What sets them apart", segment.features.map(feature)),
        part("Offers that they rate highly", segment.favourites.map(favourite)),
      ),
    );
  return loaded(async () => {
    const found = await everyItem("/v1/recommender/segments");
    if (!found.length) return empty("The live model has no segments.");
    return [
      h("p.muted", "Groups of like customers, as they were when the model for offers was trained."),
      h("div.columns", found.map(segmentCard)),
    ];
  });
}

export const audiencesPage = () => [
  heading("Audiences", ["To rank customers for an offer, open it under ", link("/offers", "Offers"), "."]),
  tabs({
    subjects: { label: "Traits and equipment", show: subjects },
    segments: { label: "Segments", show: segments },
  }),
];

function segmentPage(id) {
  const members = list({
    route: path`/v1/recommender/segments/${id}/customers`,
    columns: { Customer: ({ customer_id: id }) => link(path`/customers/${id}`, id) },
    nothing: "Nobody is in this segment today.",
  });
  return [
    heading(`Segment ${id}`, link("/audiences?tab=segments", "All segments")),
    card("Its customers today", h("p.muted", "Their number can differ from that when the model was trained."), members),
  ];
}

export function audiencePage(name) {
  const here = visit;
  if (here.get("by") === "segment") return segmentPage(name);
  const isEquipment = here.get("by") === "equipment";
  const route = isEquipment ? path`/v1/nilm/equipment/${name}/audience` : path`/v1/traits/catalogue/${name}/audience`;
  const score = { Likelihood: (member) => percent(member.score) };
  return [
    heading((isEquipment && EQUIPMENT[name]) || words(name), link("/audiences", "All audiences")),
    loaded(async () => audienceCard({ route, traits: await traitNames(), here, score, success: "had it" })),
  ];
}
