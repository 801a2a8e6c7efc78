// Days on a meter's clock, which need not be the browser's. A day is text such as "2026-01-31".

export const DAY_MS = 86400e3;

export const addDays = (day, days) => new Date(Date.parse(day) + days * DAY_MS).toISOString().slice(0, 10);

/** The Swedish format is ISO's, with a space before the time. */
const clockIn = (time, timeZone) => new Date(time).toLocaleString("sv", { timeZone });

export const dayIn = (time, zone) => clockIn(time, zone).slice(0, 10);
export const lastDayBefore = (end, zone) => dayIn(Date.parse(end) - 1000, zone);

/** The first moment of a day. The zone's offsets before and after it are both tried, since the clocks may change. */
export function midnight(day, zone) {
  const offset = (time) => Date.parse(`${clockIn(time, zone).replace(" ", "T")}Z`) - time;
  const utc = Date.parse(day);
  const tried = [-DAY_MS, DAY_MS].map((shift) => utc - offset(utc + shift));
  return new Date(Math.min(...tried.filter((time) => dayIn(time, zone) >= day))).toISOString();
}

/** Turns a first and a last day, either of which may be empty, into `from` and `to`. No zone means the browser's. */
export function bounds({ first, last }, zone) {
  if (first && last && first > last) throw new Error("The last day is before the first.");
  return { from: first ? midnight(first, zone) : undefined, to: last ? midnight(addDays(last, 1), zone) : undefined };
}

const DAYS = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeZone: "UTC" });

export const dayText = (day) => DAYS.format(new Date(day));
export const periodText = (start, end, zone) =>
  `${dayText(dayIn(start, zone))} to ${dayText(lastDayBefore(end, zone))}`;
