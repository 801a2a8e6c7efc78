// Labelled recordings of appliances being switched on, from which the e-bike detector learns.

import { call, path, session, upload } from "../../api.js";
import { h } from "../../dom.js";
import { moment, number } from "../../format.js";
import { asking } from "../../parts/dialogs.js";
import { list } from "../../parts/list.js";
import { textField } from "../../parts/records/record-form.js";
import { card, field, select } from "../../parts/widgets.js";

const RECORDINGS = "/v1/ebike-monitor/recordings";
const KINDS = { true: "An e-bike's charger", false: "Something else" };

export function recordingsCard() {
  const mayChange = session.may("models:write");
  const add = () => ({
    title: "Add a recording",
    text: "One appliance being switched on, for up to a minute.",
    fields: [
      field(
        "A COMTRADE file",
        h("input", { name: "file", type: "file", required: true }),
        "A .cff, or a zip of a .cfg and its .dat.",
      ),
      field("It is", select({ name: "is_charger", required: true }, { "": "Choose…", ...KINDS })),
      textField("The appliance's name (optional)", "device", {}),
      h(
        "div.row.fields",
        textField("Voltage channel", "voltage_channel", {}),
        textField("Current channel", "current_channel", {}),
      ),
      h("small", "Name the channels only if the file has several."),
    ],
    confirm: "Add the recording",
    async act(data) {
      const { file, ...query } = Object.fromEntries(data);
      await upload(RECORDINGS, { ...query, format: "comtrade" }, file);
      recordings.reload();
      return "The recording was added. It counts from the next training.";
    },
  });
  const remove = ({ id }) => ({
    title: "Delete this recording?",
    text: "Models that were trained on it stay as they are.",
    confirm: "Delete the recording",
    danger: true,
    act: () =>
      call("DELETE", RECORDINGS + path`/${id}`).then(() => (recordings.reload(), "The recording was deleted.")),
  });
  const recordings = list({
    route: RECORDINGS,
    name: "recordings",
    columns: {
      Appliance: (one) => [one.device ?? "Unnamed", h("small", KINDS[one.is_charger])],
      "Rise in power": (one) =>
        one.power_step_w == null ? "None of a charger's size" : `${number(one.power_step_w)} W`,
      Added: (one) => moment(one.created_at),
      ...(mayChange && { Actions: (one) => asking("Delete", () => remove(one), { "data-id": one.id }) }),
    },
    nothing: "There are none. The detector learns from its simulator and from operators' verdicts alone.",
  });
  return card(["Recordings for the e-bike detector", mayChange && asking("Add a recording", add)], recordings);
}
