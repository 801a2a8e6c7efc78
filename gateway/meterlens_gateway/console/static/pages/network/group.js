// A group of meters: the link to its page, and its rating.

import { call, path } from "../../api.js";
import { h } from "../../dom.js";
import { asking } from "../../parts/dialogs.js";
import { field, link } from "../../parts/widgets.js";

export const groupLink = (attribute, { value, rating_kw: rating }) =>
  link(path`/network/${value}?by=${attribute}&limit=${rating ?? ""}`, value);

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
