// The two ways to start a study: describe it, or drop in a table of past runs.

import { change, compute, formData } from "../lib/api.js";
import { bullets, fill, go, h, heading, notice } from "../lib/dom.js";
import { dropZone, field, select, text } from "../lib/fields.js";
import { form, loading, problem } from "../lib/waiting.js";
import { counted } from "../lib/words.js";
import { columnChooser } from "./columns.js";
import { specEditor } from "./spec.js";

const BLANK = {
  time: { unit: "h", samples: 12 },
  factors: { "": {} },
  responses: { "": {} },
  stop: { accuracy: 0.05 },
};

export function fromForm() {
  const name = text("", { required: true });
  const editor = specEditor(BLANK);
  async function create() {
    const created = await change("studies", { ...editor.read(), name: name.value.trim() });
    go("studies", created.name, "runs");
  }
  const content = [h("div.fields", field("Name of the study", name)), editor.element];
  return h("div.narrow", heading("A new study"), form(content, "Create the study", "Checking", create));
}

export function fromTable() {
  const preview = h("div");
  const onchange = () => fill(preview, runs.file() && reading(runs.file(), conditions.file()));
  const runs = dropZone("Table of past runs", "Drop a CSV, Excel or Parquet file here, or click to choose", {
    onchange,
  });
  const conditions = dropZone("Table of conditions", "Only if they are kept apart, with a row for each run", {
    onchange,
  });
  const guide =
    "Use the file as you keep it: a row for each sample, a column for each run, or a sheet for each run.";
  return [
    heading("A study from past runs"),
    h("p.guide", guide),
    h("div.fields.tall", runs.element, conditions.element),
    preview,
  ];
}

/** How the table is read, which follows the person's choices, and the button that makes the study. */
function reading(table, conditions) {
  const name = text(table.name.replace(/\.\w+$/, "").replace(/[<>:"/\\|?*#%]/g, "-"), { required: true });
  const [choices, columns] = [h("div.fields"), h("div")];
  let [options, roles] = [{}, {}];
  const fields = () => ({ table, conditions, ...options, ...roles });

  function choose(changes) {
    options = { ...options, ...changes };
    roles = {};
    fill(columns);
    result.reload();
  }
  function assign(chosen) {
    roles = chosen;
    result.reload();
  }
  const result = loading("Reading the table", async () => {
    const seen = await compute("tables/previews", formData(fields()));
    if (!choices.children.length) fill(choices, layoutChoices(seen, choose));
    if (!columns.children.length) {
      const beside = conditions && (await compute("tables/previews", formData({ table: conditions })));
      fill(columns, columnChooser(seen, beside, assign));
    }
    return seen.spec
      ? found(seen, name, fields)
      : problem({ message: seen.problem }, h("p", "Say above what each column holds."));
  });
  return [columns, choices, result.element];
}

function layoutChoices({ sheets }, choose) {
  const menu = (option, values) =>
    select(values, "", { onchange: ({ target }) => choose({ [option]: target.value }) });
  return [
    sheets.length > 1 && field("Sheets", menu("sheet", [["", `all ${sheets.length}`], ...sheets])),
    field(
      "Decimal mark",
      menu("decimal", [
        ["", "as found"],
        [".", "point: 1.5"],
        [",", "comma: 1,5"],
      ]),
    ),
  ];
}

function found({ runs, spec, notes }, name, fields) {
  const editor = specEditor(spec);
  const adjust = h("details", h("summary", "Adjust ranges, units and when to stop"), editor.element);
  let adjusted = false;
  adjust.addEventListener("input", () => (adjusted = true));
  adjust.addEventListener("click", ({ target }) => (adjusted ||= target.tagName === "BUTTON"));
  async function create() {
    const given = adjusted && { spec: JSON.stringify(editor.read()), factors: null, responses: null };
    const created = await change(
      "tables/studies",
      formData({ ...fields(), ...given, name: name.value.trim() }),
    );
    go("studies", created.spec.name);
  }
  const names = (part) => Object.keys(part).join(", ");
  const summary = h(
    "p",
    h("strong", counted(runs, "run")),
    ` that vary ${names(spec.factors)}, and measure ${names(spec.responses)}.`,
  );
  return form(
    [notice(summary, bullets(notes)), adjust, h("div.fields", field("Name of the study", name))],
    "Create the study",
    "Importing",
    create,
  );
}
