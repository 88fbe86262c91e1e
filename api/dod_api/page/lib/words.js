// Numbers and settings as people write them.

const SYMBOLS = new Map([
  ["degC", "°C"],
  ["degF", "°F"],
]);

export const number = (value, digits = 6) => String(Number(value.toPrecision(digits)));
export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
export const label = (name, unit) =>
  unit && !name.endsWith(` ${unit}`) ? `${name} (${SYMBOLS.get(unit) ?? unit})` : name;
export const moment = (iso) => new Date(iso).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

/** A number, a level or the knots of a profile. */
export function setting(value) {
  if (Array.isArray(value)) return value.map((knot) => number(knot)).join(" → ");
  return typeof value === "number" ? number(value) : String(value ?? "");
}
