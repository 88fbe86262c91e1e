// The tabs that show the report's sections as they come.

import { asButton, h } from "../lib/dom.js";
import { field, select } from "../lib/fields.js";
import { keepingFigures } from "../lib/sections.js";
import { loading } from "../lib/waiting.js";

const QUIETLY = { quietly: true };

export function overview(study) {
  const { factors, responses } = study.spec;
  const onchange = () => curves.reload();
  const factor = select([["", "the strongest factor"], ...Object.keys(factors)], "", { onchange });
  const many = Object.keys(responses).length > 12;
  const response = select([["", "the first 12"], ...Object.keys(responses)], "", { onchange });
  const progress = study.modelled(() => study.sections({ topic: "progress" }));
  const curves = loading("Loading", () =>
    study.sections({ topic: "measured", factor: factor.value, response: response.value }),
  );
  study.watch(() => Promise.all([progress.reload(QUIETLY), curves.reload(QUIETLY)]));
  return [
    h("div.toolbar", asButton(study.link("Plan the next runs", "runs"), "primary")),
    progress.element,
    h("div.toolbar", many && field("Response", response), field("Colour by", factor)),
    curves.element,
  ];
}

export function reactors(study) {
  const figures = keepingFigures();
  const ask = (topic) => study.sections({ topic, response: study.memory.response }, figures);
  const choice = study.responseChoice(refresh);
  let topic = "readings"; // at first, since these need no fit
  const cards = loading("Loading", () =>
    ask(topic).catch((error) => (error.status === 409 ? ask("readings") : Promise.reject(error))),
  );
  function refresh() {
    topic = "forecasts";
    return cards.reload(QUIETLY);
  }
  const forecasting = loading("Working out the forecasts", () => cards.ready.then(refresh).then(() => []));
  study.watch(refresh);
  return [choice, cards.element, forecasting.element];
}

export const topic = (topic) => (study) => {
  const choice = study.responseChoice(() => content.reload());
  const content = study.modelled(() => study.sections({ topic, response: study.memory.response }));
  study.offerUpdate(content.reload);
  return [choice, content.element];
};
