// Shows the sections that the server makes: the same as in the report.

import { replace, show } from "../report/charts.js";
import { h, table } from "./dom.js";

/** `runLink(text, id)` makes a link to a run. */
export function sections(list, runLink, makeFigure = figure) {
  return list.map((section) =>
    h(
      "section",
      h("h2", section.title),
      section.findings.map((finding) => h("p.finding", finding)),
      section.guide && h("p.guide", section.guide),
      h("div.facts", section.facts.map(fact)),
      h(
        section.compact ? "div.charts.compact" : "div.charts",
        section.charts.map((chart) => makeFigure(chart, runLink)),
      ),
      section.tables.map(({ title, columns, rows, of_runs }) =>
        table(title, columns, of_runs ? rows.map(([id, ...rest]) => [runLink(id, id), ...rest]) : rows),
      ),
    ),
  );
}

function fact({ label, value, note, share }) {
  const bar = share !== null && h("progress", { value: share, ariaLabel: label });
  return h("div.fact", h("span", label), h("strong", value), h("small", note), bar);
}

export function figure(chart, runLink) {
  const plot = h("div.plot");
  show(plot, chart);
  plot.addEventListener("pick", ({ detail: run }) => run && runLink(run, run).click());
  const title = h("strong", chart.run ? runLink(chart.title, chart.run) : chart.title);
  return h(chart.alarm ? "figure.alarm" : "figure", h("figcaption", title, " ", h("span", chart.note)), plot);
}

/** Changes a figure in place. */
export function update(element, chart) {
  element.classList.toggle("alarm", chart.alarm);
  element.querySelector("figcaption span").textContent = chart.note;
  return replace(element.querySelector(".plot"), chart);
}

/** A `makeFigure` for live views. It keeps each run's figure, so that nothing blinks when readings arrive. */
export function keepingFigures() {
  const figures = new Map();
  return (chart, runLink) => {
    if (figures.get(chart.run)?.isConnected) update(figures.get(chart.run), chart);
    else figures.set(chart.run, figure(chart, runLink));
    return figures.get(chart.run);
  };
}
