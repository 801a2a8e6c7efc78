// Charts, drawn by Plotly. It reads tags in its labels, so only constants and numbers are ever passed to it.

import { fill, h } from "../dom.js";

export const COLOURS = {
  accent: "#0f6e6a",
  band: "rgba(15, 110, 106, 0.16)",
  past: "#93a7ab",
  second: "#c77d0a",
  danger: "#b3261e",
};

// By the time between ticks, in Plotly's terms: milliseconds, or "M1" for a month. An axis without a title shows time.
const TIME_FORMATS = [
  { dtickrange: [null, 43_200_000], value: "%H:%M\n%-d %b" },
  { dtickrange: [43_200_001, 1_300_000_000], value: "%-d %b\n%Y" },
  { dtickrange: ["M1", null], value: "%b\n%Y" },
];

let library;

/** Fetched when the first chart is needed, since it is large. */
function plotly() {
  library ??= new Promise((resolve, reject) => {
    const onerror = () => reject((library = null));
    document.head.append(h("script", { src: "console/plotly.js", onload: () => resolve(window.Plotly), onerror }));
  });
  return library;
}

export function chart(description, traces, { x, y, y2, small, legend, stacked } = {}) {
  const place = h(small ? "div.chart.small" : "div.chart", { role: "img", "aria-label": description });
  const axis = (title) => ({
    title: { text: title, font: { size: 12 } },
    gridcolor: "#edf1f1",
    zerolinecolor: "#c5d0d2",
    automargin: true,
    ticklabelstandoff: 4,
    fixedrange: true,
  });
  const layout = {
    margin: { l: 8, r: 8, t: 8, b: 8 },
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#58696e" },
    xaxis: { ...axis(x), showgrid: false, ...(!x && { tickformatstops: TIME_FORMATS }) },
    yaxis: { ...axis(y), rangemode: "tozero", hoverformat: ",.2f" },
    ...(y2 && {
      yaxis2: { ...axis(y2), overlaying: "y", side: "right", showgrid: false, zeroline: false, tickmode: "auto" },
    }),
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
    showlegend: legend ?? traces.length > 1,
    barmode: stacked ? "relative" : "group",
    hovermode: "x unified",
  };
  // A chart is drawn once it is on the page and has a size, and is let go when it leaves.
  const observer = new ResizeObserver(async () => {
    const Plotly = await plotly().catch(() => void fill(place, "The chart could not be loaded. Reload the page."));
    const size = { width: place.clientWidth, height: place.clientHeight };
    if (size.width) return Plotly?.react(place, traces, { ...layout, ...size }, { displayModeBar: false });
    if (place.isConnected) return;
    observer.disconnect();
    Plotly?.purge(place);
  });
  observer.observe(place);
  return place;
}

export const line = (name, x, y, color = COLOURS.accent) => ({ name, x, y, mode: "lines", line: { color, width: 2 } });
export const bars = (name, x, y, color = COLOURS.accent) => ({ name, x, y, type: "bar", marker: { color } });

export function band(name, x, lower, upper) {
  const edge = { x, mode: "lines", line: { width: 0, color: COLOURS.band } };
  return [
    { ...edge, name: "Low", y: lower, showlegend: false },
    { ...edge, name, y: upper, fill: "tonexty", fillcolor: COLOURS.band },
  ];
}

/** The API gives a meter's rows in its own zone, and a chart shows that clock. */
export const clockTime = (time) => time.slice(0, 19);

/** A line through rows that have a `start` and an `end`. It breaks where a value is null or a row is absent. */
export function brokenLine(name, rows, valueOf, color) {
  const points = rows.flatMap((row, at) => {
    const follows = !at || Date.parse(rows[at - 1].end) === Date.parse(row.start);
    return [...(follows ? [] : [[rows[at - 1].end, null]]), [row.start, valueOf(row)]];
  });
  const [times, values] = [points.map(([time]) => clockTime(time)), points.map(([, value]) => value)];
  // A value between two gaps has no line, so each has a dot too.
  return { ...line(name, times, values, color), mode: "lines+markers", marker: { size: 3 } };
}
