// What the detector saw: the load's waveform, its power since, and the measures that decided it.

import { h } from "../../dom.js";
import { number, words } from "../../format.js";
import { COLOURS, chart, line } from "../../parts/charts.js";
import { facts } from "../../parts/widgets.js";

export function evidenceOf({ evidence, onset }) {
  const { voltage_v: volts, current_a: amps, power } = evidence;
  const degrees = volts.map((_, index) => (360 * index) / volts.length);
  const minutes = power.map((point) => (Date.parse(point.time) - Date.parse(onset)) / 60e3);
  const titled = (title, traces, axes) => h("div", h("h3", title), chart(title, traces, { ...axes, small: true }));
  const waveform = [line("Current", degrees, amps), { ...line("Voltage", degrees, volts, COLOURS.past), yaxis: "y2" }];
  const curve = {
    ...line(
      "Power",
      minutes,
      power.map((point) => point.power_w),
    ),
    mode: "lines+markers",
  };
  const deciding = evidence.deciding_features.map((name) => [words(name), number(evidence.features[name], 2)]);
  return [
    h(
      "div.tiles",
      titled("Waveform", waveform, { x: "Degrees", y: "A", y2: "V" }),
      titled("V-I trajectory", [line("Current", [...volts, volts[0]], [...amps, amps[0]])], { x: "V", y: "A" }),
    ),
    titled("Power since the plug-in", [curve], { x: "Minutes", y: "W" }),
    h("h3", "What decided it"),
    facts(Object.fromEntries(deciding)),
  ];
}
