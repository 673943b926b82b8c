// Answers as the API does, from what offline.py put in this file.
import { matcher } from "oddmeter/search.js";
import { unpack } from "oddmeter/unpack.js";

const parsed = new Map();

async function read(path) {
  // An element is complete once something follows it.
  while (!document.getElementById(path)?.nextSibling && document.readyState === "loading") {
    await new Promise((resolve) => setTimeout(resolve, 10));
  }
  const text = atob(document.getElementById(path)?.textContent ?? "");
  if (!text) {
    const problem = path.endsWith("/points")
      ? "its points did not fit in this file; backtest fewer series, with --watch or --sample"
      : `this report has no ${path}`;
    throw Object.assign(new Error(problem), { status: 404 });
  }
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")));
}

function json(path) {
  if (!parsed.has(path))
    parsed.set(
      path,
      read(path).then((response) => response.json()),
    );
  return parsed.get(path);
}

export async function ask(segments, params) {
  const path = segments.join("/"),
    limit = Number(params.get("limit"));
  if (segments[2] === "points") return unpack(await (await read(path)).arrayBuffer());
  const whole = await json(params.has("watch") ? `${path}?watch=${params.get("watch")}` : path);
  if (path === "series") {
    const series = whole.series.filter(matcher(params.get("q") ?? ""));
    return { ...whole, matching: series.length, series: series.slice(0, limit) };
  }
  if (path === "incidents") {
    const ids = params.getAll("id");
    const incidents = whole.incidents.filter(
      ({ id, pages, ended }) =>
        (pages || !ended || !params.has("paged")) && (ids.includes(id) || !ids.length),
    );
    return { ...whole, matching: incidents.length, incidents: incidents.slice(0, limit) };
  }
  if (path.startsWith("tuning/")) {
    const place = Object.entries(whole.values).reduce(
      (place, [name, values]) => place * values.length + values.indexOf(params.get(name) ?? ""),
      0,
    );
    return whole.outcomes[whole.index[place]];
  }
  return whole;
}
