// Builds elements. Strings only ever become text nodes, so nothing that a user wrote can become markup.

/** h("p.guide", {title: "..."}, "text", child, [more]). Null and false children are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  const properties = children[0]?.constructor === Object ? children.shift() : {};
  return Object.assign(fill(element, children), properties);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export const path = (...parts) => parts.map(encodeURIComponent).join("/");
export const link = (text, ...parts) => h("a", { href: `#/${path(...parts)}` }, text);
export const go = (...parts) => location.assign(`#/${path(...parts)}`);

export function asButton(anchor, ...classes) {
  anchor.classList.add("button", ...classes);
  return anchor;
}

export const heading = (title, ...actions) => h("header.heading", h("h1", title), h("div.row", actions));
export const badge = (state) => h(`span.badge.${state}`, state);
export const notice = (...content) => h("div.notice", { role: "status" }, content);
export const empty = (title, ...content) => h("div.card.empty", h("h2", title), content);
export const bullets = (lines) =>
  h(
    "ul",
    lines.map((line) => h("li", line)),
  );

export function table(title, columns, rows) {
  const head = h(
    "thead",
    h(
      "tr",
      columns.map((column) => h("th", { scope: "col" }, column)),
    ),
  );
  const body = h(
    "tbody",
    rows.map((row) =>
      h(
        "tr",
        row.map((cell) => h("td", cell)),
      ),
    ),
  );
  const region = { tabIndex: 0, role: "region", ariaLabel: title };
  return h("div.table", region, h("table", h("caption", title), head, body));
}
