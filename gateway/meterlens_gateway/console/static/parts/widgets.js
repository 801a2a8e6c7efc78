// The pieces that every page uses, with their loading, empty and error states.

import { fill, h } from "../dom.js";
import { count, words } from "../format.js";
import { mayOpen } from "../routes.js";
import { visit } from "../visit.js";
import { causeOf } from "./plain.js";

// Having too little data is told as a fact, and not as a failure.
const NO_FAILURES = ["not_enough_data", "no_model", "opted_out", "not_applicable"];
const ASK_AGAIN_MS = 3000;
const MAX_COLUMNS_ON_PHONE = 3;
const TONES = {
  good: ["succeeded", "live", "declared", "delivered", "fresh", "active", "good"],
  warning: ["suspected", "stale", "running", "queued", "pending", "paused", "weak", "opted_out", "reconnecting"],
  danger: ["confirmed", "failed", "corrupt", "revoked"],
};

export const badge = (name, label = words(name)) =>
  h(`span.badge.${Object.keys(TONES).find((tone) => TONES[tone].includes(name)) ?? ""}`, label);

/** The API marks code with backticks. Anything but text passes through. */
export const prose = (text) =>
  typeof text === "string" ? text.split("`").map((piece, index) => (index % 2 ? h("code", piece) : piece)) : text;

export const empty = (...text) => h("p.empty", text.map(prose));
export const notice = (tone, ...text) =>
  h(`p.notice.${tone}`, { role: tone === "danger" ? "alert" : "status" }, text.map(prose));
/** A link to a page, or its text alone for someone who may not open that page. */
export const link = (route, text) =>
  route === "/" || mayOpen(route.split(/[/?]/)[1]) ? h("a", { href: `#${route}` }, text) : text;
export const field = (label, control, hint) => h("label", label, control, hint && h("small", hint));
export const checkbox = (label, attributes) => h("label.check", h("input", { type: "checkbox", ...attributes }), label);
export const bar = (share) => h("div.bar", h("div", { style: { width: `${100 * Math.min(Math.max(share, 0), 1)}%` } }));

/** A page that builds its heading after a wait passes its own visit, so that it cannot retitle the next page. */
export function heading(title, subtitle, actions, here = visit) {
  here.title(title);
  return h(
    "div.row.apart.heading",
    h("div", h("h1", title), subtitle && h("p.muted", subtitle)),
    h("div.row", actions),
  );
}

export function card(title, ...content) {
  const [name, ...beside] = [title].flat();
  return h("section.card", { "aria-label": name }, h("div.row.apart", h("h2", name), beside), content);
}

/** What `build` gives is made only when this is opened. */
export function fold(summary, build) {
  const details = h("details", h("summary", summary));
  details.addEventListener("toggle", () => details.children.length === 1 && details.append(h("div.stack", build())));
  return details;
}

export function facts(values) {
  const known = Object.entries(values).filter(([, value]) => value != null && value !== false);
  return h(
    "dl.facts",
    known.map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );
}

/** `columns` maps each header to a function from a row to its cell. On a phone, a wide table's rows become blocks. */
export function table(rows, columns) {
  const names = Object.keys(columns);
  const kindOf = (name) => (name === "Actions" ? ".actions" : "");
  const head = names.map((name) => h(`th${kindOf(name)}`, { scope: "col" }, name));
  const cellsOf = (row) =>
    names.map((name) => h(`td${kindOf(name)}`, { "data-label": name }, h("div", columns[name](row))));
  const body = rows.map((row) => h("tr", cellsOf(row)));
  const isWide = names.length > MAX_COLUMNS_ON_PHONE || names.includes("Actions");
  return h(
    "div.scroll",
    { tabindex: 0 },
    h(isWide ? "table.wide" : "table", h("thead", h("tr", head)), h("tbody", body)),
  );
}

export function select(attributes, labels, chosen) {
  // An object lists keys that are whole numbers first, but the empty choice must lead.
  const entries = Object.entries(labels).toSorted(([one], [other]) => Boolean(one) - Boolean(other));
  const options = entries.map(([value, label]) => h("option", { value, selected: value === chosen }, label));
  return h("select", attributes, options);
}

/** The first forecast of a large group has to wait for its sums, which can take minutes. */
function summingNotice({ meters_left: left }, retry) {
  const rest = left ? `, with ${count(left, "meter")} to go` : "";
  const shown = notice("warning", `The readings are being added up${rest}. This appears by itself when that is done.`);
  setTimeout(() => shown.isConnected && retry(), ASK_AGAIN_MS);
  return shown;
}

function failure(error, retry) {
  if (error.code === "still_summing") return summingNotice(error, retry);
  if (NO_FAILURES.includes(error.code)) return empty(causeOf(error));
  return [
    notice(error.status === 409 || error.status === 422 ? "warning" : "danger", causeOf(error)),
    h("div", h("button", { type: "button", onclick: retry }, "Try again")),
  ];
}

/** Shows what `build` gives once it is ready. `reload()` builds it again, and only the latest build is shown. */
export function loaded(build) {
  const place = h("div.stack", { "aria-busy": "true" }, empty("Loading…"));
  let latest = 0;
  place.reload = async () => {
    const turn = ++latest;
    const content = await build(place.reload).catch((error) => failure(error, place.reload));
    if (turn !== latest) return;
    const focused = place.contains(document.activeElement) && document.activeElement;
    const scrolled = [...place.querySelectorAll(".scroll")].map((part) => [part.scrollLeft, part.scrollTop]);
    fill(place, content).removeAttribute("aria-busy");
    place.querySelectorAll(".scroll").forEach((part, at) => part.scrollTo(...(scrolled[at] ?? [0, 0])));
    if (focused) refocus(place, focused);
  };
  place.reload();
  return place;
}

/** Keeps a keyboard user's place when the control that they were on has been built again. */
function refocus(place, before) {
  const identity = (element) => element.dataset.id ?? element.textContent;
  const twin = [...place.querySelectorAll(before.tagName)].find((element) => identity(element) === identity(before));
  const isUsable = twin && !twin.disabled;
  if (!isUsable) place.tabIndex = -1;
  (isUsable ? twin : place).focus({ preventScroll: true });
}

/** Runs `act` once at a time, and shows its failure in `messages`. */
async function guarded(control, messages, act) {
  if (control.ariaDisabled === "true") return;
  control.ariaDisabled = "true";
  fill(messages);
  await act().catch((error) => fill(messages, notice("danger", error.message)));
  control.ariaDisabled = null;
}

/** `act` is given the form's data. */
export function form(controls, label, messages, act) {
  const button = h("button.primary", label);
  const onsubmit = (event) => {
    event.preventDefault();
    guarded(button, messages, () => act(new FormData(event.target)));
  };
  return h("form.row.fields", { onsubmit }, controls, button);
}

export function toggle(labels, chosen, onChoice) {
  const buttons = Object.entries(labels).map(([value, label]) => {
    const onclick = (event) => {
      for (const button of buttons) button.ariaPressed = String(button === event.target);
      onChoice(value);
    };
    return h("button", { type: "button", "aria-pressed": String(value === chosen), onclick }, label);
  });
  return h("div.toggle", { role: "group" }, buttons);
}

export function timezoneInput(attributes) {
  const zones = ["UTC", ...Intl.supportedValuesOf("timeZone")].map((value) => h("option", { value }));
  const input = h("input", { name: "timezone", list: "timezones", placeholder: "Europe/London", ...attributes });
  return [input, h("datalist", { id: "timezones" }, zones)];
}
