// Shows the view that the address names. A view is an async function that returns its elements.

import { h, link } from "./lib/dom.js";
import { leaveView } from "./lib/api.js";
import { loading } from "./lib/waiting.js";
import { fromForm, fromTable } from "./study/create.js";
import { study } from "./study/frame.js";
import { studies } from "./study/list.js";
import { job, jobs } from "./work/jobs.js";
import { sensor, sensors } from "./work/sensors.js";

const main = document.querySelector("main");

function view([area, name, ...rest]) {
  switch (area) {
    case "studies":
      return name ? study(name, ...rest) : studies();
    case "new":
      return name === "table" ? fromTable() : fromForm();
    case "jobs":
      return name ? job(name) : jobs();
    case "sensors":
      return name ? sensor(name) : sensors();
    default:
      return [h("h1", "No such page"), h("p", link("Go to the studies", "studies"))];
  }
}

async function route(event) {
  leaveView();
  const parts = (location.hash.slice(2) || "studies").split("/");
  const area = parts[0] === "new" ? "studies" : parts[0];
  for (const anchor of document.querySelectorAll(".top nav a")) {
    anchor.ariaCurrent = anchor.hash === `#/${area}` ? "page" : null;
  }
  const content = loading("Loading", () => view(parts.map(decodeURIComponent)));
  main.replaceChildren(content.element);
  await content.ready;
  document.title = `${main.querySelector("h1")?.textContent ?? "Problem"} · dod`;
  // Whatever had the focus is gone. Someone on a keyboard goes on from the tab they chose.
  if (event) (main.querySelector(".tabs [aria-current]") ?? main).focus({ preventScroll: true });
}

addEventListener("hashchange", route);
// A file dropped beside its box would otherwise replace the page, and what was typed into it.
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => event.target.type !== "file" && event.preventDefault());
}
route();
