// A list that can be searched, filtered and paged, and that keeps its place in the page's address.

import { get } from "../api.js";
import { h } from "../dom.js";
import { number } from "../format.js";
import { visit } from "../visit.js";
import { dayInput } from "./period.js";
import { empty, field, loaded, select, table } from "./widgets.js";

const TYPING_PAUSE_MS = 200;
const ROWS_PER_SCAN = 1000;
const MAX_SCANNED = 20_000;

/** Searches and pages items that came whole. `wordsOf` gives an item's words. */
export function pageOf(items, { search = "", cursor = 0, limit }, wordsOf) {
  const wanted = search.toLowerCase().split(/\s+/);
  const hasAll = (text) => wanted.every((word) => text.includes(word));
  const found = search ? items.filter((item) => hasAll(wordsOf(item).toLowerCase())) : items;
  const end = Number(cursor) + limit;
  return { items: found.slice(cursor, end), next_cursor: end < found.length ? String(end) : null, total: found.length };
}

/** Reads the pages of a route that cannot search. `isCut` tells that it stopped before the last. */
async function scan(fetchPage, query) {
  const items = [];
  let reply;
  do {
    reply = await fetchPage({ ...query, limit: ROWS_PER_SCAN, cursor: reply?.next_cursor });
    items.push(...reply.items);
  } while (reply.next_cursor && items.length < MAX_SCANNED);
  return { ...reply, items, isCut: Boolean(reply.next_cursor) };
}

/** An item's own texts, such as its id, and the words that its row shows. */
function textOf(item, { Actions: _, ...columns } = {}) {
  const own = Object.values(item).filter((value) => typeof value === "string");
  return [...own, ...Object.values(columns).map((cell) => h("div", cell(item)).textContent)].join(" ");
}

function extentOf(first, { items, next_cursor: next, total }) {
  const last = first + items.length;
  if (!first && !next) return `${number(last)} in all`;
  const rest = next && total == null ? ", and there are more" : ` of ${number(total ?? last)}`;
  return `${number(first + 1)} to ${number(last)}${rest}`;
}

/**
 * Lists what a route gives. The result has `reload()`, which keeps the page, the focus and what is typed, and
 * `controls`, which a page may move elsewhere.
 *
 * - `route` and `query`: what to ask. `load(query)` replaces the call, where the filters need translating.
 * - `all(filters)`: gives every item at once, or a reply with all its `items`, in place of a paged route.
 * - `search`: the label of a box whose text is sent as `search`, or with `all` is looked for in the rows. A list with
 *   no box to search by gets one of its own, once it has a second page.
 * - `filters`: by parameter, `{ label, options }` for a choice or `{ label, type }` for a box, and perhaps `initial`.
 *   One that only orders or shapes the rows has `keepsAll`.
 * - `columns`: as for `table`. `render(items, reply)` replaces the table.
 * - `nothing`: what to say of a list that is empty before any search.
 * - `name`: keeps this list's place apart from another's on the page.
 */
export function list({ route, query, load, all, search, filters, columns, render, nothing, name, ...rest }) {
  const { rows = 25, autofocus } = rest;
  const here = visit;
  const key = (parameter) => (name ? `${name}.${parameter}` : parameter);
  const given = { ...(search && { search: { label: search, type: "search" } }), ...filters };
  const isSearchable = Object.values(given).some(({ type }) => type === "search");
  const inputs = isSearchable ? given : { ...given, find: { label: "Find", type: "search" } };
  const fetchPage = load ?? ((wanted) => get(route, wanted));
  const chosen = (parameter) => here.get(key(parameter)) || (inputs[parameter].initial ?? "");

  async function fetchRows({ find, ...asked }, cursor) {
    if (!all && !find) return fetchPage({ ...query, ...asked, limit: rows, cursor });
    const whole = await (all ? all(asked) : scan(fetchPage, { ...query, ...asked }));
    const reply = Array.isArray(whole) ? { items: whole } : whole;
    const wanted = { search: find ?? asked.search, cursor, limit: rows };
    return { ...reply, ...pageOf(reply.items, wanted, (item) => textOf(item, columns)) };
  }

  const results = loaded(async (reload) => {
    const before = here.get(key("after")).split(",").filter(Boolean);
    const asked = Object.fromEntries(Object.keys(inputs).map((parameter) => [parameter, chosen(parameter)]));
    const reply = await fetchRows(asked, before.at(-1));
    const { items, next_cursor: next } = reply;
    const isLong = Boolean(asked.find || next || before.length);
    if (!isSearchable && isLong) controls.lastChild.hidden = false;
    const cut = reply.isCut && h("small", `Only the first ${number(MAX_SCANNED)} were searched.`);
    const turn = (label, pages) =>
      h("button", { type: "button", onclick: () => (here.set({ [key("after")]: pages.join() }), reload()) }, label);
    const turns = [before.length > 0 && turn("Previous", before.slice(0, -1)), next && turn("Next", [...before, next])];
    if (!items.length && !next) {
      const isNarrowed = Object.keys(inputs).some((one) => !inputs[one].keepsAll && here.get(key(one)));
      const why = before.length ? "There are no more." : isNarrowed ? "Nothing matches." : nothing;
      return [why && empty(why), cut, h("div.row", turns)];
    }
    const footer = h("div.row.apart", h("small", extentOf(before.length * rows, reply)), h("div.row", turns));
    return [render?.(items, reply) ?? table(items, columns), (isLong || isSearchable) && footer, cut];
  });

  let typing;
  function control([parameter, { label, options, type = "text" }]) {
    const oninput = ({ target }) => {
      if (target.validity.rangeUnderflow || target.validity.rangeOverflow) return; // a year that is half typed
      here.set({ [key(parameter)]: target.value.trim(), [key("after")]: "" });
      clearTimeout(typing);
      typing = setTimeout(results.reload, options ? 0 : TYPING_PAUSE_MS);
    };
    if (options) return field(label, select({ oninput }, options, chosen(parameter)));
    const isSearch = parameter === "search";
    const attributes = { type, oninput, value: chosen(parameter), autofocus: isSearch && autofocus };
    const input = type === "date" ? dayInput(parameter, attributes) : h("input", attributes);
    return isSearch ? h("div.grow", field(label, input)) : field(label, input);
  }

  const controls = h("div.row.fields", Object.entries(inputs).map(control));
  if (!isSearchable) controls.lastChild.hidden = true;
  return Object.assign(h("div.stack", controls, results), { reload: results.reload, controls });
}

/** A list that is one part of a page, of items that are at hand or that `items()` fetches. */
export const shortList = (name, items, columns, nothing) =>
  list({ name, all: typeof items === "function" ? items : () => items, columns, nothing, rows: 10 });
