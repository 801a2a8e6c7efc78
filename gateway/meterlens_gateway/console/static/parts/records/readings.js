// The readings of a customer or a meter, added up over the meters, with what is missing from each sum.

import { everyItem, path } from "../../api.js";
import { DAY_MS } from "../../clock.js";

const MIN_COVERAGE = 0.99;
// How far a replacement's first day may lie before, and after, the old meter's last: as the services judge it.
const MAX_OVERLAP_MS = 2 * DAY_MS;
const MAX_GAP_MS = 14 * DAY_MS;

export const tenuresAt = (meterId) => everyItem(path`/v1/meters/${meterId}/tenures`);

/** When each meter was read, and when it should have been: to the end of the tenure, unless it was replaced. */
async function servicesOf(subject, days) {
  const [kind, id] = subject.split("/").map(decodeURIComponent);
  const read = days.filter((row) => row.coverage > 0);
  const lives = [...Map.groupBy(read, (row) => row.meter_id)].map(([meterId, rows]) => ({
    meterId,
    first: Date.parse(rows[0].start),
    last: Date.parse(rows.at(-1).end),
  }));
  const replaces = (next, old) =>
    next.first > old.first + DAY_MS && next.first >= old.last - MAX_OVERLAP_MS && next.first <= old.last + MAX_GAP_MS;
  const services = lives.map(async (life) => {
    const end = lives.some((next) => replaces(next, life)) ? life.last : Infinity;
    const isShared = kind === "customers" && lives.length > 1;
    const tenures = isShared ? (await tenuresAt(life.meterId)).filter((one) => one.customer_id === id) : [{}];
    return tenures.map(({ since, until }) => ({
      ...life,
      since: Math.max(life.first, since ? Date.parse(since) : 0),
      until: Math.min(end, until ? Date.parse(until) : Infinity),
    }));
  });
  return (await Promise.all(services)).flat();
}

function summed(rows, services) {
  const [start, end] = [rows[0].start, rows[0].end].map(Date.parse);
  const read = rows.filter((row) => row.coverage > 0);
  const sum = (column) => read.reduce((total, row) => total + (row[column] ?? 0), 0);
  const lacking = services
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
  const services = await servicesOf(subject, await everyItem(route, { step: "day" }));
  async function periods(query) {
    const rows = Map.groupBy(await everyItem(route, query), (row) => Date.parse(row.start));
    return [...rows].sort(([one], [other]) => one - other).map(([, together]) => summed(together, services));
  }
  const until = services.length ? new Date(Math.max(...services.map(({ last }) => last))).toISOString() : null;
  return { until, meters: new Set(services.map(({ meterId }) => meterId)).size, periods };
}
