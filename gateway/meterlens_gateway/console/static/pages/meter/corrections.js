// Moving or deleting a meter's readings, and deleting the meter.

import { call, jobResult, path } from "../../api.js";
import { bounds } from "../../clock.js";
import { h } from "../../dom.js";
import { count } from "../../format.js";
import { asking } from "../../parts/dialogs.js";
import { dayFields } from "../../parts/period.js";
import { plain } from "../../parts/plain.js";
import { checkProof, proofField, textField } from "../../parts/records/record-form.js";
import { card, field, timezoneInput } from "../../parts/widgets.js";
import { go } from "../../visit.js";

export function correctionsCard(meter, reload) {
  const subject = { id: meter.id, route: path`/v1/meters/${meter.id}`, zone: meter.timezone ?? "UTC" };
  return card(
    "Put its data right",
    h("p.muted", "If one file was wrong, it is better to undo that import and send the file again."),
    h(
      "div.row",
      asking("Correct the time zone", () => movingReadings(subject, reload)),
      asking("Delete readings", () => deletingReadings(subject, reload)),
      asking("Delete the meter", () => deletingMeter(subject)),
    ),
  );
}

const movingReadings = ({ route, zone }, reload) => ({
  title: "Correct the time zone",
  text:
    "For readings whose local times were read in the wrong zone. Each keeps its time on the clock. " +
    "This is listed among the imports, and can be undone there.",
  fields: [
    field("The right zone", timezoneInput({ required: true })),
    textField("They were read as", "read_as", { read_as: zone }, { required: true, list: "timezones" }),
    h("div.row.fields", dayFields()),
    h("small", "Leave the days empty to move all the readings."),
  ],
  confirm: "Move the readings",
  danger: true,
  async act(data) {
    const { timezone, read_as, ...days } = Object.fromEntries(data);
    const body = { timezone, read_as, ...bounds(days, zone) };
    const job = await call("POST", `${route}/timezone-corrections`, { body });
    const { intervals, left_out: leftOut, warnings } = await jobResult(job);
    reload();
    const lost = leftOut ? ` ${count(leftOut, "reading")} had no place on the new clock.` : "";
    return `Moved ${count(intervals - leftOut, "reading")}.${lost} ${plain(warnings.join(" "))}`;
  },
});

const deletingReadings = ({ id, route, zone }, reload) => ({
  title: `Delete readings of meter ${id}?`,
  text: `Those that start on these days, on the meter's clock (${zone}), are deleted. This cannot be undone.`,
  fields: h("div.row.fields", dayFields({ required: true })),
  confirm: "Delete for good",
  danger: true,
  async act(data) {
    const query = bounds(Object.fromEntries(data), zone);
    const { deleted } = await call("DELETE", `${route}/readings`, { query });
    reload();
    return `Deleted ${count(deleted, "reading")}.`;
  },
});

const deletingMeter = ({ id, route }) => ({
  title: `Delete meter ${id}?`,
  text: "Its readings, alerts and keys are deleted for good, for every customer who has had it.",
  fields: proofField(id),
  confirm: "Delete for good",
  danger: true,
  async act(data) {
    checkProof(data, id);
    await call("DELETE", route);
    go("/meters");
    return `Meter ${id} was deleted.`;
  },
});
