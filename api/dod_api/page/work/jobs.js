// Long work: what is running, how far it is, and what came of it.

import { change, download, get } from "../lib/api.js";
import { badge, empty, go, h, heading, link, path, table } from "../lib/dom.js";
import { sections } from "../lib/sections.js";
import { action, live, loading } from "../lib/waiting.js";
import { counted, moment } from "../lib/words.js";
import { comparing } from "./submit.js";

const KINDS = {
  compare: "Comparison of models",
  sensor: "Soft sensor",
  sweep: "Simulation sweep",
  calibrate: "Fit of constants",
};
const title = (job) => KINDS[job.kind] ?? job.kind;
const unfinished = (job) => job.state === "queued" || job.state === "running";

export function jobs() {
  const outcome = h("div");
  const list = live(
    "Loading",
    () => get("jobs"),
    ({ jobs }) => {
      if (!jobs.length)
        return empty(
          "No jobs yet",
          h("p", "Compare models below, train a soft sensor, or send a sweep with dod jobs submit."),
        );
      const row = (job) => [
        link(title(job), "jobs", job.id),
        moment(job.submitted),
        badge(job.state),
        progress(job),
        ending(job, outcome, list),
      ];
      return table("Newest first", ["Job", "Submitted", "State", "Progress", "Change"], jobs.map(row));
    },
  );
  return [
    heading("Jobs"),
    loading("Asking the cluster", cluster).element,
    outcome,
    list.element,
    comparing(),
  ];
}

async function cluster() {
  const { scheduler, dashboard, threads } = await get("cluster");
  if (!scheduler) return h("p.guide", "There is no Dask cluster, so the server does the work itself.");
  const anchor =
    /^https?:/.test(dashboard) &&
    h("a", { href: dashboard, target: "_blank", rel: "noreferrer" }, "Open the Dask dashboard");
  return h("p.guide", `The cluster has ${counted(threads, "thread")}. `, anchor);
}

function progress(job) {
  if (job.state !== "running" || !job.progress) return job.error;
  const { name, done, total } = job.progress;
  return h("label", `${name}: ${done} of ${total}`, h("progress", { max: total, value: done }));
}

function ending(job, outcome, content) {
  async function cancel() {
    await change(path("jobs", job.id, "cancel"));
    await content.reload();
  }
  async function remove() {
    if (!confirm("Delete this job and its files?")) return;
    await change(path("jobs", job.id), {}, "DELETE");
    go("jobs");
  }
  return unfinished(job) ? action("Cancel", outcome, cancel) : action("Delete", outcome, remove);
}

export async function job(id) {
  const outcome = h("div");
  let latest = await get(path("jobs", id));
  const fetch = async () => (unfinished(latest) ? (latest = await get(path("jobs", id))) : latest);
  const content = live("Loading", fetch, async (job) => {
    const files = job.files.map((name) =>
      action(`Download ${name}`, outcome, () => download(path("jobs", id, "files", name))),
    );
    return [
      h(
        "div.row",
        badge(job.state),
        h("span.guide", `Submitted ${moment(job.submitted)}`),
        ending(job, outcome, content),
        files,
      ),
      job.state === "done"
        ? await result(job)
        : h(
            "div.card",
            progress(job) ??
              (unfinished(job) ? "Starting. You can leave this page; the job goes on." : "It was stopped."),
          ),
    ];
  });
  return [heading(title(latest)), outcome, content.element];
}

async function result({ id, kind, request, result }) {
  if (kind === "compare") return sections(await get(path("jobs", id, "sections")));
  if (kind === "sensor") return sections(await get(path("sensors", request.name, "sections")));
  if (kind === "sweep") return swept(result);
  if (kind === "calibrate") return calibrated(request.study, result);
  return h("pre.card", JSON.stringify(result, null, 2));
}

function swept({ runs, times, outputs, status }) {
  const holds = `${counted(outputs.length, "curve")} a run, at ${counted(times, "time")}`;
  return h(
    "section",
    h("p.guide", `The cube holds ${holds}. Unzip it, and open it in Python with xarray.open_zarr.`),
    table(`${counted(runs, "run")} simulated`, ["Outcome", "Runs"], Object.entries(status)),
  );
}

function calibrated(study, { constants, responses, notes }) {
  const figure = (value) => value?.toPrecision(3) ?? "–";
  const found = Object.entries(constants).map(([name, { value, lower, upper, determined, meaning }]) => [
    name,
    meaning,
    figure(value),
    `${figure(lower)} to ${figure(upper)}`,
    determined ? "yes" : "no",
  ]);
  const fits = Object.entries(responses).map(([name, { samples, rmse, systematic }]) => [
    name,
    samples,
    figure(rmse),
    systematic ? "yes: the scheme may be incomplete" : "no",
  ]);
  return h(
    "section",
    h("p", "Fitted to the runs of ", link(study, "studies", study), "."),
    notes.map((note) => h("p.finding", note)),
    table("Constants", ["Name", "Meaning", "Value", "95% interval", "Fixed by the data"], found),
    table("How well they fit", ["Response", "Samples", "Typical miss", "More than noise"], fits),
  );
}
