// An import's receipt, or a dry run's.

import { path } from "../../api.js";
import { h } from "../../dom.js";
import { count, kwh, moment, number, words } from "../../format.js";
import { shortList } from "../../parts/list.js";
import { facts, link, notice, table } from "../../parts/widgets.js";
import { forStaff, roleName } from "./wording.js";

const MAX_PARTS_SHOWN = 5;
const REMARKS = {
  rejected: "Rejected",
  implausible: "Implausible, and kept from the models",
  duplicates: "Gave way to another row",
  empty: "Blank cells",
  register_events: "Register events",
  skipped: "Lines that are not data",
};

function reading(part) {
  const yesNo = (value) => value != null && (value ? "Day first" : "Month first");
  return [
    facts({
      Part: part.part,
      Format: words(part.format),
      Encoding: part.encoding,
      "Header on line": part.header_line,
      "Time zone": part.timezone,
      Dates: yesNo(part.day_first),
      "Times mark": part.stamp && `The ${part.stamp}`,
      Values: part.values && (part.values === "register" ? "A running total" : "Per interval"),
    }),
    part.columns.length > 0 &&
      table(part.columns, {
        Column: (c) => c.name,
        "Read as": (c) => roleName(c.role),
        Detail: (c) => c.detail && forStaff(c.detail),
      }),
  ];
}

function folded(name, title, { count: total, items }, columns) {
  const rest = total > items.length && h("small", `Only the first ${number(items.length)} are listed.`);
  return total > 0 && h("details", h("summary", `${title}: ${number(total)}`), shortList(name, items, columns), rest);
}

/** `name` keeps the places of its lists apart from those of another receipt on the page. */
export function receiptView(receipt, name = "receipt") {
  const moreParts = receipt.interpretation.length - MAX_PARTS_SHOWN;
  const zone = receipt.interpretation.find((part) => part.timezone?.includes("/"))?.timezone ?? "UTC";
  const at = (time) => time && moment(time, zone);
  const meter = ({ meter_id: id }) => (receipt.dry_run ? id : link(path`/meters/${id}`, id));
  const period = { Meter: meter, From: (row) => at(row.start), To: (row) => at(row.end) };
  const lines = {
    Line: (remark) => [remark.part, remark.line].filter(Boolean).join(": "),
    Reason: (remark) => forStaff(remark.reason),
  };
  const some = (value, shown = number(value)) => value > 0 && shown;
  return [
    receipt.warnings.map((warning) => notice("warning", forStaff(warning))),
    receipt.rejected?.count > 0 &&
      notice("warning", `${count(receipt.rejected.count, "value")} could not be used. See below.`),
    facts({
      Rows: number(receipt.rows),
      Meters: some(receipt.meters),
      "Energy used": receipt.import_kwh != null && `${number(receipt.import_kwh, 1)} kWh`,
      Exported: some(receipt.export_kwh, kwh(receipt.export_kwh)),
      [`From (${zone})`]: at(receipt.first_start),
      To: at(receipt.last_end),
      Interval: receipt.interval_minutes && `${receipt.interval_minutes.join(", ")} min`,
      "New readings": some(receipt.new),
      Unchanged: some(receipt.unchanged),
      Revised: some(receipt.revised),
      "Kept out by finer readings": some(receipt.withheld),
      "Left out as erased": some(receipt.erased),
      Estimated: some(receipt.estimated),
      "New meters": some(receipt.meters_created),
      "New customers": some(receipt.customers_created),
    }),
    h(
      "details",
      h("summary", "How the file is read"),
      h("div.stack", receipt.interpretation.slice(0, MAX_PARTS_SHOWN).map(reading)),
      moreParts > 0 && h("small", `And ${count(moreParts, "more part")}.`),
    ),
    receipt.row_kinds?.items.length > 0 &&
      table(receipt.row_kinds.items, {
        "Kind of row": (kind) => kind.name,
        "Read as": (kind) => roleName(kind.role),
        Rows: (kind) => number(kind.rows),
      }),
    receipt.preview?.length > 0 &&
      h("details", h("summary", "The first readings"), table(receipt.preview, { ...period, kWh: (row) => row.kwh })),
    receipt.gaps && folded(`${name}.gaps`, "Gaps", receipt.gaps, period),
    Object.entries(REMARKS).map(
      ([kind, title]) => receipt[kind] && folded(`${name}.${kind}`, title, receipt[kind], lines),
    ),
  ];
}
