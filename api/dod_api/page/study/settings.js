// Changing a study. Every run and measurement stays.

import { change } from "../lib/api.js";
import { h, notice } from "../lib/dom.js";
import { form } from "../lib/waiting.js";
import { specEditor } from "./spec.js";

export function settings(study) {
  const editor = specEditor(study.spec);
  async function save() {
    await change(study.path(), editor.read(), "PUT");
    return notice("Saved. Every run and measurement is kept.");
  }
  return h("div.narrow", form(editor.element, "Save changes", "Saving", save));
}
