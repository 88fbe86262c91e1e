// One run: its conditions, its curves among the others, and its readings, which can be typed in.

import { change, get } from "../lib/api.js";
import { badge, h, table } from "../lib/dom.js";
import { field, numberIn, numeric, select } from "../lib/fields.js";
import { sections } from "../lib/sections.js";
import { form, loading } from "../lib/waiting.js";
import { label, setting } from "../lib/words.js";
import { factorColumns, isOpen, runAction } from "./runs.js";

const MOST_CELLS = 2000;
const ENDINGS = [
  ["", "still running"],
  ["done", "done"],
  ["failed", "failed: the equipment's fault"],
  ["infeasible", "infeasible: these conditions cannot be run"],
];

export function run(study, id) {
  const content = loading("Loading", async () => {
    const [run, curves] = await Promise.all([
      get(study.path("runs", id)),
      get(study.path("sections", "run"), { run: id }),
    ]);
    const outcome = h("div");
    return [
      h(
        "div.heading.minor",
        h("h2", `Run ${run.id} `, badge(run.state)),
        runAction(study, run, outcome, content.reload),
      ),
      outcome,
      h(
        "p.guide",
        [run.reactor && `Reactor ${run.reactor}`, run.block && `Block ${run.block}`, run.reason]
          .filter(Boolean)
          .join(" · "),
      ),
      conditions(study.spec, run),
      sections(curves),
      readings(study, run, content.reload),
    ];
  });
  return content.element;
}

function conditions(spec, run) {
  const row = (name, settings) => [
    name,
    ...Object.keys(spec.factors).map((factor) => setting(settings[factor])),
  ];
  const achieved = Object.keys(run.achieved).length ? [row("achieved", run.achieved)] : [];
  return table("Conditions", ["As", ...factorColumns(spec)], [row("requested", run.conditions), ...achieved]);
}

/** Recorded values are shown, and each gap is a box to type into. */
function readings(study, run, reload) {
  const { responses, time } = study.spec;
  const names = Object.keys(responses);
  const unmeasured = run.sample_times.filter((at) => !run.data.time.includes(at));
  const times = [...run.data.time, ...(isOpen(run) ? unmeasured : [])];
  if (times.length * names.length > MOST_CELLS)
    return h("p.guide", "Export the runs to see all of these readings.");
  const order = [...times.keys()].sort((a, b) => times[a] - times[b]);
  const cell = (name, row) =>
    setting(run.data[name]?.[row]) || numeric(null, { ariaLabel: `${name} at ${times[row]}` });
  const cells = names.map((name) => times.map((_, row) => cell(name, row)));
  const columns = [label("time", time.unit), ...names.map((name) => label(name, responses[name].unit))];
  const grid = table(
    "Readings",
    columns,
    order.map((row) => [setting(times[row]), ...cells.map((column) => column[row])]),
  );
  if (!isOpen(run) && !grid.querySelector("input")) return grid;

  const ending = select(ENDINGS);
  async function save() {
    const typed = cells.map((column) => column.map((box) => (box instanceof Element ? numberIn(box) : null)));
    const data = { time: times, ...Object.fromEntries(names.map((name, at) => [name, typed[at]])) };
    await change(study.path("runs", run.id, "measurements"), { data, state: ending.value || null });
    await reload();
  }
  return form(
    [grid, isOpen(run) && h("div.fields", field("The run is", ending))],
    "Save readings",
    "Saving",
    save,
  );
}
