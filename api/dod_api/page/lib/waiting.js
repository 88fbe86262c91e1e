// Everything that waits for the server does so through here, with a sign of life and a place for errors.

import { viewSignal } from "./api.js";
import { fill, h } from "./dom.js";

const POLL_MS = 2000;

export const problem = (error, ...more) =>
  h("div.notice.problem", { role: "alert" }, h("p", error.message), more);
const spinner = (text) => h("p.spinner", { role: "status" }, `${text}…`);

/** An element that fills with what `make` returns. On `reload`, the old content stays until the new is there. */
export function loading(text, make, failed = problem) {
  const element = h("div.loading", spinner(text));
  let latest = 0;
  async function reload({ quietly = false } = {}) {
    const turn = ++latest;
    if (!quietly) element.ariaBusy = "true";
    let content;
    try {
      content = await make();
    } catch (error) {
      if (error.name === "AbortError") return;
      content = failed(error, h("button", { type: "button", onclick: reload }, "Try again"));
    }
    if (turn !== latest) return;
    element.ariaBusy = "false";
    if (content !== undefined) fill(element, content);
  }
  return { element, reload, ready: reload() };
}

/** Runs `work` for a button, which is off meanwhile. What it returns, or its error, goes into `outcome`. */
export async function acting(button, outcome, text, work) {
  if (button.ariaDisabled === "true") return;
  button.ariaDisabled = "true"; // `disabled` would take the keyboard's focus away
  fill(outcome, spinner(text));
  try {
    fill(outcome, await work());
  } catch (error) {
    fill(outcome, problem(error));
  }
  button.ariaDisabled = "false";
}

export function action(label, outcome, work, selector = "button") {
  const button = h(
    selector,
    { type: "button", onclick: () => acting(button, outcome, "Working", work) },
    label,
  );
  return button;
}

/** A form whose main button runs `work`. */
export function form(content, label, text, work, ...others) {
  const button = h("button.primary", label);
  const outcome = h("div");
  function onsubmit(event) {
    event.preventDefault();
    acting(button, outcome, text, work);
  }
  return h("form", { onsubmit }, content, h("div.row", button, others), outcome);
}

/** Calls `check` until the view is left. After a slow call it rests longer, to leave the server to the reactors. */
export async function poll(check) {
  const signal = viewSignal();
  for (let rest = POLL_MS; ;) {
    await new Promise((resolve) => setTimeout(resolve, rest));
    if (signal.aborted) return;
    const start = performance.now();
    if (!document.hidden) await check();
    rest = Math.max(POLL_MS, 2 * (performance.now() - start));
  }
}

/** Like `loading`, but asks `fetch` again and again, and calls `render` only when the answer is new. */
export function live(text, fetch, render) {
  let shown;
  const content = loading(text, async () => {
    const before = shown;
    shown = undefined; // after an error, the same answer must be drawn again
    const answer = await fetch();
    shown = JSON.stringify(answer);
    return shown === before ? undefined : render(answer);
  });
  poll(() => content.reload({ quietly: true }));
  return content;
}
