// What all views of a study share: its name, the tabs, and the ways to ask about it.

import { compute, download, get } from "../lib/api.js";
import { asButton, empty, fill, h, heading, link, notice, path } from "../lib/dom.js";
import { field, select } from "../lib/fields.js";
import { sections } from "../lib/sections.js";
import { action, loading, poll, problem } from "../lib/waiting.js";
import { overview, reactors, topic } from "./insight.js";
import { profiler } from "./profiler.js";
import { recipe } from "./recipe.js";
import { run } from "./run.js";
import { runs } from "./runs.js";
import { settings } from "./settings.js";
import { sheet } from "./sheet.js";

const TABS = new Map([
  ["overview", ["Overview", overview]],
  ["runs", ["Runs", (study, id) => (id ? run(study, id) : runs(study))]],
  ["reactors", ["Reactors", reactors]],
  ["profiler", ["Profiler", profiler]],
  ["shapes", ["Shapes", topic("components")]],
  ["sensitivity", ["Sensitivity", topic("sensitivity")]],
  ["validation", ["Validation", topic("validation")]],
  ["recipe", ["Recipe", recipe]],
  ["settings", ["Settings", settings]],
]);

const memories = new Map(); // by study: choices that outlast a change of tab

class Study {
  constructor({ name, spec, revision }) {
    Object.assign(this, { name, spec, revision, news: h("div") });
    if (!memories.has(name)) memories.set(name, {});
    this.memory = memories.get(name);
  }

  path = (...parts) => path("studies", this.name, ...parts);
  link = (text, ...parts) => link(text, "studies", this.name, ...parts);
  runLink = (text, id) => this.link(text, "runs", id);
  sections = async (query, makeFigure) =>
    sections(await get(this.path("sections"), query), this.runLink, makeFigure);
  computed = async (what, body) => sections(await compute(this.path("sections", what), body), this.runLink);

  /** Content that needs the model, and so may wait for a fit or lack data. */
  modelled(make) {
    const failed = (error, retry) =>
      error.status === 409
        ? empty(
            "Nothing to show yet",
            h("p", error.message),
            asButton(this.link("Go to the runs", "runs"), "primary"),
          )
        : problem(error, retry);
    return loading("Fitting the model. The other tabs work meanwhile", make, failed);
  }

  responseChoice(onchange) {
    const names = Object.keys(this.spec.responses);
    if (!names.includes(this.memory.response)) this.memory.response = names[0];
    const choice = select(names, this.memory.response);
    choice.onchange = () => {
      this.memory.response = choice.value;
      onchange();
    };
    return names.length > 1 && h("div.toolbar", field("Response", choice));
  }

  /** Calls `changed` whenever something new is recorded, by anyone. */
  watch(changed) {
    let lost = false;
    poll(async () => {
      try {
        const { revision } = await get(this.path("spec"));
        if (lost) fill(this.news);
        lost = false;
        if (revision === this.revision) return;
        this.revision = revision;
        await changed();
      } catch (error) {
        lost = true;
        fill(this.news, problem(error));
      }
    });
  }

  /** For views that someone is reading closely, which should not change under their eyes. */
  offerUpdate(reload) {
    function onclick() {
      offer.remove();
      reload();
    }
    const offer = notice(
      h("div.row", "The study has changed since this was drawn.", h("button", { onclick }, "Update")),
    );
    this.watch(() => fill(this.news, offer));
  }
}

export async function study(name, tab = "overview", id = undefined) {
  const study = new Study(await get(path("studies", name, "spec")));
  if (tab === "sheet") return sheet(study);
  if (!TABS.has(tab)) tab = "overview";
  const tabs = [...TABS].map(([key, [text]]) =>
    Object.assign(study.link(text, key), { ariaCurrent: key === tab ? "page" : null }),
  );
  const outcome = h("div");
  return [
    heading(
      name,
      action("Download report", outcome, () => download(study.path("report"))),
    ),
    h("nav.tabs", { ariaLabel: "Study" }, tabs),
    outcome,
    study.news,
    loading("Loading", () => TABS.get(tab)[1](study, id)).element,
  ];
}
