// Creating and editing a meter.

import { call, path } from "../../api.js";
import { h } from "../../dom.js";
import { asking } from "../../parts/dialogs.js";
import {
  attributeFields,
  changedAttributes,
  changedFields,
  exists,
  textField,
} from "../../parts/records/record-form.js";
import { field, timezoneInput } from "../../parts/widgets.js";
import { go } from "../../visit.js";

const degrees = (limit) => ({ type: "number", step: "any", min: -limit, max: limit });

const fieldsOf = (meter) => [
  field(
    "Time zone",
    timezoneInput({ required: true, value: meter.timezone }),
    meter.timezone && "Changing it here moves no reading. If their times are wrong, use Correct the time zone.",
  ),
  textField("Weather site", "site_id", meter),
  h(
    "div.row.fields",
    textField("Country code", "country", meter, {
      pattern: "[A-Z]{2}",
      placeholder: "GB",
      title: "Two capital letters",
    }),
    textField("Region code", "subdivision", meter),
  ),
  h(
    "div.row.fields",
    textField("Latitude", "latitude", meter, degrees(90)),
    textField("Longitude", "longitude", meter, degrees(180)),
  ),
  attributeFields(meter.attributes),
];

function changesOf(data, meter) {
  const position = Object.entries(changedFields(data, meter, ["latitude", "longitude"]));
  return {
    ...changedFields(data, meter, ["timezone", "site_id", "country", "subdivision"]),
    ...Object.fromEntries(position.map(([name, text]) => [name, text && Number(text)])),
    attributes: changedAttributes(data, meter.attributes),
  };
}

/** The API would create a customer for a mistyped id. */
export async function knownCustomer(data) {
  const id = data.get("customer").trim();
  if (id && !(await exists(path`/v1/customers/${id}`)))
    throw new Error(`There is no customer ${id}. Check the id, or create the customer first.`);
  return id || null;
}

export const editMeterButton = (meter, reload) =>
  asking("Edit", () => ({
    title: `Edit meter ${meter.id}`,
    fields: fieldsOf(meter),
    confirm: "Save",
    async act(data) {
      await call("PUT", path`/v1/meters/${meter.id}`, { body: changesOf(data, meter) });
      reload();
      return "The meter was saved.";
    },
  }));

const creating = () => ({
  title: "New meter",
  fields: [
    textField("Meter id", "id", {}, { required: true }),
    textField("Customer id (optional)", "customer", {}),
    fieldsOf({}),
  ],
  confirm: "Create",
  async act(data) {
    const id = data.get("id").trim();
    const page = path`/meters/${id}`;
    if (await exists(`/v1${page}`)) throw new Error(`There is already a meter ${id}.`);
    const customer = await knownCustomer(data);
    const body = { ...changesOf(data, {}), ...(customer && { customer_id: customer }) };
    await call("PUT", `/v1${page}`, { body });
    go(page);
    return `Meter ${id} was created.`;
  },
});

export const newMeterButton = () => asking("New meter", creating, { primary: true });
