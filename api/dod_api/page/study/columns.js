// The first rows of a table, with a menu above each column to say what it holds.

import { h, table } from "../lib/dom.js";
import { field, select } from "../lib/fields.js";

const ROLES = [
  ["run", "run"],
  ["time", "time"],
  ["factors", "factor"],
  ["responses", "response"],
  ["both", "response; its start a factor"],
  ["block", "day or plate"],
];
const LISTS = ["factors", "responses"];
const SINGLE = ["run", "time", "block"];
const optionsOf = (role) => (role === "both" ? LISTS : [role]);
const MOST_COLUMNS = 100;
const ROWS = 5;

/** `seen` and `beside` are previews of the runs and the conditions. `changed` gets the reader's options. */
export function columnChooser(seen, beside, changed) {
  const roles = new Map(Object.entries(seen.roles));
  const menus = [];
  const touched = new Set(); // the other roles stay the reader's to find

  function assign(header, role) {
    for (const option of [roles.get(header), role].flatMap(optionsOf)) touched.add(option);
    for (const [other, held] of roles) if (held === role && SINGLE.includes(role)) roles.delete(other);
    roles.set(header, role);
    for (const [other, menu] of menus) menu.value = roles.get(other) ?? "";
    changed(Object.fromEntries([...touched].filter(Boolean).map((role) => [role, holding(role)])));
  }
  function holding(role) {
    const headers = [...roles.keys()].filter((header) => optionsOf(roles.get(header)).includes(role));
    // The server splits a lone field at its commas, but not a repeated one.
    return LISTS.includes(role) && headers.length === 1 ? [headers[0], headers[0]] : headers;
  }
  function menuFor(header) {
    const menu = select([["", seen.spec ? "not used" : "left to dod"], ...ROLES], roles.get(header) ?? "", {
      ariaLabel: `What ${header} holds`,
    });
    menu.onchange = () => assign(header, menu.value);
    menus.push([header, menu]);
    return menu;
  }
  function grid(title, { columns, rows }) {
    const shown = columns.slice(0, MOST_COLUMNS);
    const heads = shown.map(({ header }) => [h("div", header), menuFor(header)]);
    const cells = (shown[0]?.cells ?? [])
      .slice(0, ROWS)
      .map((_, row) => shown.map((column) => column.cells[row]));
    return table(`${title}: ${rows.toLocaleString()} rows`, heads, cells);
  }

  const grids = [grid("Runs", seen), beside && grid("Conditions", beside)];
  const visible = new Set(menus.map(([header]) => header));
  const elsewhere = [...roles].filter(([header, role]) => LISTS.includes(role) && !visible.has(header));
  const others = elsewhere.map(([header]) =>
    field(`${header}, found elsewhere in the file`, menuFor(header)),
  );
  return h("div.columns", grids, others.length > 0 && h("div.fields", others));
}
