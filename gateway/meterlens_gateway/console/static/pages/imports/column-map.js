// The top of a file, with a choice above each column of what it holds.

import { h } from "../../dom.js";
import { checkbox, select } from "../../parts/widgets.js";
import { roleName } from "./wording.js";

const SERIES_ROLES = {
  readings: {
    time_column: "Time",
    meter_column: "Meter",
    import_columns: "Energy used",
    export_columns: "Energy exported",
    channel_column: "Direction",
  },
  power: { time_column: "Time", meter_column: "Meter", import_columns: "Power" },
  weather: { time_column: "Time", meter_column: "Site", import_columns: "Temperature" },
};

/** For readings, power and weather, each role is an option. Several columns of energy are summed. */
function seriesRoles(kind, options) {
  const labels = SERIES_ROLES[kind];
  return {
    labels,
    of: (column) => Object.keys(labels).find((role) => options[role]?.includes(column)),
    give(column, chosen) {
      for (const role of Object.keys(labels)) options[role] = (options[role] ?? []).filter((other) => other !== column);
      const takesSeveral = kind === "readings" && chosen.endsWith("_columns");
      if (chosen) options[chosen] = [...(takesSeveral ? options[chosen] : []), column];
    },
  };
}

/** For records, each role is a field, and one option lists them all as `field=column`. */
function recordRoles(fields, options) {
  const pairs = () => (options.field_columns ?? []).map((choice) => choice.split(/=(.*)/s, 2));
  return {
    labels: Object.fromEntries(fields.map((name) => [name, roleName(name)])),
    of: (column) => pairs().find(([, own]) => own === column)?.[0],
    give(column, chosen) {
      const others = pairs().filter(([name, own]) => name !== chosen && own !== column);
      options.field_columns = [...others, ...(chosen ? [[chosen, column]] : [])].map((pair) => pair.join("="));
    },
  };
}

/** Lets the user point at the columns of a file's `firstRows`, and writes their choices into `options`. */
export function columnMap({ kind, firstRows, interpretations = [], options, onChange }) {
  const { part, columns, column_count: columnCount, fields } = firstRows ?? {};
  if (!columns?.length) return null;
  const roles = SERIES_ROLES[kind] ? seriesRoles(kind, options) : recordRoles(fields, options);
  const found = interpretations.find((one) => one.part === part)?.columns ?? [];

  const choosers = columns.map(({ name, option_value: column }) => {
    const use = found.find((one) => one.name === name);
    const onchange = ({ target }) => (roles.give(column, target.value), show(), onChange());
    const labels = { "": use ? `Found: ${roleName(use.role)}` : "Work it out", ...roles.labels };
    return select({ "aria-label": `Column ${name} holds`, onchange }, labels);
  });
  const eachMeter = checkbox("There is a column for each meter, headed by its id", {
    onchange: ({ target }) => ((options.meter_column = target.checked ? ["each"] : []), show(), onChange()),
  });

  function show() {
    columns.forEach((column, at) => (choosers[at].value = roles.of(column.option_value) ?? ""));
    eachMeter.control.checked = options.meter_column?.[0] === "each";
  }

  show();
  const line = (tag, cellOf) =>
    h(
      "tr",
      columns.map((column, at) => h(tag, cellOf(column, at))),
    );
  const head = h(
    "thead",
    line("td", (_, at) => choosers[at]),
    line("th", ({ name }) => name),
  );
  const body = columns[0].cells.map((_, row) => line("td", ({ cells }) => cells[row]));
  return h(
    "div.stack",
    h("h3", "What each column holds", part && h("span.muted", ` in ${part}`)),
    h("div.scroll", { tabindex: 0 }, h("table.columns-map", head, h("tbody", body))),
    columnCount > columns.length && h("small", `The first ${columns.length} of ${columnCount} columns are shown.`),
    kind === "readings" && eachMeter,
  );
}
