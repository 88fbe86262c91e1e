// Draws charts, for the page and the report alike. Plotly itself is a global.

const LOG_BUTTON = {
  name: "log",
  title: "Linear or logarithmic scale",
  icon: { width: 16, height: 16, path: "M1 1h14v1.5H1zM1 4h14v1.5H1zM1 8h14v1.5H1zM1 14h14v1.5H1z" },
  click: (plot) =>
    Plotly.relayout(plot, {
      "yaxis.type": plot.layout.yaxis.type === "log" ? "linear" : "log",
      "yaxis.autorange": true,
    }),
};
const CONFIG = {
  displaylogo: false,
  // Named, so that no version of Plotly can add a button that sends data elsewhere.
  modeBarButtons: [[LOG_BUTTON, "resetScale2d", "toImage"]],
  showTips: false,
  toImageButtonOptions: { scale: 3 },
};
const AT_ONCE = { mode: "immediate", transition: { duration: 0 }, frame: { duration: 0, redraw: false } };

const charts = new WeakMap();
const waiting = new Set();

// A chart is drawn when it first gets a size, and again whenever that changes.
const sizes = new ResizeObserver((entries) => {
  const idle = !waiting.size;
  for (const { target } of entries) waiting.add(target);
  if (idle) setTimeout(drawNext);
});

// One at a time, so that a long page answers to scrolls and clicks meanwhile.
function drawNext() {
  const [plot] = waiting;
  waiting.delete(plot);
  if (waiting.size) setTimeout(drawNext);
  if (plot.isConnected) return draw(plot);
  sizes.unobserve(plot);
  Plotly.purge(plot);
}

function draw(plot) {
  const { data, layout } = structuredClone(charts.get(plot));
  const { clientWidth: width, clientHeight: height } = plot;
  if (!width) return;
  const isNew = !plot.data;
  const drawn = Plotly.react(plot, data, { ...layout, width, height }, CONFIG);
  // Paper is laid out too late to draw again, so there the picture is scaled instead.
  for (const svg of plot.querySelectorAll(".main-svg")) svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
  if (isNew)
    plot.on("plotly_click", ({ points }) =>
      plot.dispatchEvent(new CustomEvent("pick", { detail: points[0].customdata })),
    );
  return drawn;
}

/** Puts a chart into an empty element. A click on a point is the event "pick", with its `customdata`. */
export function show(plot, chart) {
  charts.set(plot, chart);
  const axes = [chart.layout.yaxis, chart.layout.xaxis].map((axis) => axis.title.text);
  plot.setAttribute("role", "group");
  plot.setAttribute("aria-label", `Chart of ${axes.join(" against ").replace(/&#?\w+;/g, " ")}`);
  sizes.observe(plot);
}

/** Replaces a chart. If only its curves differ they are moved in place, which takes a third of the time. */
export async function replace(plot, chart) {
  const before = charts.get(plot);
  charts.set(plot, chart);
  const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);
  if (plot.data?.length !== chart.data.length || !same(before.layout, chart.layout)) return draw(plot);
  const traces = [...chart.data.keys()].filter((at) => !same(before.data[at], chart.data[at]));
  const data = traces.map((at) => ({ x: chart.data[at].x, y: chart.data[at].y }));
  if (traces.length) await Plotly.animate(plot, { data, traces }, AT_ONCE);
}

/** Draws the charts whose JSON stands beside their elements, as in a report. */
export function drawEmbedded() {
  for (const plot of document.querySelectorAll(".plot")) {
    show(plot, JSON.parse(plot.nextElementSibling.textContent));
  }
  addEventListener("beforeprint", () => {
    for (const chapter of document.querySelectorAll("details")) chapter.open = true;
    for (const plot of document.querySelectorAll(".plot:not(.js-plotly-plot)")) draw(plot);
  });
}
