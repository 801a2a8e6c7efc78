// Asking before an action, and telling how it ended.

import { download } from "../api.js";
import { fill, h } from "../dom.js";
import { causeOf } from "./plain.js";
import { notice } from "./widgets.js";

const TOAST_MS = 6000;

/** Tells how an action ended, wherever the user is by then. A failure stays until it is dismissed. */
export function toast(tone, ...text) {
  const dismiss = h("button", { type: "button", "aria-label": "Dismiss", onclick: () => shown.remove() }, "×");
  const shown = h(`div.toast.${tone}`, h("p", text), dismiss);
  document.querySelector("#toasts").append(shown);
  if (tone !== "danger") setTimeout(() => shown.remove(), TOAST_MS);
}

/**
 * Opens a form over the page, where no refresh reaches it. `act` is given the form's data, and may return a sentence
 * that says what was done. If it fails, the form stays open with what was typed, and shows why.
 */
export function ask({ title, text, fields, confirm, danger, act }) {
  const messages = h("div.stack");
  // The second click of a double click, on the button that opened this, may land here.
  const onclick = (event) => event.detail > 1 && event.preventDefault();
  const yes = h(danger ? "button.destructive" : "button.primary", { onclick }, confirm);
  // What is hard to take back starts on Cancel, so that a second Enter does not do it.
  const cancel = h("button", { type: "button", autofocus: danger && !fields, onclick: () => dialog.close() }, "Cancel");
  async function onsubmit(event) {
    event.preventDefault();
    if (yes.ariaDisabled === "true") return;
    yes.ariaDisabled = "true";
    fill(messages);
    try {
      const outcome = await act(new FormData(event.target));
      dialog.close();
      if (typeof outcome === "string") toast("good", outcome);
    } catch (error) {
      if (dialog.open) fill(messages, notice("danger", causeOf(error)));
      else toast("danger", causeOf(error));
    }
    yes.ariaDisabled = null;
  }
  const body = [h("h2", title), text && h("p", text), fields, messages, h("div.row.end", cancel, yes)];
  const dialog = h(
    "dialog",
    { "aria-label": title, onclose: () => dialog.remove() },
    h("form.stack", { onsubmit }, body),
  );
  document.body.append(dialog);
  dialog.showModal();
}

/** A button that opens a dialog. `describe` gives the options of `ask` each time, so that its fields start afresh. */
export const asking = (label, describe, { primary, ...attributes } = {}) =>
  h(primary ? "button.primary" : "button", { type: "button", onclick: () => ask(describe()), ...attributes }, label);

/** A button that acts at once. `act` returns a sentence that says what was done, and that or its failure is shown. */
export function acting(label, act, { primary, ...attributes } = {}) {
  async function onclick() {
    if (button.ariaDisabled === "true") return;
    button.ariaDisabled = "true";
    await act().then(
      (outcome) => outcome && toast("good", outcome),
      (error) => toast("danger", causeOf(error)),
    );
    button.ariaDisabled = null;
  }
  const button = h(primary ? "button.primary" : "button", { type: "button", onclick, ...attributes }, label);
  return button;
}

/** A button that saves a route's reply as a file. */
export const downloading = (label, fileName, route, query, attributes) =>
  acting(label, () => download(fileName, route, { query }).then(() => `${fileName} was downloaded.`), attributes);

/** Shows a secret that is given only once, until the user says that they have it. */
export function showSecret(what, secret) {
  const title = `Copy the ${what} now`;
  const done = h("button.primary", { type: "button", onclick: () => dialog.close() }, "I have copied it");
  const body = [h("h2", title), h("p", "It is not shown again."), h("code.secret", secret), h("div.row.end", done)];
  const dialog = h("dialog", { "aria-label": title, onclose: () => dialog.remove() }, h("div.stack", body));
  document.body.append(dialog);
  dialog.showModal();
}
