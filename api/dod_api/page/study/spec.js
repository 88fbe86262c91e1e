// A study's description as a form. Whatever the form has no field for, such as a mechanism, is kept as it is.

import { fill, h } from "../lib/dom.js";
import { area, checkbox, field, linesIn, numberIn, numeric, select, text } from "../lib/fields.js";

const KINDS = [
  ["linear", "range"],
  ["log", "range, log scale"],
  ["integer", "whole numbers"],
  ["levels", "list of choices"],
  ["ramps", "profile of ramps"],
  ["steps", "profile of steps"],
  ["legendre", "smooth profile"],
];
const PROFILES = { ramps: "linear", steps: "steps", legendre: "legendre" };
const REQUIRED = { required: true };

export function specEditor(spec) {
  const factors = rows("factor", spec.factors, factorRow);
  const responses = rows("response", spec.responses, responseRow);
  const end = numeric(spec.time.end, REQUIRED);
  const unit = text(spec.time.unit);
  const samples = text([spec.time.samples].flat().join(", "), { pattern: "[0-9.,eE+\\- ]+", ...REQUIRED });
  const constraints = area(spec.constraints ?? [], {
    placeholder: "such as equivalents + 10 * catalyst <= 2",
  });
  const accuracy = numeric(spec.stop.accuracy, REQUIRED);
  const budget = numeric(spec.stop.max_runs, { step: 1 });
  const element = [
    group(
      "Factors",
      "What you set for each run.",
      factors.element,
      h("div.fields", field("Constraints, one a line", constraints)),
    ),
    group(
      "Responses",
      "What you measure over time. Predictions stay within any bounds that you give.",
      responses.element,
    ),
    group(
      "Time",
      "",
      h(
        "div.fields",
        field("Length of a run", end),
        field("Unit of time", unit),
        field("Samples", samples, "A count, or times such as 0, 1, 2, 4"),
      ),
    ),
    group(
      "When to stop",
      "",
      h(
        "div.fields",
        field("Curve error to reach", accuracy, "0.05 is 5% of the spread between curves"),
        field("Most runs", budget, "Leave empty for no limit"),
      ),
    ),
  ];
  function read() {
    const times = samples.value
      .split(",")
      .filter((part) => part.trim())
      .map(Number);
    const listed = times.length > 1 || samples.value === samples.dataset.listed;
    return {
      ...spec,
      factors: factors.read(),
      responses: responses.read(),
      constraints: linesIn(constraints),
      time: { end: numberIn(end), unit: unit.value.trim(), samples: listed ? times : times[0] },
      stop: { ...spec.stop, accuracy: numberIn(accuracy), max_runs: numberIn(budget) },
    };
  }
  if (Array.isArray(spec.time.samples)) samples.dataset.listed = samples.value; // a list of one time is no count
  return { element, read };
}

const group = (title, guide, ...content) =>
  h("fieldset.card", h("legend", title), guide && h("p.guide", guide), content);

/** A list of named things that can grow and shrink. `makeRow(described)` gives the fields after the name. */
function rows(noun, named, makeRow) {
  const readers = new Map();
  const list = h("div");
  function add(name, described) {
    const box = text(name, REQUIRED);
    const { fields, read } = makeRow(described);
    const remove = h("button.quiet", { type: "button", onclick: () => row.remove() }, "Remove");
    const row = h("div.entry", { role: "group", ariaLabel: noun }, field("Name", box), fields, remove);
    readers.set(row, () => [box.value.trim(), read()]);
    list.append(row);
    return box;
  }
  function read() {
    const entries = [...list.children].map((row) => readers.get(row)());
    const twice = entries.find(([name], at) => entries.findIndex(([other]) => other === name) < at);
    if (twice) throw new Error(`Two ${noun}s are named ${twice[0]}. Rename one.`);
    return Object.fromEntries(entries);
  }
  for (const entry of Object.entries(named)) add(...entry);
  return {
    element: [list, h("button", { type: "button", onclick: () => add("", {}).focus() }, `Add a ${noun}`)],
    read,
  };
}

function responseRow(response) {
  const [unit, low, high] = [text(response.unit), numeric(response.low), numeric(response.high)];
  return {
    fields: [field("Unit", unit), field("Never below", low), field("Never above", high)],
    read: () => ({ unit: unit.value.trim(), low: numberIn(low), high: numberIn(high) }),
  };
}

function kindOf({ levels, profile, integer, scale }) {
  if (levels) return "levels";
  if (profile) return profile === "linear" ? "ramps" : profile;
  return integer ? "integer" : (scale ?? "linear");
}

function factorRow(factor) {
  const kind = select(KINDS, kindOf(factor));
  const [low, high] = [numeric(factor.low, REQUIRED), numeric(factor.high, REQUIRED)];
  const [step, knots] = [numeric(factor.step), numeric(factor.knots ?? 4, { step: 1 })];
  const written = (factor.levels ?? []).join("; ");
  const levels = text(written, { placeholder: "THF; MeCN; water", ...REQUIRED });
  const unit = text(factor.unit);
  const shared = checkbox("Shared", factor.shared, { title: "All reactors of a block get one value" });
  const details = h("div.details");
  function arrange() {
    const last = kind.value in PROFILES ? field("Points", knots) : field("In steps of", step);
    fill(
      details,
      kind.value === "levels"
        ? field("Choices, with ; between", levels)
        : [field("From", low), field("To", high), last],
    );
  }
  function read() {
    const same = kind.value === kindOf(factor);
    const common = { ...(same ? factor : {}), unit: unit.value.trim(), shared: shared.input.checked };
    if (kind.value === "levels") return { ...common, levels: levelsIn(levels.value, factor.levels ?? []) };
    const range = { ...common, low: numberIn(low), high: numberIn(high) };
    if (kind.value in PROFILES) return { ...range, profile: PROFILES[kind.value], knots: numberIn(knots) };
    return {
      scale: kind.value === "log" ? "log" : "linear",
      integer: kind.value === "integer",
      ...range,
      step: numberIn(step),
    };
  }
  function levelsIn(typed, known) {
    if (typed === written) return known;
    const words = typed
      .split(";")
      .map((word) => word.trim())
      .filter(Boolean);
    const numbers = words.every((word) => Number.isFinite(Number(word)));
    return words.map(
      (word) => known.find((level) => String(level) === word) ?? (numbers ? Number(word) : word),
    );
  }
  kind.onchange = arrange;
  arrange();
  return { fields: [field("Kind", kind), details, field("Unit", unit), shared.element], read };
}
