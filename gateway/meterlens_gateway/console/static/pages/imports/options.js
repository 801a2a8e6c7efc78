// The controls for an import's options. Each writes into `options` as it changes, so that none can be left behind.

import { h } from "../../dom.js";
import { checkbox, field, select, timezoneInput } from "../../parts/widgets.js";
import { choiceName, optionName } from "./wording.js";

const YES_OR_NO = ["true", "false"];
const TIMES = { timezone: [], day_first: YES_OR_NO };
const TAKE_SEVERAL = /_(columns|values|flags)$/;

/** By kind of file, the options that one may want to set although the file raised no question, with their choices. */
export const USUAL_OPTIONS = {
  readings: {
    ...TIMES,
    meter_id: [],
    unit: ["kWh", "Wh", "MWh", "kW", "W", "MW"],
    stamp: ["start", "end"],
    values: ["interval", "register"],
    decimal: ["point", "comma"],
    signed: YES_OR_NO,
    duplicates: ["last", "sum"],
    actual_flags: [],
    replace_finer: YES_OR_NO,
    part: [],
  },
  power: { ...TIMES, meter_id: [], unit: ["W", "kW"], part: [] },
  weather: { ...TIMES, site_id: [], temperature_unit: ["C", "F", "K"], part: [] },
  records: { ...TIMES, create_missing: YES_OR_NO, attribute_columns: [], part: [] },
};

export function optionField(name, choices, options, onChange, required) {
  const chosen = options[name] ?? [];
  const set = (values) => ((options[name] = values.map((value) => value.trim()).filter(Boolean)), onChange());
  const takesSeveral = TAKE_SEVERAL.test(name);
  if (takesSeveral && choices.length) {
    const onchange = () => set([...boxes.querySelectorAll(":checked")].map((box) => box.value));
    const box = (value) => checkbox(value, { value, checked: chosen.includes(value) });
    const boxes = h("fieldset", { onchange }, h("legend", optionName(name)), choices.map(box));
    return boxes;
  }
  const oninput = ({ target }) => set(takesSeveral ? target.value.split(",") : [target.value]);
  const attributes = { name, required, oninput };
  if (!choices.length) {
    const typed = { ...attributes, value: chosen.join(", ") };
    return field(optionName(name), name === "timezone" ? timezoneInput(typed) : h("input", typed));
  }
  const labels = Object.fromEntries(choices.map((choice) => [choice, choiceName(choice)]));
  return field(optionName(name), select(attributes, { "": required ? "Choose…" : "As usual", ...labels }, chosen[0]));
}
