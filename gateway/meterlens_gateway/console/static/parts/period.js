// Choosing a period by its first and last day.

import { dayIn, lastDayBefore } from "../clock.js";
import { h } from "../dom.js";
import { visit } from "../visit.js";
import { field, toggle } from "./widgets.js";

export const STEPS = { hour: "Hours", day: "Days", month: "Months" };

export const dayInput = (name, attributes) =>
  h("input", { name, type: "date", min: "1971-01-01", max: "2099-12-31", ...attributes });

export const dayFields = (attributes) => [
  field("First day", dayInput("first", attributes)),
  field("Last day", dayInput("last", attributes)),
];

/**
 * A form that keeps its period in the address, under `name`. `chosen()` gives `{ first, last }`, empty by default.
 * `showing(start, end, zone)` fills empty boxes with the period that is on screen.
 * `steps` is a choice of hours, days or months that a page may show with it, and `step()` gives the chosen one.
 */
export function periodPicker(name, onChange, resetLabel = "Latest") {
  const here = visit;
  const chosen = () => ({ first: here.get(`${name}.first`), last: here.get(`${name}.last`) });

  function show({ first = "", last = "" }) {
    form.elements.first.value = first;
    form.elements.last.value = last;
  }

  function choose({ first, last }) {
    here.set({ [`${name}.first`]: first, [`${name}.last`]: last });
    show({ first, last });
    onChange();
  }

  const onsubmit = (event) => (event.preventDefault(), choose(Object.fromEntries(new FormData(form))));
  const latest = h("button", { type: "button", onclick: () => choose({}) }, resetLabel);
  const form = h("form.row.fields.period", { onsubmit }, dayFields(), h("button", "Show"), latest);
  show(chosen());

  function showing(start, end, zone) {
    const { first, last } = form.elements;
    const isTyping = [first, last].includes(document.activeElement);
    if (isTyping || first.value || last.value) return;
    show({ first: dayIn(start, zone), last: lastDayBefore(end, zone) });
  }

  const stepKey = `${name}.step`;
  const step = () => (Object.hasOwn(STEPS, here.get(stepKey)) ? here.get(stepKey) : "day");
  // Each step has its own default period, so the boxes that `showing` filled are emptied.
  const steps = toggle(STEPS, step(), (wanted) => (here.set({ [stepKey]: wanted }), choose(chosen())));
  return Object.assign(form, { chosen, showing, step, steps });
}
