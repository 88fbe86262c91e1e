// Form controls, each with its label.

import { fill, h } from "./dom.js";

export const field = (label, control, hint) =>
  h("label.field", h("span", label), control, hint && h("small", hint));
export const text = (value, more) => h("input", { type: "text", value: value ?? "", ...more });
export const numeric = (value, more) => text(value, { type: "number", step: "any", ...more });
export const numberIn = (input) => (input.value === "" ? null : Number(input.value));
export const area = (lines, more) =>
  h("textarea", { rows: 2, spellcheck: false, value: lines.join("\n"), ...more });
export const linesIn = (input) =>
  input.value
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);

/** Options are values, or [value, text]. */
export function select(options, value, more) {
  const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  return h(
    "select",
    { value: value ?? pairs[0]?.[0], ...more },
    pairs.map(([value, text]) => h("option", { value }, text)),
  );
}

export function checkbox(label, checked = false, more = {}) {
  const input = h("input", { type: "checkbox", checked, ...more });
  return { input, element: h("label.check", input, label) };
}

/** A box to drop a table on, or to click. The real input lies over all of it, and does both. */
export function dropZone(label, hint, { onchange, required = true } = {}) {
  const note = h("small", hint);
  const input = h("input", {
    type: "file",
    required,
    accept: ".csv,.tsv,.txt,.xlsx,.xls,.ods,.parquet,.zip",
  });
  const element = h("label.drop", h("strong", label), note, input);
  function changed() {
    fill(note, input.files[0]?.name ?? hint);
    element.classList.toggle("filled", input.files.length > 0);
  }
  function clear() {
    input.value = "";
    changed();
  }
  input.addEventListener("change", changed);
  input.onchange = onchange;
  return { element, clear, file: () => input.files[0] };
}
