// The top of a file, with a choice above each column of what it holds.

import { h } from "../../dom.js";
import { words } from "../../format.js";
import { select } from "../../parts/widgets.js";

const HEAD_BYTES = 65_536;
const ROWS_SHOWN = 6;
const MAX_COLUMNS = 60;
const SEPARATORS = [",", ";", "\t", "|"];
const ENCODINGS = { "utf-16-le": "utf-16le", euc_kr: "euc-kr" };
const ROLES = {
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

function cellsOf(line, separator) {
  const cells = [""];
  let isQuoted = false;
  for (const character of line) {
    if (character === '"') isQuoted = !isQuoted;
    else if (character === separator && !isQuoted) cells.push("");
    else cells[cells.length - 1] += character;
  }
  return cells.map((cell) => cell.trim());
}

/** Reads the first rows of delimited text, here in the browser, so that no copy of them is kept. Else gives null. */
async function headOf(file, { format = "csv", encoding, separator, header_line: headerLine }) {
  const decoder = new TextDecoder(ENCODINGS[encoding] ?? encoding ?? "utf-8");
  const text = decoder.decode(await file.slice(0, HEAD_BYTES).arrayBuffer());
  if (format !== "csv" || /^\s*[[{<]|\0/.test(text)) return null;
  const lines = text.split(/\r\n?|\n/).slice((headerLine ?? 1) - 1);
  const filled = lines.filter((line) => line.trim()).slice(0, 100);
  const middle = filled[filled.length >> 1] ?? "";
  const widthBy = (mark) => cellsOf(middle, mark).length;
  const mark = separator ?? SEPARATORS.toSorted((a, b) => widthBy(b) - widthBy(a))[0];
  const rows = filled
    .map((line) => cellsOf(line, mark))
    .filter((row) => row.length >= widthBy(mark) - 1 && row.length > 1);
  return rows.length ? rows.slice(0, ROWS_SHOWN) : null;
}

/**
 * Lets the user point at columns, and writes their choices into `options`. A file that is not plain text shows the
 * names of its columns alone: those of its `interpretation`, or else `names`.
 */
export async function columnMap({ file, kind, interpretation = {}, names = [], options, onChange }) {
  const roles = ROLES[kind];
  const found = interpretation.columns ?? [];
  const head = roles && (await headOf(file, interpretation).catch(() => null));
  const rows = head ?? [found.length ? found.map((column) => column.name) : names];
  if (!roles || !rows[0].length || interpretation.layout === null) return null;

  const columns = rows[0].slice(0, MAX_COLUMNS).map((name, at) => {
    const isNamed = name && /\p{L}/u.test(name) && rows[0].indexOf(name) === rows[0].lastIndexOf(name);
    const key = head && !isNamed ? `#${at + 1}` : name;
    const use = found.find((column) => column.name === name);
    const labels = { "": use ? `Found: ${words(use.role).toLowerCase()}` : "Work it out", ...roles };
    const chooser = select(
      { "aria-label": `Column ${name || at + 1} holds`, onchange: () => choose(key, chooser.value) },
      labels,
    );
    return { key, chooser };
  });
  const each = h("input", {
    type: "checkbox",
    onchange: () => ((options.meter_column = each.checked ? ["each"] : []), show(), onChange()),
  });

  function choose(key, chosen) {
    for (const role of Object.keys(roles)) options[role] = (options[role] ?? []).filter((other) => other !== key);
    const takesSeveral = kind === "readings" && chosen.endsWith("_columns");
    if (chosen) options[chosen] = [...(takesSeveral ? options[chosen] : []), key];
    show();
    onChange();
  }

  function show() {
    for (const { key, chooser } of columns) {
      chooser.value = Object.keys(roles).find((role) => options[role]?.includes(key)) ?? "";
    }
    each.checked = options.meter_column?.[0] === "each";
  }

  show();
  const line = (row) =>
    h(
      "tr",
      columns.map((_, at) => h("td", row[at])),
    );
  const choosers = h(
    "tr",
    columns.map(({ chooser }) => h("td", chooser)),
  );
  return h(
    "div.stack",
    h("h3", "What each column holds"),
    h("div.scroll", { tabindex: 0 }, h("table.columns-map", h("tbody", choosers, rows.map(line)))),
    rows[0].length > MAX_COLUMNS && h("small", `The first ${MAX_COLUMNS} of ${rows[0].length} columns are shown.`),
    kind === "readings" && h("label.check", each, "There is a column for each meter, headed by its id"),
  );
}
