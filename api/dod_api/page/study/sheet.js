// The open runs on paper, with room to write.

import { get } from "../lib/api.js";
import { asButton, empty, h, heading, table } from "../lib/dom.js";
import { label, setting } from "../lib/words.js";
import { factorColumns, isOpen } from "./runs.js";

const [FEW_COLUMNS, MOST_COLUMNS] = [3, 7]; // of responses, in half a page's width and in the whole

export async function sheet(study) {
  const runs = (await get(study.path("runs"))).runs.filter(isOpen);
  const back = asButton(study.link("Back to the runs", "runs"));
  const title = `${study.name}: run sheet`;
  if (!runs.length)
    return [heading(title), empty("No run is open", h("p", "Ask for the next runs first."), back)];
  return [
    heading(title, back, h("button.primary", { onclick: () => print() }, "Print")),
    h(
      Object.keys(study.spec.responses).length > FEW_COLUMNS ? "div.sheet.wide" : "div.sheet",
      runs.map((run) => card(study.spec, run)),
    ),
  ];
}

function card(spec, run) {
  const time = label("time", spec.time.unit);
  const names = factorColumns(spec);
  const settings = Object.keys(spec.factors).map((name, at) => [
    h("dt", names[at]),
    h("dd", setting(run.conditions[name])),
  ]);
  const responses = Object.entries(spec.responses).map(([name, { unit }]) => label(name, unit));
  return h(
    "article.card",
    h("h2", run.id, run.reactor && ` · ${run.reactor}`),
    h(
      "dl",
      settings,
      ["Date", "Operator"].map((blank) => [h("dt", blank), h("dd.blank")]),
    ),
    run.setpoints && setpoints(spec, run.setpoints, time),
    inGroups(responses).map((some) =>
      table(
        "Samples",
        [time, ...some],
        run.sample_times.map((at) => [setting(at), ...some.map(() => "")]),
      ),
    ),
  );
}

/** Of even size, and each narrow enough to write in. */
function inGroups(columns) {
  const count = Math.ceil(columns.length / MOST_COLUMNS);
  const size = Math.ceil(columns.length / count);
  return Array.from({ length: count }, (_, at) => columns.slice(at * size, (at + 1) * size));
}

function setpoints(spec, { time, ...profiles }, timeLabel) {
  const columns = Object.keys(profiles).map((name) => {
    const { unit, profile } = spec.factors[name];
    return `${label(name, unit)}, ${profile === "steps" ? "held" : "ramped"}`;
  });
  const rows = time.map((at, row) =>
    [at, ...Object.values(profiles).map((values) => values[row])].map((value) => setting(value)),
  );
  return table("Set points", [timeLabel, ...columns], rows);
}
