// One series over its whole range, with its peers and its episodes.
import { pointsOf } from "oddmeter/answers.js";
import { PEER_COLOURS, comparison, scoreChart, valueChart } from "oddmeter/charts.js";
import { arrange, fill, h, outside, table } from "oddmeter/dom.js";
import { blameOf, legendFor, stateOf } from "oddmeter/incident.js";
import { isolated, pairs, sentence, seriesName, sharedLabels, titleOf } from "oddmeter/labels.js";
import { counted, plain, scoreText } from "oddmeter/numbers.js";
import { Plots, swatch } from "oddmeter/plots.js";
import { amend, href } from "oddmeter/route.js";
import { scoreChip } from "oddmeter/series-list.js";
import { duration, exactMoment, zone } from "oddmeter/time.js";

const HOUR = 3600,
  DAY = 86400;
const CONTEXT_STEPS = 45; // shown on either side of an episode

function heroOf({ entry: { series }, queries, links, episodes }, kind) {
  const { __name__: _, ...labels } = series.labels;
  const score =
    series.score === null
      ? "No score now."
      : `${kind === "live" ? "Score now" : "Peak score"}: ${scoreText(series.score)}.`;
  const open = kind === "live" && episodes.filter((each) => each.is_open && each.incident);
  return [
    h("h1", null, isolated(titleOf(series))),
    h("p.labels", null, pairs(labels)),
    open &&
      open.map((each) =>
        h("p", null, stateOf(each), ` Since ${exactMoment(each.onset)}: `, isolated(each.reading)),
      ),
    h("p", null, series.watch && `Watch ${series.watch}. `, score, " ", links.map(outside)),
    Object.values(queries).map((query) => h("code", null, query)),
  ];
}

/** A live plot goes further back than the record does. */
const noEpisodes = (kind, start) =>
  ({
    live: `None is on record. The record begins ${exactMoment(start)}.`,
    backtest: "Its score has not been above 1.",
    explain: "Its level stayed within its normal range.",
  })[kind];

function episodesOf({ episodes, episode_count: count, start, step }, kind) {
  const when = ({ onset, end }) => {
    const margin = Math.max(CONTEXT_STEPS * step, Math.round((end - onset) / 2));
    const onclick = () => {
      amend({ from: onset - margin, to: end + margin });
      scrollTo(0, 0);
    };
    return h(
      "button.link",
      { type: "button", "data-key": onset, title: "Zoom to it", onclick },
      exactMoment(onset),
    );
  };
  const rows = episodes.map((each) => [
    when(each),
    duration(each.end - each.onset) + (each.is_open ? ", open" : ""),
    [each.limit === null && scoreChip(each.score), " ", sentence(each.reading), blameOf(each)],
    [
      each.pages > 0 && h("span.chip.paged", null, "Paged"),
      " ",
      each.outcome,
      " ",
      each.incident && h("a", { href: href("incidents", each.incident) }, "See the incident"),
    ],
  ]);
  return [
    h(
      "h2",
      null,
      count ? counted(count, "episode") : "No episodes",
      count > rows.length && h("small", null, `${plain(rows.length)} are listed`),
    ),
    count
      ? table(["Began", "Lasted", "Why it alarmed", "What came of it"], rows, "prose")
      : h("p", null, noEpisodes(kind, start)),
  ];
}

/** From its first point, since a young series has few. */
function extentOf({ start, step, score, features: [{ value }] }) {
  const first = Math.min(
    value.findIndex((each) => each !== null),
    score.length - CONTEXT_STEPS,
  );
  return [start + Math.max(first, 0) * step, start + score.length * step];
}

const valuesOf = ({ id }) => pointsOf(id, { bare: true });

function comparisonPanel(key, title, own, others, params) {
  const shared = sharedLabels([own, ...others]);
  const differing = (row) => seriesName(row, shared).slice(titleOf(row) === titleOf(own) ? 1 : 0);
  return {
    key,
    about: [title.textContent, others.map((each) => each.id), params],
    head: () => [
      title,
      h(
        ".legends",
        null,
        swatch("ink", "this series"),
        others.map((each, at) =>
          swatch(PEER_COLOURS[at], h("a.series", { href: href("series", each.id, params) }, differing(each))),
        ),
      ),
    ],
    height: 150,
    async load() {
      const all = await Promise.all([pointsOf(own.id), ...others.map(valuesOf)]);
      return comparison(all, key === "shape");
    },
  };
}

export class SeriesView {
  #card = h("section.card");
  #episodes = h("section.card");
  element = h(".cards", null, this.#card, this.#episodes);

  async update({ id, params, overview, get, lead }) {
    const detail = await get(["series", id]),
      { entry, episodes, start, end } = detail,
      { series } = entry;
    const kind = overview.heading.kind,
      zoom = { from: params.from, to: params.to };
    lead(titleOf(series), [series, detail.links, episodes], () => heroOf(detail, kind));
    if (this.id !== id) [this.id, this.plots] = [id, new Plots(amend)];
    fill(this.#episodes, [episodes, zone], () => episodesOf(detail, kind));

    const own = () => pointsOf(id),
      lasting = episodes.filter((each) => !each.is_blip || each.is_open);
    if (!this.plots.range) this.#card.replaceChildren(h("p", null, "Loading…"));
    const pending = own().catch(() => null); // the panels tell why
    entry.peers.forEach(valuesOf); // so that they are read meanwhile
    const known = await pending;
    await get(["series", id]); // stops here if the address has changed meanwhile
    arrange(this.#card, [this.plots.element]);
    const detectors = known ? scoreChart(known, []).lines : [];
    const panels = detail.features.map((name) => ({
      key: `feature ${name}`,
      about: detail.features.length,
      head: () => detail.features.length > 1 && h("h2", null, isolated(name)),
      height: detail.features.length > 1 ? 130 : 280,
      load: async () => valueChart(await own(), name, lasting),
    }));
    panels.push({
      key: "score",
      about: detectors.map((each) => each.name),
      head: () => [
        h("h2", null, "Score"),
        detectors.length > 1 &&
          h(
            ".legends",
            null,
            detectors.map((each) => swatch(each.colour, each.name)),
          ),
      ],
      height: 90,
      load: async () => scoreChart(await own(), lasting),
    });
    if (entry.peers.length) {
      panels.push(
        comparisonPanel(
          "peers",
          h("h2", null, "Peers", h("small", null, "most alike in their labels")),
          series,
          entry.peers,
          zoom,
        ),
      );
    }
    if (entry.same_shape.length) {
      const all = h(
        "a",
        { href: href("series", "", { q: `watch="${series.watch}" shape="${series.shape}"` }) },
        `Shape ${series.shape}`,
      );
      panels.push(
        comparisonPanel(
          "shape",
          h("h2", null, all, h("small", null, "ROCKA lets these share a Donut network")),
          series,
          entry.same_shape,
          zoom,
        ),
      );
    }
    const whole = known ? extentOf(known) : [start, end],
      latest = (length) => [whole[1] - length, whole[1]];
    const recent = Object.entries({ "6h": 6 * HOUR, "1d": DAY }).filter(
      ([, length]) => length < whole[1] - whole[0],
    );
    await this.plots.update({
      panels,
      changes: detail.changes,
      initial: whole,
      bounds: whole,
      presets: { ...Object.fromEntries(recent.map(([name, length]) => [name, latest(length)])), All: null },
      params,
      legend: [...legendFor(lasting), ...(known?.known.length ? [["known", "known incident"]] : [])],
    });
  }
}
