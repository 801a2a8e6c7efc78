// Who may use Meterlens, and what they did: people, keys and the audit log.

import { call, get, path } from "../../api.js";
import { bounds } from "../../clock.js";
import { h } from "../../dom.js";
import { moment, ROLES } from "../../format.js";
import { asking, showSecret } from "../../parts/dialogs.js";
import { list } from "../../parts/list.js";
import { dayInput } from "../../parts/period.js";
import { badge, card, checkbox, field, heading, link, loaded } from "../../parts/widgets.js";

const VERBS = { GET: "Read", POST: "Sent", PUT: "Changed", PATCH: "Changed", DELETE: "Deleted" };

const activityLink = ({ id, name }) => link(path`/audit?who=${id}`, name);

function peopleCard() {
  const signOut = (person) => ({
    title: `Sign ${person.name} out everywhere?`,
    text: "To keep them out, first take them out of their groups at your sign-in provider.",
    confirm: "Sign them out",
    act: () => call("DELETE", path`/v1/staff/${person.id}/sessions`).then(() => `${person.name} was signed out.`),
  });
  const people = list({
    name: "people",
    route: "/v1/staff",
    search: "Search people",
    columns: {
      Person: (person) => [activityLink(person), h("small", person.email)],
      Roles: (person) => person.roles.map((role) => ROLES[role]).join(", "),
      "Last signed in": (person) => moment(person.signed_in_at),
      Actions: (person) => asking("Sign out everywhere", () => signOut(person), { "data-id": person.id }),
    },
    nothing: "Nobody has signed in with a work account yet.",
  });
  return card("People", people);
}

function newKey(onMade) {
  const scopes = loaded(async () => {
    const names = (await get("/openapi.json")).components.schemas.KeyRequest.properties.scopes.items.enum;
    const box = (value) => checkbox(value, { name: "scopes", value });
    return h("fieldset", h("legend", "Scopes"), names.map(box));
  });
  return {
    title: "A new key",
    fields: [
      field("Name", h("input", { name: "name", required: true })),
      scopes,
      field("Only for meter (optional)", h("input", { name: "meter_id" })),
      field("Last day (optional)", dayInput("until")),
    ],
    confirm: "Create key",
    async act(data) {
      const body = { name: data.get("name"), scopes: data.getAll("scopes"), meter_id: data.get("meter_id") || null };
      if (!body.scopes.length) throw new Error("Choose at least one scope.");
      const { key } = await call("POST", "/v1/keys", {
        body: { ...body, expires_at: bounds({ last: data.get("until") }).to },
      });
      onMade();
      showSecret("key", key);
    },
  };
}

function keysCard() {
  const revoke = (key) => ({
    title: `Revoke ${key.name}?`,
    text: "Whatever uses it stops working at once, for good.",
    confirm: "Revoke the key",
    danger: true,
    act: () => call("DELETE", path`/v1/keys/${key.id}`).then(() => (keys.reload(), `${key.name} was revoked.`)),
  });
  function stateOf(key) {
    if (key.revoked_at) return badge("revoked");
    if (key.expires_at && new Date(key.expires_at) < Date.now()) return badge("revoked", "Expired");
    return asking("Revoke", () => revoke(key), { "data-id": key.id });
  }
  const keys = list({
    name: "keys",
    route: "/v1/keys",
    search: "Search keys",
    columns: {
      Name: (key) => [activityLink(key), h("small", key.id)],
      Scopes: (key) => [key.scopes.join(", "), key.meter_id && h("small", `Meter ${key.meter_id} alone`)],
      Made: (key) => [moment(key.created_at), key.expires_at && h("small", `Until ${moment(key.expires_at)}`)],
      State: stateOf,
    },
    nothing: "No stored keys. Give each system that calls Meterlens a key of its own.",
  });
  return card(["API keys", asking("New key", () => newKey(keys.reload), { primary: true })], keys);
}

export const accessPage = () => [heading("Access", "People sign in, and programs use keys."), peopleCard(), keysCard()];

export function auditPage() {
  const entries = list({
    filters: {
      subject_id: { label: "Customer, meter or key", type: "search" },
      who: { label: "Id of the person or key that acted", type: "search" },
      from: { label: "From", type: "date" },
      to: { label: "To", type: "date" },
    },
    load: ({ who, from, to, ...query }) =>
      get("/v1/audit", { ...query, key_id: who, ...bounds({ first: from, last: to }) }),
    columns: {
      When: (entry) => moment(entry.time),
      Who: (entry) => activityLink({ id: entry.key_id, name: entry.name ?? entry.key_id }),
      What: (entry) => (entry.route.startsWith("/auth") ? "Signed in" : [VERBS[entry.method], h("small", entry.route)]),
      About: (entry) => entry.subject_id,
      Outcome: (entry) => (entry.status < 400 ? "Done" : badge("failed", entry.status < 500 ? "Refused" : "Failed")),
    },
    nothing: "Nothing has been logged yet.",
    rows: 50,
  });
  return [heading("Audit log", "Who read or changed what."), h("section.card", entries)];
}
