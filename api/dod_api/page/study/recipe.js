// Say what is wanted, and get the best recipe and the safe operating window.

import { change, compute, get } from "../lib/api.js";
import { fill, h, notice } from "../lib/dom.js";
import { field, numberIn, numeric, select } from "../lib/fields.js";
import { action, form, loading } from "../lib/waiting.js";
import { goalEditor } from "./goal.js";

export function recipe(study) {
  const editor = goalEditor(study.spec, study.memory.goal ?? study.spec.goal);
  const [results, outcome] = [h("div"), h("div")];

  function find() {
    const goal = (study.memory.goal = editor.read());
    if (!goal) throw new Error("Say what you want first: choose it above, and press Add.");
    const best = loading("Searching for the best recipe", async () => [
      await study.computed("best", { goal }),
      confirming(study, goal),
    ]);
    fill(results, best.element, goal.subject_to.length > 0 && designSpace(study, goal.subject_to));
  }
  async function keep() {
    const { spec } = await get(study.path("spec"));
    const goal = editor.read();
    await change(study.path(), { ...spec, goal }, "PUT");
    return notice(
      goal
        ? "Saved. The next runs will work towards this goal, and the report shows it."
        : "The study now has no goal, and learns the whole region.",
    );
  }
  if (editor.read()) find();
  const asking = form(
    editor.element,
    "Find the recipe",
    "Checking",
    find,
    action("Save as the study's goal", outcome, keep),
  );
  return [h("div.card", h("h2", "What do you want from a batch?"), asking, outcome), results];
}

function confirming(study, goal) {
  const outcome = h("div");
  async function plan() {
    const { conditions } = await compute(study.path("best"), { goal });
    const { runs } = await change(study.path("proposals"), { count: 1, pinned: conditions });
    return notice(study.runLink(`Run ${runs[0].id}`, runs[0].id), " is on the list of runs to do.");
  }
  return [h("div.row.below", action("Plan a run of this recipe", outcome, plan)), outcome];
}

function designSpace(study, specifications) {
  const scalars = Object.entries(study.spec.factors)
    .filter(([, factor]) => !factor.profile)
    .map(([name]) => name);
  const onchange = () => map.reload();
  const axes = ["Across", "Up"].map((name) => [
    name,
    select([["", "automatic"], ...scalars], "", { onchange }),
  ]);
  const level = numeric(90, { min: 1, max: 99.9, onchange });
  const map = loading("Mapping the design space", () => {
    const chosen = [...new Set(axes.map(([, choice]) => choice.value).filter(Boolean))];
    return study.computed("design-space", {
      specifications,
      level: numberIn(level) / 100,
      axes: chosen.length ? chosen : null,
    });
  });
  const choices = scalars.length > 1 && axes.map(([name, choice]) => field(name, choice));
  return [h("div.toolbar", choices, field("Required chance (%)", level)), map.element];
}
