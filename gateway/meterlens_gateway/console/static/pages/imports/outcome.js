// What an import left behind, and keeping its answers for the next file.

import { call, everyItem, path } from "../../api.js";
import { h } from "../../dom.js";
import { count } from "../../format.js";
import { asking } from "../../parts/dialogs.js";
import { checkbox, field, notice } from "../../parts/widgets.js";

export const PROFILES = "/v1/import-profiles";

/** Says what an import that failed or was cancelled had stored by then. */
export function storedNotice({ kind, stored }) {
  if (!stored) return null;
  if (!stored.series && !stored.records) return notice("good", "Nothing was stored.");
  const parts = [
    stored.series > 0 && `stored data for ${count(stored.series, kind === "weather" ? "site" : "meter")}`,
    stored.records > 0 && `created or changed ${count(stored.records, "record")}`,
  ];
  const done = parts.filter(Boolean).join(", and ");
  return notice("warning", `Before it stopped, it ${done}. Undo it, or import the file again to finish.`);
}

export function saveProfileButton(importId) {
  const replace = () => checkbox("Replace a profile of this name", { name: "replace" });
  return asking("Save as a profile", () => ({
    title: "Save these answers as a profile",
    text: "The next file with the same columns then needs no answers. One with other columns is refused.",
    fields: [
      field("Name", h("input", { name: "name", required: true, maxlength: 200, pattern: "[^\\/]+" })),
      replace(),
    ],
    confirm: "Save",
    async act(data) {
      const name = data.get("name").trim();
      if (!data.has("replace") && (await everyItem(PROFILES)).some((profile) => profile.name === name)) {
        throw new Error(`There is a profile named ${name} already.`);
      }
      await call("PUT", PROFILES + path`/${name}`, { body: { import_id: importId } });
      dispatchEvent(new Event("profilesaved"));
      return `The profile ${name} was saved.`;
    },
  }));
}
