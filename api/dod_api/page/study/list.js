// The first page: the studies, and the two ways to start one.

import { get } from "../lib/api.js";
import { asButton, empty, h, heading, link, path } from "../lib/dom.js";
import { label, counted } from "../lib/words.js";
import { loading } from "../lib/waiting.js";

export async function studies() {
  const { studies } = await get("studies");
  const starts = [
    asButton(link("Start from a table", "new", "table"), "primary"),
    asButton(link("Start from scratch", "new", "form")),
  ];
  if (studies.length) return [heading("Studies", starts), h("div.tiles", studies.map(tile))];
  const advice =
    "Drop in a spreadsheet of past runs, or describe your factors and let dod plan the first ones.";
  return [heading("Studies"), empty("No studies yet", h("p", advice), h("div.row", starts))];
}

function tile({ name, error }) {
  const about = error ? h("p.guide", error) : loading("Loading", () => summary(name)).element;
  return h("div.card.tile", h("h2", link(name, "studies", name)), about);
}

async function summary(name) {
  const { spec } = await get(path("studies", name, "spec"));
  const names = (part, noun) => {
    const all = Object.keys(part);
    return all.length > 5 ? counted(all.length, noun) : all.join(", ");
  };
  return h(
    "dl",
    [h("dt", "Varies"), h("dd", names(spec.factors, "factor"))],
    [h("dt", "Measures"), h("dd", names(spec.responses, "response"))],
    [h("dt", label("Lasts", spec.time.unit)), h("dd", Number(spec.time.end.toPrecision(4)))],
  );
}
