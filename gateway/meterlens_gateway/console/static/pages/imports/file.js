// One chosen file: its preview, the questions that it raises, and its import.

import { call, get, path, upload } from "../../api.js";
import { fill, h } from "../../dom.js";
import { toast } from "../../parts/dialogs.js";
import { followJob } from "../../parts/jobs.js";
import { card, link, notice } from "../../parts/widgets.js";
import { columnMap } from "./column-map.js";
import { optionField, USUAL_OPTIONS } from "./options.js";
import { saveProfileButton, storedNotice } from "./outcome.js";
import { receiptView } from "./receipt.js";
import { forStaff, optionLines } from "./wording.js";

const CHANGED_ON_DISK = "The file has changed or moved since it was chosen. Choose it again.";

export class FileImport {
  /** One of busy, open (a question, a refusal or a changed option), ready and done. */
  state = "busy";
  /** Whether the user has asked for it to be stored. */
  isSent = false;
  place = h("div.stack");

  constructor(file, { kind, profile }, onState, options = {}) {
    Object.assign(this, { file, kind, profile, onState, options });
    this.asked = { ...(USUAL_OPTIONS[kind] ?? USUAL_OPTIONS.records) };
    this.show("busy", h("p.muted", "Waiting its turn…"));
  }

  /** Once this one is stored, the next of its name may be another meter's, as downloads from a portal are. */
  answersForNextFile() {
    return { ...this.options, ...(this.isSent && { meter_id: [], site_id: [], replace_finer: [] }) };
  }

  setState(state) {
    this.state = state;
    this.onState();
  }

  show(state, ...content) {
    const hadFocus = this.place.contains(document.activeElement) || document.activeElement === document.body;
    fill(this.place, card(this.file.name, content));
    if (hadFocus) this.place.querySelector("[required], button.primary, a")?.focus({ preventScroll: true });
    this.setState(state);
  }

  /** Sends the file, and returns the receipt. */
  async send(dryRun) {
    const progress = h("progress", { "aria-label": "Sending" });
    const stage = h("div.stack", "Sending…", progress);
    this.job = null;
    this.show("busy", stage);
    await this.file
      .slice(0, 1)
      .arrayBuffer()
      .catch(() => Promise.reject(new Error(CHANGED_ON_DISK)));
    const { kind, profile, file } = this;
    const query = {
      ...this.options,
      kind,
      profile,
      dry_run: dryRun,
      first_rows: dryRun,
      file_name: file.name.slice(0, 255),
    };
    this.job = await upload("/v1/imports", query, file, (share) => (progress.value = share));
    if (!dryRun) return followJob(this.job, stage, "Importing");
    return followJob(this.job, stage, "Checking").finally(() => this.collectFirstRows());
  }

  /** A preview that was stopped may have none. */
  async collectFirstRows() {
    this.firstRows = await call("POST", path`/v1/imports/${this.job.id}/first-rows`).catch(() => this.firstRows);
  }

  async check() {
    try {
      this.receipt = await this.send(true);
    } catch (problem) {
      return this.explain(problem);
    }
    const button = h("button.primary", "Import");
    const note = h("span.muted", { role: "status" }, "Nothing is stored yet.");
    const outcome = h(
      "div.stack",
      h("small", optionLines(this.options).join(" · ")),
      receiptView(this.receipt, this.job.id),
    );
    const save = saveProfileButton(this.job.id);
    // What is imported is always what was last shown.
    const outdate = () => {
      button.textContent = "Check again";
      note.textContent = "See the file with these options before importing it.";
      save.remove();
      outcome.inert = true;
      this.setState("open");
    };
    const onsubmit = (event) => (event.preventDefault(), this.state === "ready" ? this.store() : this.check());
    const controls = [this.columns(outdate), this.fold(this.asked, outdate), h("div.row", button, save, note)];
    this.show("ready", outcome, h("form.stack", { onsubmit }, controls));
  }

  explain({ option, choices = [], message }, ...outcome) {
    const names = /_columns?$/.test(option) ? choices.map(String) : [];
    const offered =
      option === "meter_column" && this.kind === "readings" && names.length ? [...names, "each"] : choices;
    const { [option]: usual = [], ...others } = this.asked;
    const answers = offered.length ? [...new Set(offered.map(String))] : usual;
    const question = h("div.row.fields");
    const ask = (required) => fill(question, option && optionField(option, answers, this.options, () => {}, required));
    // Another option may be the way out of a question, so it need not be answered once one has changed.
    const relax = () => ask(false);
    ask(true);
    const columns = this.columns(relax);
    if (option && !(columns && names.length)) this.asked[option] = answers;
    const onsubmit = (event) => (event.preventDefault(), this.check());
    const button = h("button.primary", option ? "Continue" : "Check again");
    this.show(
      "open",
      notice(option || columns ? "warning" : "danger", forStaff(message)),
      outcome,
      h("form.stack", { onsubmit }, question, columns, this.fold(others, relax), h("div.row", button)),
    );
  }

  columns(onChange) {
    const { kind, firstRows, options } = this;
    return columnMap({ kind, firstRows, options, onChange, interpretations: this.receipt?.interpretation });
  }

  fold(asked, onChange) {
    const fields = Object.entries(asked).map(([name, choices]) => optionField(name, choices, this.options, onChange));
    return h("details", h("summary", "Read it differently"), h("div.row.fields", fields));
  }

  async store() {
    this.isSent = true;
    const meter = this.receipt.preview?.[0]?.meter_id;
    try {
      const receipt = await this.send(false);
      const next = meter && link(path`/meters/${meter}`, `See the forecast for meter ${meter}`);
      const kept = link(path`/imports/${this.job.id}`, "Open the receipt, to keep or undo");
      this.show(
        "done",
        notice("good", `${this.file.name} is imported.`),
        h("div.row.fields", kept, next),
        receiptView(receipt, this.job.id),
      );
      if (!this.place.isConnected) toast("good", `${this.file.name} is imported.`);
    } catch (problem) {
      this.isSent = false;
      const ended = this.job && (await get(path`/v1/imports/${this.job.id}`).catch(() => null));
      const kept = this.job && h("p", link(path`/imports/${this.job.id}`, "Open this import"));
      this.explain(problem, ended && storedNotice(ended), kept);
      if (!this.place.isConnected) toast("danger", `${this.file.name}: ${forStaff(problem.message)}`);
    }
  }
}
