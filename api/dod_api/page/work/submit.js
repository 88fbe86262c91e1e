// Forms that start a job from tables.

import { change, compute, formData } from "../lib/api.js";
import { fill, go, h } from "../lib/dom.js";
import { dropZone, field, select, text } from "../lib/fields.js";
import { form, loading } from "../lib/waiting.js";

async function submit(kind, request, files) {
  const job = await change(`jobs/${kind}`, formData({ request: JSON.stringify(request), ...files }));
  go("jobs", job.id);
}

const columnsOf = async (table) => (await compute("tables/previews", formData({ table }))).columns;
const optional = (columns, none) => select([["", none], ...columns.map(({ header }) => header)]);

/** A card whose form appears once its first table has been read. */
function starter(title, guide, zones, makeForm) {
  const place = h("div");
  const read = () => makeForm(...drops.map((drop) => drop.file()));
  const onchange = () => fill(place, drops[0].file() && loading("Reading the table", read).element);
  const drops = zones.map(([label, hint]) => dropZone(label, hint, { onchange }));
  return h(
    "div.card",
    h("h2", title),
    h("p.guide", guide),
    h(
      "div.fields",
      drops.map((drop) => drop.element),
    ),
    place,
  );
}

export function comparing() {
  const guide = "Which kind of model best predicts one column of a table from the others?";
  return starter("Compare models", guide, [["Table", "A row for each sample"]], async (table) => {
    const columns = await columnsOf(table);
    const numbers = columns.filter((column) => column.numeric).map(({ header }) => header);
    const target = select(numbers, numbers.at(-1));
    const [time, group] = [
      optional(columns, "rows have no order"),
      optional(columns, "rows are independent"),
    ];
    const fields = h(
      "div.fields",
      field("Column to predict", target),
      field("Rows are in the order of", time),
      field("Keep rows together by", group),
    );
    const request = () => ({ target: target.value, time: time.value || null, group: group.value || null });
    return form(fields, "Compare", "Submitting", () => submit("compare", request(), { table }));
  });
}

export function training() {
  const guide = "Learn to estimate a lab value from what the plant's sensors read.";
  const zones = [
    ["Sensor logs", "A row for each reading"],
    ["Lab values", "A row for each sample or batch"],
  ];
  return starter("Train a soft sensor", guide, zones, async (logs, labs) => {
    const columns = await columnsOf(logs);
    const name = text("", { required: true });
    const [batch, time] = [optional(columns, "find it, if any"), optional(columns, "find it, if any")];
    const delay = text("", { required: true, placeholder: "20 min" });
    const labTime = optional(labs ? await columnsOf(labs) : [], "find it, if any");
    const fields = h(
      "div.fields",
      field("Name", name),
      field("Column of batches", batch),
      field("Column of times", time),
      field("Lab table's times", labTime),
      field("From sample to result", delay, "0 if the lab answers at once"),
    );
    const request = () => ({
      name: name.value.trim(),
      batch: batch.value || null,
      time: time.value || null,
      lab_time: labTime.value || null,
      lab_delay: Number.isNaN(Number(delay.value)) ? delay.value : Number(delay.value),
    });
    return form(fields, "Train", "Submitting", () => submit("sensor", request(), { logs, labs }));
  });
}
