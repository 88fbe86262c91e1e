// One factor's slider, under a small trace of the response along it.

import { h } from "../lib/dom.js";
import { numeric, select } from "../lib/fields.js";
import { number } from "../lib/words.js";

const NOTCHES = 200;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** How settings map to the notches of a range input, and back. */
function scaleOf({ levels, low, high, step, log }) {
  if (levels.length)
    return {
      notches: levels.length - 1,
      setting: (at) => levels[at],
      notch: (level) => levels.indexOf(level),
    };
  const [warp, unwarp] = log ? [Math.log, Math.exp] : [Number, Number];
  const span = warp(high) - warp(low);
  const steps = step && Math.floor((high - low) / step + 1e-9);
  const notches = step && !log ? Math.min(steps, 1000) : NOTCHES;
  function setting(at) {
    const value = unwarp(warp(low) + (span * at) / notches);
    if (step) return Number(number(low + step * clamp(Math.round((value - low) / step), 0, steps), 12));
    const grain = 10 ** Math.floor(Math.log10((log ? value * span : span) / notches));
    return clamp(Number(number(Math.round(value / grain) * grain, 12)), low, high);
  }
  return { notches, setting, notch: (value) => Math.round(((warp(value) - warp(low)) / span) * notches) };
}

/** A range input and a box for exact values, which follow each other. */
export function slider(described, changed, above = null) {
  const { label, levels, low, high } = described;
  const scale = scaleOf(described);
  const range = h("input", { type: "range", min: 0, max: scale.notches, ariaLabel: label });
  const exact = { ariaLabel: `${label}, exact` };
  const box = levels.length
    ? select(
        levels.map((level, at) => [at, String(level)]),
        0,
        exact,
      )
    : numeric(null, exact);
  function show(value) {
    box.value = levels.length ? scale.notch(value) : number(value);
    range.ariaValueText = String(value);
  }
  function set(value) {
    if (scale.setting(range.valueAsNumber) !== value) range.value = scale.notch(value);
    if (document.activeElement !== box) show(value);
  }
  range.oninput = () => {
    show(scale.setting(range.valueAsNumber));
    changed(scale.setting(range.valueAsNumber));
  };
  box.onchange = () => box.value !== "" && changed(levels.length ? levels[box.value] : Number(box.value));
  const ends = levels.length ? [levels[0], levels.at(-1)].map(String) : [number(low), number(high)];
  const element = h(
    "div.dial",
    h("div.name", h("span", label), box),
    above,
    range,
    h(
      "div.ends",
      ends.map((end) => h("span", end)),
    ),
  );
  return { element, set, range };
}

function svg(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

export function dial(described, changed) {
  const { factor, knot, levels } = described;
  const [band, line, cursor] = ["band", "line", "cursor"].map((name) => svg("path", { class: name }));
  const picture = svg("svg", {
    viewBox: "0 -0.06 1 1.12",
    preserveAspectRatio: "none",
    class: levels.length ? "levels" : "",
  });
  picture.append(band, line, cursor);
  const [bottom, top] = [h("span"), h("span")];
  const control = slider(described, changed, h("div.sweep", { ariaHidden: "true" }, picture, top, bottom));
  const mark = () =>
    cursor.setAttribute("d", `M${control.range.value / (Number(control.range.max) || 1)},-1v3`);
  control.range.addEventListener("input", mark);

  function set(conditions) {
    control.set(knot === null ? conditions[factor] : conditions[factor][knot]);
    mark();
  }
  function trace({ at, value, lower, upper, scale }) {
    // A level's code is the middle of its share of the range, but the slider's ends are the outer levels.
    const across = levels.length
      ? at.map((code) => (code * levels.length - 0.5) / (levels.length - 1 || 1))
      : at;
    const points = (heights) => heights.map((height, i) => `${across[i]},${1 - height}`);
    const [lows, highs] = [points(lower), points(upper)];
    if (levels.length) {
      band.setAttribute("d", lows.map((point, i) => `M${point}L${highs[i]}`).join(""));
      line.setAttribute(
        "d",
        points(value)
          .map((point) => `M${point}h0`)
          .join(""),
      );
    } else {
      band.setAttribute("d", `M${[...highs, ...lows.reverse()].join("L")}Z`);
      line.setAttribute("d", `M${points(value).join("L")}`);
    }
    [bottom.textContent, top.textContent] = scale;
  }
  return { element: control.element, set, trace };
}
