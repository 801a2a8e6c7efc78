// A customer's tariffs, and what the others would have cost them.

import { call, everyItem, get, path, session } from "../../api.js";
import { dayIn, dayText, periodText } from "../../clock.js";
import { h } from "../../dom.js";
import { money } from "../../format.js";
import { asking } from "../../parts/dialogs.js";
import { shortList } from "../../parts/list.js";
import { dayInput } from "../../parts/period.js";
import { plain } from "../../parts/plain.js";
import { badge, card, field, loaded, select } from "../../parts/widgets.js";

export const tariffsPart = (account, reload) =>
  h(
    "div.columns",
    session.may("appliances:read") &&
      card(
        "Compare tariffs",
        loaded(() => comparison(account)),
      ),
    card(
      "Their tariffs",
      loaded(() => assignments(account, reload)),
    ),
  );

function difference({ is_current: isCurrent, saving, currency }) {
  if (isCurrent) return badge("good", "Their tariff");
  return saving != null && `${money(Math.abs(saving), currency)} ${saving < 0 ? "more" : "less"}`;
}

async function comparison({ subject, zone }) {
  const { start, end, items, notes } = await get(`/v1/nilm/${subject}/tariff-comparison`);
  const columns = {
    Tariff: (tariff) => tariff.name,
    "Estimated cost": ({ cost, currency, detail }) =>
      cost == null ? h("small", plain(detail)) : money(cost, currency),
    "Against theirs": difference,
  };
  return [
    h("p", `What their energy from ${periodText(start, end, zone)} would have cost.`),
    items.length > 0 && shortList("compared", items, columns),
    h("small", plain(notes.join(" "))),
  ];
}

async function assignments({ subject, zone }, reload) {
  const route = `/v1/nilm/${subject}/tariffs`;
  const [held, tariffs] = await Promise.all([everyItem(route), everyItem("/v1/nilm/tariffs")]);
  const names = Object.fromEntries(tariffs.map(({ id, name, closed }) => [id, closed ? `${name} (closed)` : name]));
  const change = (method, since, body) => call(method, route + path`/${since}`, { body }).then(reload);
  const assign = () => ({
    title: "Assign a tariff",
    text: "It prices their energy from that day until their next tariff.",
    fields: [
      field("Tariff", select({ name: "tariff", required: true }, { "": "Choose…", ...names })),
      field("From", dayInput("since", { required: true, value: dayIn(Date.now(), zone) })),
    ],
    confirm: "Assign it",
    async act(data) {
      await change("PUT", data.get("since"), { tariff_id: data.get("tariff") });
      return `They have ${names[data.get("tariff")]} from ${dayText(data.get("since"))}.`;
    },
  });
  const remove = ({ since, tariff_id: id }) => ({
    title: `Remove ${names[id]} from ${dayText(since)}?`,
    text: "Those days are then priced by the tariff before it, if there is one.",
    confirm: "Remove it",
    danger: true,
    act: () => change("DELETE", since).then(() => "The tariff was removed."),
  });
  const mayChange = session.may("records:write");
  const columns = {
    From: (one) => dayText(one.since),
    Tariff: (one) => names[one.tariff_id],
    ...(mayChange && { Actions: (one) => asking("Remove", () => remove(one)) }),
  };
  return [
    shortList("held", held.toReversed(), columns, "They have no tariff, so their energy has no cost here."),
    mayChange && tariffs.length > 0 && h("div", asking("Assign a tariff", assign)),
  ];
}
