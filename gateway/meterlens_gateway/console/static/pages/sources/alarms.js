// Sources' alarms, and who is told of them.

import { call, get, path } from "../../api.js";
import { fill, h } from "../../dom.js";
import { count, moment } from "../../format.js";
import { acting, asking, showSecret } from "../../parts/dialogs.js";
import { list } from "../../parts/list.js";
import { badge, field, link, notice, table } from "../../parts/widgets.js";
import { forStaff } from "../imports/wording.js";

const CONTACTS = "/v1/source-contacts";
export const ALARMS = {
  missing: "File missing",
  refused: "File refused",
  incomplete: "File not complete",
  unreachable: "Cannot fetch",
  restored: "Restored copy",
};

/** Names the sources that have alarms. It appears only if there are any. */
export function alarmNotice() {
  const place = h("div.stack");
  const show = ({ items }) => {
    const names = [...new Set(items.map(({ source }) => source))];
    const links = names.flatMap((name, at) => [at > 0 && ", ", link(path`/sources/${name}`, name)]);
    if (names.length) fill(place, notice("warning", "Sources with an alarm: ", links));
  };
  get("/v1/source-alarms").then(show, () => {}); // the page's own request tells of an outage
  return place;
}

export function alarmTable(alarms, reload) {
  const dismiss = (id) => call("DELETE", `/v1/source-alarms/${id}`).then(() => (reload(), "The alarm was dismissed."));
  return table(alarms, {
    Alarm: ({ kind, raised_at: time }) => [badge("failed", ALARMS[kind]), h("small", moment(time))],
    Cause: ({ detail, file_name: name, import_id: id }) => [
      id ? link(path`/imports/${id}`, `See why ${name ?? "the file"} was refused`) : forStaff(detail),
      !id && name && h("small", name),
    ],
    Actions: ({ id }) => acting("Dismiss", () => dismiss(id), { "data-id": id }),
  });
}

export function contactList() {
  const routeOf = (name) => CONTACTS + path`/${name}`;
  async function test(name) {
    const { succeeded, error } = await call("POST", `${routeOf(name)}/test`);
    if (!succeeded) throw new Error(`The test of ${name} failed. ${error}`);
    return `${name} accepted a test message.`;
  }
  const remove = (name) => ({
    title: `Delete ${name}?`,
    text: "It is told of no more alarms.",
    confirm: "Delete",
    danger: true,
    act: () => call("DELETE", routeOf(name)).then(() => (contacts.reload(), `${name} was deleted.`)),
  });
  const add = () => ({
    title: "Add a contact",
    fields: [
      field(
        "Name",
        h("input", { name: "name", required: true }),
        "A name that is listed already gets the new address.",
      ),
      field(
        "Address",
        h("input", { name: "address", required: true, autocomplete: "off" }),
        "A webhook's https address, or an Apprise address for e-mail, SMS or chat, such as mailtos://…",
      ),
    ],
    confirm: "Add the contact",
    async act(data) {
      const address = data.get("address").trim();
      const body = { [/^https?:/i.test(address) ? "url" : "apprise_url"]: address };
      const { secret } = await call("PUT", routeOf(data.get("name").trim()), { body });
      contacts.reload();
      return secret ? showSecret("signing secret", secret) : "The contact was saved. Send it a test.";
    },
  });
  const contacts = list({
    name: "contacts",
    all: () => get(CONTACTS),
    columns: {
      Contact: ({ name, destination }) => [name, h("small", destination)],
      State: ({ error, pending }) => [
        error ? [badge("failed", "Failing"), h("small", error)] : badge("active"),
        pending > 0 && h("small", `${count(pending, "message")} waiting`),
      ],
      Actions: ({ name }) =>
        h(
          "div.row",
          acting("Test", () => test(name), { "data-id": `test ${name}` }),
          asking("Delete", () => remove(name), { "data-id": `delete ${name}` }),
        ),
    },
    nothing: "Nobody is told of alarms. They only show here and on the overview.",
  });
  return h("section.card", contacts, h("div.row", asking("Add a contact", add)));
}
