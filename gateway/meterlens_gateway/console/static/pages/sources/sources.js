// The sources that files are fetched from, and one source with its files.

import { call, get, isUnfinished, jobResult, path } from "../../api.js";
import { fill, h } from "../../dom.js";
import { ago, count, duration, moment, number } from "../../format.js";
import { acting, asking } from "../../parts/dialogs.js";
import { list } from "../../parts/list.js";
import { tabs } from "../../parts/tabs.js";
import { badge, card, facts, heading, link, loaded, notice, table } from "../../parts/widgets.js";
import { go, visit } from "../../visit.js";
import { receiptView } from "../imports/receipt.js";
import { forStaff, kindName } from "../imports/wording.js";
import { ALARMS, alarmTable, contactList } from "./alarms.js";
import { PLACES, SOURCES, sourceDialog } from "./form.js";

const REFRESH_MS = 3000;
// Each with the state whose colour it borrows.
const FILE_STATES = {
  waiting: ["pending", "Waiting"],
  importing: ["running", "Importing"],
  imported: ["succeeded", "Imported"],
  refused: ["failed", "Refused"],
  cancelled: ["none", "Stopped"],
  undone: ["none", "Undone"],
  duplicate: ["none", "Duplicate"],
};

const addressOf = ({ host, server, bucket, folder }) => [host, server, bucket, folder].filter(Boolean).join(" ");

function stateOf({ alarms, paused, error, looked_at: lookedAt }) {
  const states = [...new Set(alarms.map(({ kind }) => kind))].map((kind) => badge("failed", ALARMS[kind]));
  if (paused) states.push(badge("paused"));
  if (states.length) return h("div.row", states);
  return error ? badge("pending", "Last look failed") : lookedAt ? badge("active", "Working") : badge("none", "New");
}

/** Calls `reload` when a route's reply changes, and not otherwise, since that ends a click or a selection. */
function whenChanged(routes, signal, reload) {
  let seen;
  const timer = setInterval(async () => {
    if (document.hidden) return;
    const replies = JSON.stringify(await Promise.all(routes.map((route) => get(route).catch(() => null))));
    if (replies !== seen && !signal.aborted) reload();
    seen = replies;
  }, REFRESH_MS);
  signal.addEventListener("abort", () => clearInterval(timer));
}

export function sourcesPage(_, signal) {
  const sources = list({
    name: "sources",
    all: () => get(SOURCES),
    columns: {
      Source: ({ name, place }) => [link(path`/sources/${name}`, name), h("small", addressOf(place))],
      Holds: ({ kind }) => kindName(kind),
      "Latest file": ({ last_file_at: time }) => (time ? ago(time) : "None yet"),
      State: stateOf,
    },
    nothing: "There are no sources yet. Add the folder, server or URL where your files arrive.",
  });
  whenChanged([SOURCES], signal, sources.reload);
  const add = () => sourceDialog(null, ({ name }) => go(path`/sources/${name}`));
  return [
    heading(
      "Sources",
      "Files that are fetched and imported unattended.",
      asking("Add a source", add, { primary: true }),
    ),
    tabs({
      sources: { label: "Sources", show: () => h("section.card", sources) },
      contacts: { label: "Who is told of alarms", show: contactList },
    }),
  ];
}

async function endedImport(id) {
  for (;;) {
    const found = await get(path`/v1/imports/${id}`);
    if (!isUnfinished(found)) return found;
    await new Promise((resume) => setTimeout(resume, 500));
  }
}

async function testResult(route) {
  const { found, matching, files, dry_run_id: previewId } = await jobResult(await call("POST", `${route}/test`));
  const preview = previewId && (await endedImport(previewId));
  return [
    h("p", `It has ${count(found, "file")}, and ${number(matching)} for this source. Nothing was stored.`),
    files.length > 0 &&
      table(files, {
        File: ({ name }) => name,
        Changed: (file) => moment(file.modified_at),
        Verdict: ({ verdict }) => forStaff(verdict),
      }),
    preview && h("h3", `How ${preview.file_name} would be read`),
    preview?.error && notice("danger", forStaff(preview.error.detail)),
    preview?.receipt && receiptView(preview.receipt),
  ];
}

function actionsOf(source, route, tested, reload) {
  const { name, paused } = source;
  const test = () =>
    fill(
      tested,
      card(
        "Test",
        loaded(() => testResult(route)),
      ),
    );
  const switchOver = () =>
    call("POST", `${route}/${paused ? "resume" : "pause"}`).then(
      () => (reload(), `${name} is ${paused ? "running" : "paused"}.`),
    );
  const resumeCopy = () => ({
    title: `Start ${name}?`,
    text: "Do this only on the live installation. A copy would call the real server, and send real people alarms.",
    confirm: "Start it",
    danger: true,
    act: switchOver,
  });
  const remove = () => ({
    title: `Delete ${name}?`,
    text: "What it imported stays. It forgets its files, so a new source in the same place would take them all again.",
    confirm: "Delete",
    danger: true,
    act: () => call("DELETE", route).then(() => (go("/sources"), `${name} was deleted.`)),
  });
  return [
    h("button", { type: "button", onclick: test }, "Test"),
    acting("Fetch now", () => fetched(`${route}/fetch`).finally(reload)),
    source.alarms.some(({ kind }) => kind === "restored")
      ? asking("Start", resumeCopy, { primary: true })
      : acting(paused ? "Start" : "Pause", switchOver, { primary: paused, "data-id": "pause" }),
    asking("Edit", () => sourceDialog(source, reload)),
    asking("Delete", remove),
  ];
}

async function fetched(route) {
  const { import_ids: taken, waiting } = await jobResult(await call("POST", route));
  return `${count(taken.length, "file")} taken for import${waiting ? `, and ${number(waiting)} waiting` : ""}.`;
}

function fileList(route, reload) {
  const labels = Object.entries(FILE_STATES).map(([status, [, label]]) => [status, label]);
  const retry = ({ id }) => fetched(`${route}/files/${id}/retry`).finally(reload);
  return list({
    route: `${route}/files`,
    filters: { status: { label: "State", options: { "": "Any", ...Object.fromEntries(labels) } } },
    columns: {
      File: ({ name, import_id: id }) => (id ? link(path`/imports/${id}`, name ?? "Name removed") : name),
      Found: (file) => moment(file.recorded_at),
      State: ({ status, reason }) => [badge(...FILE_STATES[status]), reason && h("small", forStaff(reason))],
      Actions: (file) => file.can_retry && acting("Take it again", () => retry(file), { "data-id": file.id }),
    },
    nothing: "It has found no file yet.",
  });
}

export function sourcePage(name, signal) {
  const here = visit;
  const route = SOURCES + path`/${name}`;
  const tested = h("div.stack");
  const reload = () => [about, files].forEach((part) => part.reload());
  const about = loaded(async () => {
    const source = await get(route);
    const { place, schedule, alarms, error } = source;
    return [
      heading(name, link("/sources", "All sources"), actionsOf(source, route, tested, reload), here),
      error && notice("warning", `The last look failed. ${forStaff(error)}`),
      alarms.length > 0 && card("Alarms", alarmTable(alarms, reload)),
      h(
        "section.card",
        facts({
          State: stateOf(source),
          [PLACES[place.type]]: addressOf(place),
          Holds: kindName(source.kind),
          Profile: source.profile,
          "Looked at": [
            `Every ${duration(60 * schedule.every_minutes)}`,
            h("small", `Last: ${moment(source.looked_at)}`),
          ],
          "Next file due by": source.next_due_at && moment(source.next_due_at),
        }),
      ),
    ];
  });
  const files = fileList(route, reload);
  whenChanged([route, `${route}/files`], signal, reload);
  return [about, tested, card("Files", files)];
}
