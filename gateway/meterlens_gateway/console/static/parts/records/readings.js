// The readings of a customer or a meter, added up over the meters, with what is missing from each sum.

import { everyItem } from "../../api.js";

const MIN_COVERAGE = 0.99;

/** When each meter should have been read: from its first reading to the end of the tenure, unless it was replaced. */
function dueTimes(days, tenures) {
  return tenures.flatMap(({ meter_id: meterId, since, until, replaced_by: successor }) => {
    const end = until ? Date.parse(until) : Infinity;
    const isOwn = (row) => row.meter_id === meterId && !(Date.parse(row.end) <= Date.parse(since));
    const own = days.filter((row) => isOwn(row) && Date.parse(row.start) < end);
    if (!own.length) return [];
    return { meterId, since: Date.parse(own[0].start), until: successor ? Date.parse(own.at(-1).end) : end };
  });
}

function summed(rows, due) {
  const [start, end] = [rows[0].start, rows[0].end].map(Date.parse);
  const read = rows.filter((row) => row.coverage > 0);
  const sum = (column) => read.reduce((total, row) => total + (row[column] ?? 0), 0);
  const lacking = due
    .filter(({ since, until }) => since < end && until > start)
    .map(({ meterId }) => meterId)
    .filter((meterId) => !read.some((row) => row.meter_id === meterId && row.coverage >= MIN_COVERAGE));
  const has = (...flags) => read.some((row) => flags.includes(row.quality));
  const states = {
    missing: !read.length,
    implausible: has("implausible"),
    partial: lacking.length > 0,
    estimated: has("estimated", "substituted"),
    read: true,
  };
  const state = Object.keys(states).find((name) => states[name]);
  return {
    start: rows[0].start,
    end: rows[0].end,
    imported: sum("import_kwh"),
    exported: sum("export_kwh"),
    state,
    lacking,
  };
}

/**
 * `subject` is `customers/ID` or `meters/ID`, already encoded. The result has `until`, the end of the last day that was
 * read, or null; `meters`, how many were read; and `periods(query)`, their sums in order of time.
 */
export async function readingsOf(subject) {
  const route = `/v1/${subject}/readings`;
  const [allDays, tenures] = await Promise.all([
    everyItem(route, { step: "day" }),
    subject.startsWith("customers/") && everyItem(`/v1/${subject}/tenures`),
  ]);
  const days = allDays.filter((row) => row.coverage > 0);
  const due = dueTimes(days, tenures || [{ meter_id: days[0]?.meter_id }]);
  async function periods(query) {
    const rows = Map.groupBy(await everyItem(route, query), (row) => Date.parse(row.start));
    return [...rows].sort(([one], [other]) => one - other).map(([, together]) => summed(together, due));
  }
  const last = days.reduce((latest, row) => Math.max(latest, Date.parse(row.end)), -Infinity);
  const until = days.length ? new Date(last).toISOString() : null;
  return { until, meters: new Set(days.map((row) => row.meter_id)).size, periods };
}
