// Changing a study. Every run and measurement stays.

import { change, download } from "../lib/api.js";
import { h, notice } from "../lib/dom.js";
import { action, form } from "../lib/waiting.js";
import { specEditor } from "./spec.js";

export function settings(study) {
  const editor = specEditor(study.spec);
  async function save() {
    await change(study.path(), editor.read(), "PUT");
    return notice("Saved. Every run and measurement is kept.");
  }
  const outcome = h("div");
  const backup = action("Download a backup", outcome, () => download(study.path("backup")));
  return h("div.narrow", form(editor.element, "Save changes", "Saving", save, backup), outcome);
}
