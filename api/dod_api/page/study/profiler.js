// A slider for each factor, and the predicted curves that follow them.

import { compute } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { checkbox, field, select } from "../lib/fields.js";
import { figure, update } from "../lib/sections.js";
import { problem } from "../lib/waiting.js";
import { label } from "../lib/words.js";
import { dial, slider } from "./dial.js";

const MOST_SHOWN = 6;
const QUICK_MS = 40; // if the server takes longer, the dials' traces wait until the slider rests
const REST_MS = 200;

export function profiler(study) {
  const content = study.modelled(async () => {
    const first = await compute(study.path("profile"), {});
    return new Profiler(study, first).element;
  });
  study.offerUpdate(content.reload);
  return content.element;
}

class Profiler {
  constructor(study, first) {
    this.study = study;
    this.quick = true;
    this.request = { conditions: first.conditions, responses: first.responses, fresh: false };
    this.dials = first.dials.map((described) => dial(described, (value) => this.move(described, value)));
    this.charts = h("div.charts");
    this.warning = h("div");
    this.element = h("div.profiler", this.panel(), h("div", this.toolbar(), this.charts, this.warning));
    this.draw(first);
    this.settle(first.conditions);
  }

  panel() {
    const { end, unit } = this.study.spec.time;
    const when = slider({ label: label("Read at time", unit), low: 0, high: end, levels: [] }, (time) =>
      this.ask({ time }),
    );
    when.set(end);
    this.traced = select([], "", {
      onchange: () => this.show([this.traced.value, ...this.others(this.traced.value)]),
    });
    return h(
      this.dials.length > 4 ? "div.card.dials.many" : "div.card.dials",
      field("The traces show", this.traced),
      this.dials.map((each) => each.element),
      when.element,
    );
  }

  toolbar() {
    const names = Object.keys(this.study.spec.responses);
    const onchange = ({ target }) =>
      target.checked ? this.show([...this.others(target.value), target.value]) : this.hide(target.value);
    this.boxes = names.map((name) => checkbox(name, false, { value: name, onchange }));
    const noise = checkbox("Band for a single run", false, {
      onchange: () => this.ask({ noise: noise.input.checked }),
    });
    const pin = h("button", { type: "button" }, "Pin to compare");
    pin.onclick = () => {
      const pinned = this.request.pinned ? null : this.request.conditions;
      fill(pin, pinned ? "Unpin" : "Pin to compare");
      this.ask({ pinned });
    };
    const chips = h(
      "div.chips",
      { role: "group", ariaLabel: "Responses" },
      names.length > 1 && this.boxes.map((box) => box.element),
    );
    return h("div.heading", chips, h("div.row", noise.element, pin));
  }

  others(name) {
    return this.request.responses.filter((other) => other !== name).slice(0, MOST_SHOWN - 1);
  }

  /** The first response is the one that the dials trace. */
  show(responses) {
    this.ask({ responses });
  }

  hide(name) {
    this.show(this.others(name).length ? this.others(name) : [name]);
  }

  move({ factor, knot }, value) {
    const { conditions } = this.request;
    const setting = knot === null ? value : conditions[factor].with(knot, value);
    this.ask({ conditions: { ...conditions, [factor]: setting }, moved: factor });
  }

  /** One call at a time. Whatever changes meanwhile goes into the next, so a slow server builds no queue. */
  async ask(changes, traced = this.quick) {
    this.request = { ...this.request, ...changes, traced };
    clearTimeout(this.resting);
    if (this.element.ariaBusy === "true") return;
    this.element.ariaBusy = "true";
    for (let sent; sent !== this.request;) {
      sent = this.request;
      try {
        const start = performance.now();
        const profile = await compute(this.study.path("profile"), sent);
        if (sent.traced) this.quick = performance.now() - start < QUICK_MS;
        await this.draw(profile);
        if (sent === this.request) this.settle(profile.conditions);
      } catch (error) {
        if (error.name === "AbortError") return;
        fill(this.warning, problem(error));
        if (sent === this.request) this.request.responses = this.drawn;
      }
    }
    this.tick();
    this.element.ariaBusy = "false";
    if (!this.request.traced)
      this.resting = setTimeout(() => this.element.isConnected && this.ask({}, true), REST_MS);
  }

  /** Constraints may have moved the other factors. */
  settle(conditions) {
    this.request.conditions = conditions;
    for (const each of this.dials) each.set(conditions);
    this.tick();
  }

  tick() {
    for (const { input } of this.boxes) input.checked = this.drawn.includes(input.value);
  }

  draw({ charts, dials, responses, feasible }) {
    let updates = [];
    if (JSON.stringify(responses) === JSON.stringify(this.drawn)) {
      updates = charts.map((chart, at) => update(this.charts.children[at], chart));
    } else {
      fill(
        this.charts,
        charts.map((chart) => figure(chart)),
      );
      fill(
        this.traced,
        responses.map((name) => h("option", { value: name }, name)),
      );
      this.charts.classList.toggle("many", charts.length > 2);
      this.drawn = responses;
    }
    dials.forEach((described, at) => this.dials[at].trace(described));
    const message =
      "These settings are outside the study's ranges or constraints, so the curves are extrapolated.";
    fill(this.warning, !feasible && problem({ message }));
    return Promise.all(updates);
  }
}
