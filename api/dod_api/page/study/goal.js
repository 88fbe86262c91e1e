// A goal as formulas, which can be typed or put together from menus.

import { h } from "../lib/dom.js";
import { area, field, linesIn, numeric, select } from "../lib/fields.js";

const WISHES = [
  ["maximize", "Maximise"],
  ["minimize", "Minimise"],
  ["<=", "Keep at most"],
  [">=", "Keep at least"],
];
const FEATURES = [
  ["end", "the final value of"],
  ["free", "the value, when best stopped, of"],
  ["max", "the peak of"],
  ["min", "the lowest value of"],
  ["mean", "the average of"],
];
const KEYWORDS = /^(and|or|not|if|else|in|is|as|for|from|del|def|class|lambda|pass|yield|None|True|False)$/;
const quoted = (name) =>
  /^[A-Za-z_]\w*$/.test(name) && !KEYWORDS.test(name) ? name : `\`${name.replaceAll("`", "``")}\``;

export function goalEditor(spec, goal) {
  const responses = Object.keys(spec.responses);
  const [first, last] = [responses[0], responses.at(-1)].map(quoted);
  const box = (part, example) => area(goal?.[part] ?? [], { placeholder: `such as ${example}` });
  const boxes = {
    maximize: box("maximize", `${first}(${spec.time.end})`),
    minimize: box("minimize", `time_to(${first}, 0.5)`),
    subject_to: box("subject_to", `max(${last}) <= 2`),
  };
  const element = [
    builder(spec, boxes),
    h(
      "div.fields",
      field("Maximise", boxes.maximize),
      field("Minimise", boxes.minimize),
      field("Specifications", boxes.subject_to),
    ),
    h(
      "p.guide",
      "One formula a line. A number in brackets is a time; write the word time there to let dod choose when to stop the batch. Also known: max, min, mean, integral, slope, time_to and time_of_max.",
    ),
  ];
  function read() {
    const parts = Object.entries(boxes).map(([part, box]) => [part, linesIn(box)]);
    return parts.some(([, lines]) => lines.length) ? Object.fromEntries(parts) : null;
  }
  return { element, read };
}

function builder(spec, boxes) {
  const wish = select(WISHES, undefined, { ariaLabel: "Aim" });
  const feature = select(FEATURES, undefined, { ariaLabel: "Feature" });
  const response = select(Object.keys(spec.responses), undefined, { ariaLabel: "Of response" });
  const limit = numeric(null, { ariaLabel: "Limit", placeholder: "limit", hidden: true });
  wish.onchange = () => (limit.hidden = wish.value in boxes);
  function onclick() {
    if (!limit.hidden && limit.value === "") return limit.focus();
    const name = quoted(response.value);
    const formula =
      { end: `${name}(${spec.time.end})`, free: `${name}(time)` }[feature.value] ?? `${feature.value}(${name})`;
    const box = boxes[wish.value] ?? boxes.subject_to;
    box.value = [...linesIn(box), limit.hidden ? formula : `${formula} ${wish.value} ${limit.value}`].join(
      "\n",
    );
  }
  return h("div.row", wish, feature, response, limit, h("button", { type: "button", onclick }, "Add"));
}
