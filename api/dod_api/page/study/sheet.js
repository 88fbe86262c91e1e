// The open runs on paper, with room to write.

import { get } from "../lib/api.js";
import { asButton, empty, h, heading, table } from "../lib/dom.js";
import { label, setting } from "../lib/words.js";
import { factorColumns, isOpen } from "./runs.js";

const DIGITS = 6;

export async function sheet(study) {
  const runs = (await get(study.path("runs"))).runs.filter(isOpen);
  const back = asButton(study.link("Back to the runs", "runs"));
  const title = `${study.name}: run sheet`;
  if (!runs.length)
    return [heading(title), empty("No run is open", h("p", "Ask for the next runs first."), back)];
  return [
    heading(title, back, h("button.primary", { onclick: () => print() }, "Print")),
    h(
      "div.sheet",
      runs.map((run) => card(study.spec, run)),
    ),
  ];
}

function card(spec, run) {
  const time = label("time", spec.time.unit);
  const names = factorColumns(spec);
  const settings = Object.keys(spec.factors).map((name, at) => [
    h("dt", names[at]),
    h("dd", setting(run.conditions[name], DIGITS)),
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
    table(
      "Samples",
      [time, ...responses],
      run.sample_times.map((at) => [setting(at, DIGITS), ...responses.map(() => "")]),
    ),
  );
}

function setpoints(spec, { time, ...profiles }, timeLabel) {
  const columns = Object.keys(profiles).map((name) => {
    const { unit, profile } = spec.factors[name];
    return `${label(name, unit)}, ${profile === "steps" ? "held" : "ramped"}`;
  });
  const rows = time.map((at, row) =>
    [at, ...Object.values(profiles).map((values) => values[row])].map((value) => setting(value, DIGITS)),
  );
  return table("Set points", [timeLabel, ...columns], rows);
}
