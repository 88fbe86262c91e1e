// Calls the server. With a token, the browser asks for it once and sends it by itself.

let view = new AbortController();

/** Aborts when the person leaves the current view. */
export const viewSignal = () => view.signal;

export function leaveView() {
  view.abort();
  view = new AbortController();
}

export const get = async (path, query) => (await call(path, { signal: view.signal }, query)).json();

/** A POST that changes nothing, and so may be abandoned. */
export const compute = async (path, body) =>
  (await call(path, { ...sending(body), signal: view.signal })).json();

export const change = async (path, body, method) => (await call(path, sending(body, method))).json();

export async function download(path, query) {
  const reply = await call(path, {}, query);
  const [, name] = reply.headers.get("content-disposition").match(/filename(?:\*=utf-8''|=")([^"]+)/i);
  const href = URL.createObjectURL(await reply.blob());
  Object.assign(document.createElement("a"), { href, download: decodeURIComponent(name) }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Form data from an object. A list is sent as one field for each item, and an empty value not at all. */
export function formData(fields) {
  const data = new FormData();
  for (const [name, value] of Object.entries(fields)) {
    for (const item of [value].flat()) if (item) data.append(name, item);
  }
  return data;
}

function sending(body = {}, method = "POST") {
  if (body instanceof FormData) return { method, body };
  return { method, body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
}

async function call(path, options, query = {}) {
  const url = new URL(`v1/${path}`, location.origin + location.pathname);
  url.search = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  const reply = await fetch(url, options).catch((error) => {
    if (error.name === "AbortError") throw error;
    const files =
      options.body instanceof FormData ? " If a file has changed since you chose it, choose it again." : "";
    throw new Error(`The server does not answer. Check that dod serve is running, and try again.${files}`);
  });
  if (reply.ok) return reply;
  const problem = await reply
    .json()
    .catch(() => ({ detail: `The server answered ${reply.status}. Try again.` }));
  throw Object.assign(new Error(problem.detail), { status: reply.status });
}
