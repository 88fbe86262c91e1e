// Soft sensors: how well each one does, and its estimates for the latest batches.

import { get } from "../lib/api.js";
import { empty, h, heading, link, path, table } from "../lib/dom.js";
import { sections } from "../lib/sections.js";
import { live } from "../lib/waiting.js";
import { number, setting } from "../lib/words.js";
import { training } from "./submit.js";

const LATEST_BATCHES = 6;

export async function sensors() {
  const { sensors } = await get("sensors");
  const rows = sensors.map(({ name, qualities, unpredictable, error }) => [
    link(name, "sensors", name),
    error ?? qualities.filter((quality) => !unpredictable.includes(quality)).join(", "),
    unpredictable.join(", "),
  ]);
  const list = rows.length
    ? table("Trained", ["Sensor", "Estimates", "Cannot predict"], rows)
    : empty("No soft sensors yet", h("p", "Train one below, from past batches' logs and lab values."));
  return [heading("Soft sensors"), list, training()];
}

export async function sensor(name) {
  const validation = sections(await get(path("sensors", name, "sections")));
  async function estimates() {
    const { batches } = await get(path("sensors", name, "batches"));
    const latest = batches.slice(-LATEST_BATCHES).reverse();
    return Promise.all(latest.map((batch) => get(path("sensors", name, "batches", batch, "estimate"))));
  }
  return [heading(name), live("Loading", estimates, estimateTable).element, validation];
}

function estimateTable(estimates) {
  if (!estimates.length)
    return h("p.guide", "No batch has sent readings yet. Its estimates will appear here when one does.");
  const band = (found) =>
    found && `${number(found.value, 3)} (${number(found.lower, 3)} to ${number(found.upper, 3)})`;
  const rows = estimates.flatMap(({ batch, time, quality, final, warning }) =>
    Object.keys({ ...quality, ...final }).map((name) => [
      batch,
      setting(time),
      name,
      band(quality[name]),
      band(final[name]),
      warning,
    ]),
  );
  return table(
    "Latest batches, with 95% bands",
    ["Batch", "Time", "Quality", "Now", "At the end", "Warning"],
    rows,
  );
}
