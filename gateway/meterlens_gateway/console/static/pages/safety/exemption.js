// Marking a meter as an approved charging point, and ending that.

import { call, path } from "../../api.js";
import { bounds } from "../../clock.js";
import { h } from "../../dom.js";
import { asking } from "../../parts/dialogs.js";
import { dayInput } from "../../parts/period.js";
import { field } from "../../parts/widgets.js";

const routeOf = (meterId) => path`/v1/ebike-monitor/meters/${meterId}/exemption`;

/** Without a meter's id, the form asks for one. */
export const exemptButton = (meterId, onChange, options) =>
  asking(
    meterId ? "Exempt this meter" : "Exempt a meter",
    () => ({
      title: meterId ? `Exempt meter ${meterId}?` : "Exempt a meter",
      text: "It raises no alerts, and its open ones are cleared. This ends when the meter changes customer.",
      fields: [
        !meterId && field("Meter", h("input", { name: "meter", required: true })),
        field("Reason", h("input", { name: "reason", required: true, maxlength: 2000 })),
        field("Last day (optional)", dayInput("until")),
      ],
      confirm: "Exempt it",
      danger: true,
      async act(data) {
        const id = meterId ?? data.get("meter").trim();
        await call("PUT", routeOf(id), {
          body: { reason: data.get("reason"), until: bounds({ last: data.get("until") }).to },
        });
        onChange();
        return `Meter ${id} is exempt.`;
      },
    }),
    options,
  );

export const endExemptionButton = (meterId, onChange) =>
  asking(
    "End",
    () => ({
      title: `End the exemption of meter ${meterId}?`,
      text: "It raises alerts again, also for a charge that is under way.",
      confirm: "End the exemption",
      act: () => call("DELETE", routeOf(meterId)).then(() => (onChange(), `Meter ${meterId} is watched again.`)),
    }),
    { "data-id": meterId },
  );
