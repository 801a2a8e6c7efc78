// Who is told of alerts, and the log of what they were sent.

import { call, get, path } from "../../api.js";
import { fill, h } from "../../dom.js";
import { count, duration, entriesOf, moment } from "../../format.js";
import { acting, asking, showSecret } from "../../parts/dialogs.js";
import { list, pageOf } from "../../parts/list.js";
import { badge, card, checkbox, field, heading, link, loaded, notice, select } from "../../parts/widgets.js";
import { visit } from "../../visit.js";
import { EVENTS } from "./alert.js";

const WEBHOOKS = "/v1/ebike-monitor/webhooks";
const REFRESH_MS = 5000;
const SENT = { confirmed: "Confirmed alerts and their endings", all: "Every event" };
const DELIVERY_STATES = { pending: "Waiting", failed: "Given up on", delivered: "Delivered" };

const nameOf = (contact) => contact.description ?? contact.url;
const routeOf = (contact) => WEBHOOKS + path`/${contact.id}`;

const routingOf = ({ events, meter_attributes, fallback, escalate_after_s }) =>
  [
    SENT[events],
    ...Object.entries(meter_attributes).map(([name, values]) => `${name}: ${[values].flat().join(", ")}`),
    fallback && "Only meters without a contact of their own",
    escalate_after_s > 0 && `After ${duration(escalate_after_s)} without an acknowledgement`,
  ].filter(Boolean);

/** Adds the last error, since a message that is still being tried does not yet count as failed. */
async function withTrouble(contact) {
  if (!contact.pending) return contact;
  const { items } = await get(`${routeOf(contact)}/deliveries`, { status: "pending", limit: 20 });
  const attempt = items.map((delivery) => delivery.attempts.at(-1)).find((last) => last && !last.succeeded);
  return { ...contact, trouble: attempt && (attempt.error ?? `It answered ${attempt.status_code}.`) };
}

function stateOf(contact) {
  const log = (status, text) => h("small", link(path`/contacts/${contact.id}?status=${status}`, text));
  return [
    contact.paused ? badge("paused") : contact.trouble ? badge("failed", "Failing") : badge("active"),
    contact.trouble && h("small", contact.trouble),
    contact.pending > 0 && log("pending", `${count(contact.pending, "message")} waiting`),
    contact.failed > 0 && log("failed", `${count(contact.failed, "message")} given up on`),
  ];
}

function contactFields(contact) {
  const buildings = [contact?.meter_attributes.building ?? []].flat().join("\n");
  const hint = "A webhook's https address, or an Apprise address for e-mail, SMS or chat, such as mailtos://…";
  return [
    field("Name", h("input", { name: "description", required: true, value: contact?.description })),
    field(
      contact ? "New address (optional)" : "Address",
      h("input", { name: "address", required: !contact, autocomplete: "off" }),
      hint,
    ),
    field("Send", select({ name: "events" }, SENT, contact?.events)),
    field("Only these buildings, one on a line (optional)", h("textarea", { name: "buildings", rows: 2 }, buildings)),
    field(
      "Minutes to wait for an acknowledgement",
      h("input", {
        name: "minutes",
        type: "number",
        min: 0,
        step: "any",
        value: (contact?.escalate_after_s ?? 0) / 60,
      }),
      "At 0 this is a first contact.",
    ),
    checkbox("Only meters without a contact of their own", { name: "fallback", checked: contact?.fallback }),
  ];
}

function contactFrom(data, { building: _, ...otherAttributes } = {}) {
  const address = data.get("address").trim();
  const building = entriesOf(data.get("buildings"));
  return {
    ...(address && { [/^https?:/i.test(address) ? "url" : "apprise_url"]: address }),
    description: data.get("description"),
    events: data.get("events"),
    meter_attributes: { ...otherAttributes, ...(building.length && { building }) },
    escalate_after_s: Math.round(60 * data.get("minutes")),
    fallback: data.has("fallback"),
  };
}

function actionsOf(contact, reload) {
  const name = nameOf(contact);
  const send = (method, suffix, body) => call(method, routeOf(contact) + suffix, { body }).finally(reload);
  const own = (action) => ({ "data-id": `${action} ${contact.id}` });
  async function test() {
    const { succeeded, status_code, error } = await send("POST", "/test");
    if (!succeeded) throw new Error(`The test of ${name} failed. ${error ?? `It answered ${status_code}.`}`);
    return `${name} accepted a test message.`;
  }
  const pause = () => ({
    title: `${contact.paused ? "Resume" : "Pause"} ${name}?`,
    text: contact.paused ? "The messages that were kept are sent now." : "Alerts are kept for it, and not sent.",
    confirm: contact.paused ? "Resume" : "Pause",
    act: () =>
      send("PATCH", "", { paused: !contact.paused }).then(() => `${name} is ${contact.paused ? "resumed" : "paused"}.`),
  });
  const edit = () => ({
    title: `Edit ${name}`,
    fields: contactFields(contact),
    confirm: "Save",
    act: (data) => send("PATCH", "", contactFrom(data, contact.meter_attributes)).then(() => `${name} was saved.`),
  });
  const rotate = () => ({
    title: `A new signing secret for ${name}?`,
    text: "The old one goes on working for 24 hours.",
    confirm: "Make a new secret",
    act: async () => showSecret("signing secret", (await send("POST", "/rotate-secret")).secret),
  });
  const remove = () => ({
    title: `Delete ${name}?`,
    text: "It is told of no more alerts. Its log and its unsent messages go too.",
    confirm: "Delete",
    danger: true,
    act: () => send("DELETE", "").then(() => `${name} was deleted.`),
  });
  return h(
    "div.row",
    acting("Test", test, own("test")),
    asking("Edit", edit, own("edit")),
    asking(contact.paused ? "Resume" : "Pause", pause, own("pause")),
    contact.kind === "webhook" && asking("New secret", rotate, own("secret")),
    asking("Delete", remove, own("delete")),
  );
}

/** Messages fail and go through by themselves, so their counts are kept up to date. */
function keepUpToDate(listed, signal) {
  const timer = setInterval(() => document.hidden || listed.reload(), REFRESH_MS);
  signal.addEventListener("abort", () => clearInterval(timer));
}

export function contactsPage(_, signal) {
  const restored = h("div.stack");
  const resume = () => ({
    title: "Resume every contact?",
    text: "Do this only on the live installation. A copy would send real people old alerts.",
    confirm: "Resume them",
    danger: true,
    act: () =>
      call("POST", `${WEBHOOKS}/resume`).then(
        ({ resumed }) => (contacts.reload(), `${count(resumed, "contact")} resumed.`),
      ),
  });
  const contacts = list({
    search: "Search by name, address or building",
    async load(query) {
      const { items } = await get(WEBHOOKS);
      const isRestored = items.some((contact) => contact.paused_by_restore);
      fill(restored, isRestored && notice("warning", "A restore paused the contacts. ", asking("Resume them", resume)));
      const page = pageOf(items, query, (contact) => [nameOf(contact), contact.url, ...routingOf(contact)].join(" "));
      return { ...page, items: await Promise.all(page.items.map(withTrouble)) };
    },
    columns: {
      Contact: (contact) => [link(path`/contacts/${contact.id}`, nameOf(contact)), h("small", contact.url)],
      "Is told of": (contact) => routingOf(contact).map((text, at) => h(at ? "small" : "div", text)),
      State: stateOf,
      Actions: (contact) => actionsOf(contact, contacts.reload),
    },
    nothing: "Nobody is told of alerts, which only wait in the queue. Add your safety desk.",
  });
  keepUpToDate(contacts, signal);
  const add = () => ({
    title: "Add a contact",
    fields: contactFields(),
    confirm: "Add the contact",
    async act(data) {
      const { secret } = await call("POST", WEBHOOKS, { body: contactFrom(data) });
      contacts.reload();
      return secret ? showSecret("signing secret", secret) : "The contact was added. Send it a test.";
    },
  });
  return [
    heading(
      "Alert contacts",
      "Who is told, by webhook, e-mail, SMS or chat.",
      asking("Add a contact", add, { primary: true }),
    ),
    restored,
    h("section.card", contacts),
  ];
}

export function deliveriesPage(id, signal) {
  const here = visit;
  const route = routeOf({ id });
  const replay = (suffix, outcome) => () =>
    call("POST", route + suffix).then((reply) => (log.reload(), outcome(reply)));
  const log = list({
    route: `${route}/deliveries`,
    filters: {
      status: {
        label: "Show",
        options: { "": "All", ...DELIVERY_STATES },
      },
    },
    columns: {
      Queued: (delivery) => moment(delivery.queued_at),
      Event: (delivery) => link(path`/alerts/${delivery.alert_id}`, EVENTS[delivery.type]),
      State: (delivery) => [
        badge(delivery.status, DELIVERY_STATES[delivery.status]),
        h("small", delivery.attempts.at(-1)?.error),
      ],
      Tries: (delivery) => delivery.tries,
      Actions: ({ id: own }) =>
        acting(
          "Send again",
          replay(`/deliveries/${own}/replay`, () => "It was queued again."),
          { "data-id": own },
        ),
    },
    nothing: "Nothing has been sent to this contact yet.",
  });
  keepUpToDate(log, signal);
  const all = acting(
    "Send all that are undelivered",
    replay("/replay", ({ queued }) => `${count(queued, "message")} queued.`),
  );
  return [
    loaded(async () => heading(nameOf(await get(route)), link("/contacts", "All contacts"), all, here)),
    card("Messages", log),
  ];
}
