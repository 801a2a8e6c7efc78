// Whose a meter was, is and will be: handing it over, and correcting a wrong customer or date.

import { call, everyItem, path, session } from "../../api.js";
import { dayIn, dayText, midnight } from "../../clock.js";
import { moment } from "../../format.js";
import { asking } from "../../parts/dialogs.js";
import { shortList } from "../../parts/list.js";
import { dayInput } from "../../parts/period.js";
import { textField } from "../../parts/records/record-form.js";
import { badge, card, field } from "../../parts/widgets.js";
import { customerLink } from "../records.js";
import { knownCustomer } from "./form.js";

const zoneOf = (meter) => meter.timezone ?? "UTC";
const isBooked = ({ since }) => Date.parse(since) > Date.now();
const save = (meter, body) => call("PUT", path`/v1/meters/${meter.id}`, { body });

export function tenuresCard(meter, reload) {
  const mayChange = session.may("records:write");
  // The API finds a tenure by its date, or else takes the present one.
  const isCorrectable = (one) => one.customer_id && (one.since || !one.until || Date.parse(one.until) > Date.now());
  const columns = {
    Customer: (one) => [customerLink(one.customer_id) ?? "Nobody", " ", isBooked(one) && badge("booked")],
    From: (one) => (one.since ? moment(one.since, zoneOf(meter)) : "The start"),
    Until: (one) => (one.until ? moment(one.until, zoneOf(meter)) : "Further notice"),
    ...(mayChange && {
      Actions: (one) => isCorrectable(one) && asking("Correct", () => correcting(meter, one, reload)),
    }),
  };
  async function tenures() {
    const found = await everyItem(path`/v1/meters/${meter.id}/tenures`);
    return found.some((one) => one.customer_id) ? found : [];
  }
  const content = shortList("tenures", tenures, columns, "It is nobody's.");
  return card(["Whose it is", mayChange && asking("Hand over", () => handingOver(meter, reload))], content);
}

const handingOver = (meter, reload) => ({
  title: `Hand over meter ${meter.id}`,
  text: "From that day on, its readings and alerts are the new customer's. The earlier ones stay whose they were.",
  fields: [
    textField("New customer's id", "customer", {}, {}, "Leave it empty if the home is vacant."),
    field("From", dayInput("since", { required: true, value: dayIn(Date.now(), zoneOf(meter)) })),
  ],
  confirm: "Hand it over",
  danger: true,
  async act(data) {
    const customer = await knownCustomer(data);
    const day = data.get("since");
    await save(meter, { customer_id: customer, customer_since: midnight(day, zoneOf(meter)) }).catch((error) => {
      if (error.code !== "conflict") throw error;
      throw new Error("That would take time that is already a customer's. If what is stored is wrong, use Correct.");
    });
    reload();
    return `Meter ${meter.id} is ${customer ? `customer ${customer}'s` : "vacant"} from ${dayText(day)}.`;
  },
});

function correcting(meter, tenure, reload) {
  const day = tenure.since ? dayIn(tenure.since, zoneOf(meter)) : "";
  return {
    title: "Correct a mistake",
    text: "Change the customer or the day. That time's readings and alerts go with it. For a move, use Hand over.",
    fields: [
      textField("Customer id", "customer", { customer: tenure.customer_id }, { required: true }),
      field("From", dayInput("since", { value: day, required: Boolean(day) })),
    ],
    confirm: "Correct it",
    danger: true,
    async act(data) {
      const customer = await knownCustomer(data);
      const isMoved = data.get("since") !== day;
      if (isMoved === (customer !== tenure.customer_id))
        throw new Error("Change either the customer or the day, one at a time.");
      const since = isMoved ? midnight(data.get("since"), zoneOf(meter)) : tenure.since;
      const body = { customer_id: customer, corrects_customer: true, ...(since && { customer_since: since }) };
      await save(meter, body);
      reload();
      return "It was corrected.";
    },
  };
}
