// Each problem once, with its cause and its fix; then every watch.
import { fill, h, outside, table } from "oddmeter/dom.js";
import { seriesLink } from "oddmeter/labels.js";
import { counted, plain } from "oddmeter/numbers.js";
import { href } from "oddmeter/route.js";
import { exactMoment, zone } from "oddmeter/time.js";

const CALM_STATES = { scoring: "good", training: "", starting: "" };
const WATCHES_NAMED = 12;

const queryOf = ({ name, query, url }) =>
  h(
    ".query",
    null,
    h("span", null, h("b", null, name), " ", url && outside({ name: "Run it in Prometheus", url })),
    h("pre", null, query),
  );

function problemOf({ title, cause, fix, watches, queries, series, series_count: count, is_fault: isFault }) {
  const more = watches.length - WATCHES_NAMED;
  const facts = [
    ["Cause", cause],
    ["Fix", fix],
    watches.length > 0 && [
      watches.length > 1 ? "Watches" : "Watch",
      watches.slice(0, WATCHES_NAMED).join(", ") + (more > 0 ? ` and ${plain(more)} more` : ""),
    ],
    queries.length > 0 && ["As sent", queries.map(queryOf)],
    series.length > 0 && [
      "Series",
      h(
        "ul",
        null,
        series.map((row) => h("li", null, seriesLink(row))),
        count > series.length && h("li", null, `and ${plain(count - series.length)} more`),
      ),
    ],
  ];
  return h(
    `section.card.problem.${isFault ? "fault" : ""}`,
    null,
    h("h2", null, title, !isFault && h("small", null, "worth knowing")),
    h(
      "dl",
      null,
      facts.filter(Boolean).map(([name, value]) => [h("dt", null, name), h("dd", null, value)]),
    ),
  );
}

function watchOf(
  { name, partition, shard, state, series, last_success: scored, trained_at: trained, queries },
  isSharded,
) {
  const counts = Object.entries(series)
    .filter(([, count]) => count)
    .map(([kind, count]) => `${plain(count)} ${kind}`);
  const where = [partition !== null && `partition ${partition}`, isSharded && `shard ${shard}`]
    .filter(Boolean)
    .join(", ");
  return [
    h(
      "details",
      null,
      h("summary", { "data-key": `${name}@${partition}` }, h("b", null, name), where && ` ${where}`),
      queries.map(queryOf),
    ),
    h(`span.chip.${CALM_STATES[state] ?? "paged"}`, null, state.replaceAll("_", " ")),
    h("a", { href: href("series", "", { q: `watch="${name}"` }) }, counts.join(", ") || "none"),
    scored ? exactMoment(Math.round(scored)) : "never",
    trained ? exactMoment(trained) : "none yet",
  ];
}

export class HealthView {
  element = h(".cards");

  async update({ get, lead }) {
    const health = await get(["health"]),
      { problems, watches, facts } = health;
    const faults = problems.filter((each) => each.is_fault).length,
      isSharded = watches.some((each) => each.shard);
    const title = faults ? counted(faults, "problem") : "No problems",
      others = problems.length - faults;
    lead(title, [title, others, facts], () => [
      h("h1", null, title),
      others > 0 &&
        h("p", null, `There ${others > 1 ? "are" : "is"} also ${counted(others, "thing")} worth knowing.`),
      h(
        "dl",
        null,
        Object.entries(facts).map(([name, value]) => h("", null, h("dt", null, name), h("dd", null, value))),
      ),
    ]);
    fill(this.element, [health, zone], () => [
      problems.map(problemOf),
      h(
        "section.card",
        null,
        h("h2", null, "Watches"),
        table(
          ["Watch and query", "State", "Series", "Last scored", "Model learnt up to"],
          watches.map((each) => watchOf(each, isSharded)),
          "prose",
        ),
      ),
    ]);
  }
}
