// Draws charts, for the page and the report alike. Plotly itself is a global.

const CONFIG = {
  displaylogo: false,
  modeBarButtons: [["toImage", "resetScale2d"]], // named, since Plotly's own set includes an upload to its cloud
  showTips: false,
  toImageButtonOptions: { scale: 3 },
};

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
  const { data, layout } = charts.get(plot);
  const { clientWidth: width, clientHeight: height } = plot;
  if (width) Plotly.react(plot, data, { ...structuredClone(layout), width, height }, CONFIG);
}

/** Puts a chart into an element, or replaces the one that is there. */
export function show(plot, chart) {
  const drawn = charts.has(plot);
  charts.set(plot, chart);
  const axes = [chart.layout.yaxis, chart.layout.xaxis].map((axis) => axis.title.text);
  const spoken = axes.join(" against ").replace(/&#?\w+;/g, " ");
  plot.setAttribute("role", "group");
  plot.setAttribute("aria-label", `Chart of ${spoken}`);
  if (drawn) draw(plot);
  else sizes.observe(plot);
}

/** Draws the charts whose JSON stands beside their elements, as in a report. */
export function drawEmbedded() {
  for (const plot of document.querySelectorAll(".plot")) {
    show(plot, JSON.parse(plot.nextElementSibling.textContent));
  }
}
