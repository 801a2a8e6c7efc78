// Earlier imports with their receipts, undoing one, and the saved profiles.

import { call, get, isUnfinished, jobResult, path, session } from "../../api.js";
import { fill, h } from "../../dom.js";
import { count, moment, number, words } from "../../format.js";
import { asking } from "../../parts/dialogs.js";
import { cancelButton, keepFresh } from "../../parts/jobs.js";
import { list } from "../../parts/list.js";
import { tabs } from "../../parts/tabs.js";
import { badge, card, facts, heading, link, loaded, notice } from "../../parts/widgets.js";
import { visit } from "../../visit.js";
import { PROFILES, saveProfileButton, storedNotice } from "./outcome.js";
import { receiptView } from "./receipt.js";
import { forStaff, jobBadge, kindName, optionLines } from "./wording.js";

const IMPORTS = "/v1/imports";
const STATES = { "": "Any", succeeded: "Succeeded", failed: "Failed", cancelled: "Cancelled", running: "Running" };

const routeOf = ({ id }) => IMPORTS + path`/${id}`;
const nameOf = (one) => one.file_name ?? kindName(one.kind);
const stateOf = (one) => (one.undone_by ? badge("undone") : jobBadge(one));
const lines = (texts) => texts.map((text) => h("div", text));
/** The list leaves out why an import stopped, and what it had stored by then. */
const withEnding = (one) => (["failed", "cancelled"].includes(one.status) ? get(routeOf(one)) : one);

function importList(isPreviews) {
  const found = list({
    name: isPreviews ? "previews" : "imports",
    search: "Search by file name",
    filters: { status: { label: "State", options: STATES } },
    async load(query) {
      const page = await get(IMPORTS, { ...query, dry_run: isPreviews });
      fresh.whileAny(page.items);
      return { ...page, items: await Promise.all(page.items.map(withEnding)) };
    },
    columns: {
      File: (one) => link(path`/imports/${one.id}`, nameOf(one)),
      Sent: (one) => moment(one.created_at),
      Holds: (one) => kindName(one.kind),
      State: (one) => [stateOf(one), one.stored?.series + one.stored?.records > 0 && h("small", "Partly stored")],
    },
    nothing: isPreviews ? "No file has been previewed yet." : "Nothing has been imported yet.",
  });
  const fresh = keepFresh(found.reload);
  return h("section.card", found);
}

function profileList() {
  const remove = ({ name }) => ({
    title: `Delete the profile ${name}?`,
    text: "A program that sends its files with this profile will be refused.",
    confirm: "Delete",
    danger: true,
    act: () => call("DELETE", PROFILES + path`/${name}`).then(() => (found.reload(), `${name} was deleted.`)),
  });
  const found = list({
    name: "profiles",
    route: PROFILES,
    columns: {
      Profile: (profile) => [profile.name, h("small", `Saved ${moment(profile.saved_at)}`)],
      Holds: (profile) => kindName(profile.options.kind),
      Answers: (profile) => lines(optionLines(profile.options)),
      Columns: (profile) => lines(profile.layouts.map((layout) => layout.columns.join(", "))),
      Actions: (profile) =>
        session.may("records:write") &&
        h(
          "div.row",
          link(path`/import?kind=${profile.options.kind}&profile=${profile.name}`, "Import with it"),
          asking("Delete", () => remove(profile), { "data-id": profile.name }),
        ),
    },
    nothing: "There are no profiles yet. Preview a file, and save its answers as one.",
  });
  return h("section.card", found);
}

export const importsPage = () => [
  heading("Import history", null, link("/import", "Import a file")),
  tabs({
    imports: { label: "Imports", show: () => importList(false) },
    previews: { label: "Previews", show: () => importList(true) },
    profiles: { label: "Profiles", show: profileList },
  }),
];

function undoButton(one, outcome, reload) {
  async function act() {
    const undone = await jobResult(await call("POST", `${routeOf(one)}/undo`)).finally(reload);
    const counts = {
      "Values removed": undone.values_removed,
      "Values put back": undone.values_restored,
      "Records deleted": undone.records_deleted,
      "Records put back": undone.records_restored,
      "Records kept, as changed since or in use": undone.records_kept,
    };
    const shown = Object.fromEntries(Object.entries(counts).map(([name, value]) => [name, number(value)]));
    fill(
      outcome,
      card(
        "What the undo did",
        undone.warnings.map((text) => notice("warning", forStaff(text))),
        facts(shown),
      ),
    );
    return `${nameOf(one)} was undone.`;
  }
  return asking("Undo", () => ({
    title: `Undo ${nameOf(one)}?`,
    text: "What it added goes, and what it replaced comes back. Later changes stay. To redo it you need the file.",
    confirm: "Undo the import",
    danger: true,
    act,
  }));
}

function resultOf({ kind, receipt, dry_run: isPreview }) {
  if (kind !== "timezone_correction") return card(isPreview ? "How it would be read" : "Receipt", receiptView(receipt));
  const { intervals, left_out: leftOut } = receipt;
  const moved = `${count(intervals - leftOut, "reading")} moved, and ${number(leftOut)} left out.`;
  return card("Receipt", h("p", link(path`/meters/${receipt.meter_id}`, `Meter ${receipt.meter_id}`), ": ", moved));
}

function subjectList(one) {
  const linked = ({ type, id }) => (type === "site" ? id : link(`/${type}s` + path`/${id}`, id));
  const columns = { Kind: ({ type }) => words(type), Id: linked };
  const found = list({ name: "subjects", route: `${routeOf(one)}/subjects`, columns, rows: 10, nothing: "Nothing." });
  return card("What it wrote to", found);
}

export function receiptPage(id) {
  const here = visit;
  const undoOutcome = h("div.stack");
  const page = loaded(async (reload) => {
    const one = await get(routeOf({ id }));
    fresh.whileAny([one]);
    const actions = session.may("records:write") && [
      isUnfinished(one) ? cancelButton(one, reload) : one.undoable_until && undoButton(one, undoOutcome, reload),
      one.receipt?.interpretation && saveProfileButton(id),
    ];
    const answers = optionLines(one.options);
    const about = facts({
      State: stateOf(one),
      Holds: kindName(one.kind),
      Sent: moment(one.created_at),
      Size: one.size_bytes != null && `${number(one.size_bytes / 1000, 1)} kB`,
      "Can be undone until": one.undoable_until && moment(one.undoable_until),
    });
    return [
      heading(nameOf(one), link("/imports", "All imports"), actions, here),
      one.dry_run && notice("good", "This was a preview. It stored nothing."),
      one.error && notice(one.error.option ? "warning" : "danger", forStaff(one.error.detail)),
      storedNotice(one),
      h("section.card", about, answers.length > 0 && h("small", answers.join(" · "))),
      undoOutcome,
      one.receipt && resultOf(one),
      one.undoable_until && !isUnfinished(one) && subjectList(one),
    ];
  });
  const fresh = keepFresh(page.reload);
  return page;
}
