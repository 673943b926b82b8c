// The names of series. Nothing is cut off: what all rows share is said once, and the rest wraps.
import { h } from "oddmeter/dom.js";
import { href } from "oddmeter/route.js";

// These would hide text, or reorder what is around them. Joiners stay, since some scripts need them.
const STEERING = /[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;
const visible = (text) =>
  text.replace(STEERING, (each) => `\\u${each.codePointAt(0).toString(16).padStart(4, "0")}`);

const QUANTITY = /(\d[\d.,]* (?:[kMGTP]?B(?:\/s)?|[mµn]?s|min|h|d|cores)\b)/;

/** A long name wraps after an underscore. */
const breakable = (text) => text.split(/(?<=_)/).flatMap((part, at) => [at > 0 && h("wbr"), part]);

export const isolated = (text) => h("bdi", null, breakable(visible(text)));

/** A number stays on the line of its unit. */
export const sentence = (text) =>
  text.split(QUANTITY).map((part, at) => (at % 2 ? h("span.quantity", null, part) : breakable(part)));

export const titleOf = ({ watch, labels }) => labels.__name__ ?? (watch || labels.watch || "series");

/** All but its title. So where a metric's name is the title, the watch is among them. */
function labelsOf({ watch, labels: { __name__: name, ...labels } }) {
  if (!watch && !name) delete labels.watch;
  return name && watch
    ? { ...labels, [Object.hasOwn(labels, "watch") ? "in watch" : "watch"]: watch }
    : labels;
}

export function sharedLabels(rows) {
  const all = rows.map(labelsOf);
  const isShared = ([name, value]) => all.every((labels) => labels[name] === value);
  return rows.length > 1 ? Object.fromEntries(Object.entries(all[0]).filter(isShared)) : {};
}

export const pairs = (labels) =>
  Object.entries(labels)
    .sort()
    .map(([name, value]) => [
      " ",
      h("span.pair", null, h("span.key", null, isolated(name), "="), isolated(value)),
    ]);

export function seriesName(row, shared = {}) {
  const own = Object.entries(labelsOf(row)).filter(([name]) => !Object.hasOwn(shared, name));
  return [h("b", null, isolated(titleOf(row))), pairs(Object.fromEntries(own))];
}

export const seriesLink = (row, shared, params) =>
  h("a.series", { href: href("series", row.id, params), "data-key": row.id }, seriesName(row, shared));

export const sharedNote = (shared) =>
  Object.keys(shared).length > 0 && h("p.shared", null, "All have", pairs(shared));
