// The daily loop: get the next runs, upload their results, and look over the record.

import { change, download, formData, get } from "../lib/api.js";
import { asButton, badge, bullets, empty, h, notice, table } from "../lib/dom.js";
import { checkbox, dropZone, field, numberIn, numeric, text } from "../lib/fields.js";
import { action, form, loading } from "../lib/waiting.js";
import { counted, label, setting } from "../lib/words.js";

const PAGE = 200; // rows of the record shown at first

export const isOpen = (run) => run.state === "pending" || run.state === "running";
export const factorColumns = (spec) =>
  Object.entries(spec.factors).map(([name, { unit }]) => label(name, unit));

export function runs(study) {
  const outcome = h("div");
  let shown = PAGE;
  const lists = loading("Loading", async () => {
    const { runs } = await get(study.path("runs"));
    if (!runs.length)
      return empty("No runs yet", h("p", "Ask for the first runs, or upload a table of past ones."));
    const [open, ended] = [runs.filter(isOpen), runs.filter((run) => !isOpen(run)).reverse()];
    const file = (text, route, format) =>
      action(text, outcome, () => download(study.path(route), { format }));
    const more = () => {
      shown = Infinity;
      return lists.reload();
    };
    return [
      open.length > 0 && [
        title(
          "To do",
          asButton(study.link("Print the sheet", "sheet")),
          file("Sheet as CSV", "run-sheet", "csv"),
          file("Sheet as Excel", "run-sheet", "xlsx"),
        ),
        runTable(study, counted(open.length, "open run"), open, outcome, lists.reload),
      ],
      ended.length > 0 && [
        title("The record", file("Export CSV", "export", "csv"), file("Export Excel", "export", "xlsx")),
        runTable(
          study,
          `${counted(ended.length, "run")}, newest first`,
          ended.slice(0, shown),
          outcome,
          lists.reload,
        ),
        ended.length > shown && h("div.row", action("Show all", outcome, more)),
      ],
    ];
  });
  study.watch(() => lists.reload({ quietly: true }));
  return [h("div.pair", asking(study, lists.reload), uploading(study, lists.reload)), outcome, lists.element];
}

const title = (text, ...actions) => h("div.heading.minor", h("h2", text), h("div.row", actions));

function asking(study, reload) {
  const count = numeric(8, { min: 1, step: 1, required: true });
  const reactors = text("", { placeholder: "R1, R2, R3" });
  const names = () =>
    reactors.value
      .split(",")
      .map((name) => name.trim())
      .filter(Boolean);
  reactors.oninput = () => (count.disabled = names().length > 0);
  async function ask() {
    const { runs } = await change(
      study.path("proposals"),
      count.disabled ? { reactors: names() } : { count: numberIn(count) },
    );
    await reload();
    return notice(
      `${counted(runs.length, "run")} to do, listed below. Download the sheet, and fill it in as you go.`,
    );
  }
  const aim = study.spec.goal ? "promise most for the study's goal" : "will teach it most";
  const content = [
    h("p.guide", `dod picks the conditions that ${aim}, allowing for the runs still open.`),
    h("div.fields", field("How many", count), field("Or one for each of these reactors", reactors)),
  ];
  return h("div.card", h("h2", "Next runs"), form(content, "Get runs", "Choosing runs", ask));
}

function uploading(study, reload) {
  const results = dropZone("Results", "A filled-in sheet, or past runs");
  const conditions = dropZone("Conditions", "Only if kept in a second table", { required: false });
  const replace = checkbox("Correct earlier values");
  const columns = { run: text(), time: text() };
  async function upload() {
    const named = { run: columns.run.value, time: columns.time.value };
    const fields = {
      table: results.file(),
      conditions: conditions.file(),
      replace: replace.input.checked,
      ...named,
    };
    const { runs, notes } = await change(study.path("imports"), formData(fields));
    results.clear();
    conditions.clear();
    await reload();
    const added = runs.filter((run) => run.new).length;
    return notice(
      h("p", `Recorded ${counted(runs.length, "run")}, ${added} of them new to the study.`),
      bullets(notes),
    );
  }
  const content = [
    h("div.fields", results.element, conditions.element),
    h(
      "details",
      h("summary", "Options"),
      h("div.fields", field("Column of runs", columns.run), field("Column of times", columns.time)),
      replace.element,
    ),
  ];
  return h("div.card", h("h2", "Upload results"), form(content, "Upload", "Reading the table", upload));
}

function runTable(study, title, runs, outcome, reload) {
  const factors = Object.keys(study.spec.factors);
  const reactors = runs.some((run) => run.reactor);
  const rows = runs.map((run) => [
    study.runLink(run.id, run.id),
    ...(reactors ? [run.reactor] : []),
    badge(run.state),
    ...factors.map((name) => setting({ ...run.conditions, ...run.achieved }[name])),
    run.data.time.length,
    runAction(study, run, outcome, reload, "button.quiet"),
  ]);
  return table(
    title,
    ["Run", ...(reactors ? ["Reactor"] : []), "State", ...factorColumns(study.spec), "Samples", "Change"],
    rows,
  );
}

/** The one change that suits a run's state. */
export function runAction(study, run, outcome, done, selector) {
  const verb = { pending: "Cancel", running: "Cancel", done: "Exclude", excluded: "Include" }[run.state];
  async function work() {
    if (verb === "Cancel" && !confirm(`Give up run ${run.id}? It cannot be reopened.`)) return;
    await change(study.path("runs", run.id, verb.toLowerCase()));
    await done();
  }
  return (
    verb &&
    Object.assign(action(selector ? verb : `${verb} ${run.id}`, outcome, work, selector), {
      ariaLabel: `${verb} ${run.id}`,
    })
  );
}
