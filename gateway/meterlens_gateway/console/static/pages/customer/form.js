// Creating and editing a customer.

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
import { field, select } from "../../parts/widgets.js";
import { go } from "../../visit.js";

const CLASSES = { "": "Not known", household: "Household", business: "Business" };

const fieldsOf = (customer) => [
  textField("Name", "name", customer),
  textField("Address", "address", customer),
  textField("Phone", "phone", customer, { type: "tel" }),
  textField("Email", "email", customer),
  field("Class", select({ name: "class" }, CLASSES, customer.class ?? "")),
  attributeFields(customer.attributes),
];

const changesOf = (data, customer) => ({
  ...changedFields(data, customer, ["name", "address", "phone", "email", "class"]),
  attributes: changedAttributes(data, customer.attributes),
});

export const editCustomerButton = ({ customer, subject }, reload) =>
  asking("Edit", () => ({
    title: `Edit customer ${customer.id}`,
    fields: fieldsOf(customer),
    confirm: "Save",
    async act(data) {
      await call("PUT", `/v1/${subject}`, { body: changesOf(data, customer) });
      reload();
      return "The record was saved.";
    },
  }));

function creating() {
  const reinstate = h(
    "label.check",
    { hidden: true },
    h("input", { type: "checkbox", name: "reinstate" }),
    "They have come back",
  );
  return {
    title: "New customer",
    fields: [textField("Customer id", "id", {}, { required: true }), fieldsOf({}), reinstate],
    confirm: "Create",
    async act(data) {
      const id = data.get("id").trim();
      const page = path`/customers/${id}`;
      if (await exists(`/v1${page}`)) throw new Error(`There is already a customer ${id}.`);
      const options = { body: changesOf(data, {}), query: { reinstate: data.has("reinstate") } };
      await call("PUT", `/v1${page}`, options).catch((error) => {
        if (error.code !== "erased") throw error;
        reinstate.hidden = false;
        throw new Error(`Customer ${id} was erased. To use this id again, tick that they have come back.`);
      });
      go(`${page}?tab=record`);
      return `Customer ${id} was created.`;
    },
  };
}

export const newCustomerButton = () => asking("New customer", creating, { primary: true });
