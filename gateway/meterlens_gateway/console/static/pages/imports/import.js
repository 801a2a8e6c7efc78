// Drop files, see how each would be read, answer what is ambiguous, and import them.

import { everyItem } from "../../api.js";
import { fill, h } from "../../dom.js";
import { toast } from "../../parts/dialogs.js";
import { field, heading, link, select } from "../../parts/widgets.js";
import { visit } from "../../visit.js";
import { FileImport } from "./file.js";
import { PROFILES } from "./outcome.js";
import { KINDS } from "./wording.js";

function dropZone(onFiles) {
  // Emptied each time, or choosing a corrected file of the same name would be no change.
  const onchange = () => (onFiles([...input.files]), (input.value = ""));
  const input = h("input", { type: "file", multiple: true, onchange });
  const dragged = (isOver) => (event) => (event.preventDefault(), zone.classList.toggle("over", isOver));
  const ondrop = (event) => (dragged(false)(event), onFiles([...event.dataTransfer.files]));
  const zone = h(
    "label.drop",
    { ondragover: dragged(true), ondragleave: dragged(false), ondrop },
    h("span", "Drop files here, or ", h("span.as-link", "choose them")),
    input,
    h("small", "CSV, Excel, Parquet, JSON, Green Button or NEM12, plain or zipped"),
  );
  return zone;
}

/** The kind of file and its profile. A profile is of one kind, so each choice limits the other. */
function settingsControls(signal, onChange) {
  const here = visit;
  const values = () => ({ kind: kind.value, profile: profile.value });
  const changed = () => (here.set(values()), onChange());
  const kind = select({ onchange: () => ((profile.value = ""), changed()) }, KINDS, here.get("kind"));
  const onchange = () => ((kind.value = profile.selectedOptions[0].dataset.kind ?? kind.value), changed());
  const first = here.get("profile");
  const profile = select({ onchange }, { "": "None", ...(first && { [first]: first }) }, first);
  async function listProfiles() {
    const option = ({ name, options }) =>
      h("option", { value: name, selected: name === profile.value, "data-kind": options.kind }, name);
    await everyItem(PROFILES).then(
      (all) => fill(profile, h("option", { value: "" }, "None"), all.map(option)),
      (problem) => toast("danger", `The profiles could not be listed. ${problem.message}`),
    );
  }
  listProfiles();
  addEventListener("profilesaved", listProfiles, { signal });
  return { values, controls: h("div.row.fields", field("The files hold", kind), field("Profile", profile)) };
}

export function importPage(_, signal) {
  const imports = new Map(); // by file name, in the order chosen
  const cards = h("div.stack.wide");
  const inState = (...states) => [...imports.values()].filter((one) => states.includes(one.state));
  let turn = Promise.resolve();
  const inTurn = (work) => (turn = turn.then(work));

  // One after another, so that the later of two files wins.
  function storeAll() {
    for (const one of inState("ready")) {
      one.isSent = true;
      one.show("busy", h("p.muted", "Waiting its turn…"));
      inTurn(() => one.store());
    }
  }
  const all = h("button.primary", { type: "button", onclick: storeAll });
  const allRow = h("div.stack");
  function onState() {
    const { length } = inState("ready");
    all.textContent = `Import the ${length} files that are ready`;
    fill(allRow, length > 1 && h("div", all));
  }

  /** A file of the same name takes the earlier one's place, and its answers unless the settings have changed. */
  function add(files, keepsAnswers = true) {
    for (const file of files) {
      const before = imports.get(file.name);
      const wanted = settings.values();
      const answers = keepsAnswers && before?.kind === wanted.kind ? before.answersForNextFile() : {};
      const one = new FileImport(file, wanted, onState, answers);
      imports.set(file.name, one);
      before ? before.place.replaceWith(one.place) : cards.append(one.place);
      inTurn(() => one.place.isConnected && one.check());
    }
    onState();
  }

  const unstored = () => [...imports.values()].filter((one) => !one.isSent).map((one) => one.file);
  const settings = settingsControls(signal, () => add(unstored(), false));
  return [
    heading(
      "Import",
      "You see how a file would be read before anything is stored.",
      link("/imports", "Earlier imports"),
    ),
    h("section.card", settings.controls, dropZone(add)),
    allRow,
    cards,
  ];
}
