// A group of meters: the link to its page, and its rating.

import { call, path } from "../../api.js";
import { h } from "../../dom.js";
import { count, entriesOf } from "../../format.js";
import { asking } from "../../parts/dialogs.js";
import { field, link } from "../../parts/widgets.js";

export const groupLink = (attribute, { value, rating_kw: rating }, text = value, tab = "") =>
  link(path`/network/${value}?by=${attribute}&limit=${rating ?? ""}&tab=${tab}`, text);

export function ratingButton(attribute, { value, rating_kw: rating, own_meter_id: ownMeter }, onChange) {
  const route = path`/v1/load-forecast/groups/${attribute}/${value}/rating`;
  const describe = () => ({
    title: `The rating of ${value}`,
    fields: [
      field(
        "Rating in kW",
        h("input", {
          name: "rating",
          type: "number",
          min: 0.001,
          step: "any",
          value: rating,
          required: rating == null,
        }),
        rating != null && "Empty it to take the group out of the ranking.",
      ),
      field("Its own meter (optional)", h("input", { name: "meter", value: ownMeter })),
    ],
    confirm: "Save",
    async act(data) {
      const body = { rating_kw: Number(data.get("rating")), own_meter_id: data.get("meter").trim() || null };
      await (body.rating_kw ? call("PUT", route, { body }) : call("DELETE", route));
      onChange();
      return `The rating of ${value} was ${body.rating_kw ? "saved" : "removed"}.`;
    },
  });
  return asking("Set rating", describe, { "data-id": value });
}

function pastedRating(line) {
  const [value, rating, ownMeter, ...more] = line.split(line.includes("\t") ? "\t" : ",").map((cell) => cell.trim());
  if (!(Number(rating) > 0) || more.length) throw new Error(`“${line}” is not a name, a rating and perhaps a meter.`);
  return { value, rating_kw: Number(rating), own_meter_id: ownMeter || null };
}

export const manyRatingsButton = (attribute, onChange) =>
  asking("Paste many ratings", () => ({
    title: "Rate many groups",
    text: "Each line replaces that group's rating and own meter. The others keep theirs.",
    fields: field(
      "On each line: the name, the rating in kW, and perhaps its own meter",
      h("textarea", { name: "ratings", rows: 8, required: true, placeholder: "T-104, 315" }),
      "Put commas between them, or paste from a spreadsheet without its header.",
    ),
    confirm: "Save",
    async act(data) {
      const items = entriesOf(data.get("ratings")).map(pastedRating);
      await call("PATCH", path`/v1/load-forecast/groups/${attribute}`, { body: { items } });
      onChange();
      return `Saved ${count(items.length, "rating")}.`;
    },
  }));
