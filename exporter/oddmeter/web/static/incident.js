// One incident: its suspects, and its series on one time axis in order of onset.
import { pointsOf } from "oddmeter/answers.js";
import { limitChart, valueChart } from "oddmeter/charts.js";
import { arrange, fill, h, outside } from "oddmeter/dom.js";
import { isolated, sentence, seriesLink, sharedLabels, sharedNote } from "oddmeter/labels.js";
import { counted, plain } from "oddmeter/numbers.js";
import { Plots } from "oddmeter/plots.js";
import { amend, href } from "oddmeter/route.js";
import { clock, duration, exactMoment, zone } from "oddmeter/time.js";

const PLOTTED = 8; // series at first, and with each "Show more"
const LEAD_STEPS = 1440; // read before an incident, for a wider view, and so that its band has settled
const LEGEND = [
  ["ink", "value"],
  ["expected", "expected"],
  ["band", "normal range"],
  ["odd", "anomalous"],
];

const isLimit = (episode) => episode.limit !== null;

export const legendFor = (episodes, hasBand = true) => [
  ...(hasBand ? LEGEND : LEGEND.slice(0, 1)),
  ...(episodes.some(isLimit) ? [["limit", "limit"]] : []),
];

export function stateOf({ pages, ended }) {
  if (!ended) return pages ? h("span.chip.firing", null, "Paging") : h("span.chip.open", null, "Open");
  return pages
    ? h("span.chip.paged", null, pages > 1 ? `${pages} pages` : "Paged")
    : h("span.chip", null, "No page");
}

export const blameOf = ({ blame }) =>
  Object.keys(blame).length > 0 &&
  h(
    "ul.blame",
    { "aria-label": "Features to blame" },
    Object.entries(blame).map(([name, share]) =>
      h(
        "li",
        null,
        isolated(name),
        h("b", null, `${Math.round(100 * share)}%`),
        h("i", { style: `width: ${100 * share}%` }),
      ),
    ),
  );

function summaryOf({ incident, outcome, suspects, links, start, end }, overview) {
  const { onset, ended } = incident,
    isExplained = overview.heading.kind === "explain";
  const length = ended
    ? `resolved after ${duration(ended - onset)}`
    : `open for ${duration(overview.end - onset)}`;
  const suspect = ({ name, reason, series }) =>
    h(
      "li",
      null,
      h(
        series ? "a" : "b",
        { href: series && href("series", series, { from: start, to: end }) },
        isolated(name || "No name"),
      ),
      h("span", null, reason),
    );
  return [
    h("a.back", { href: href("incidents") }, "← All incidents"),
    h("h2", null, !isExplained && stateOf(incident), " ", sentence(incident.summary)),
    h(
      "p",
      null,
      "Began ",
      h("b", null, exactMoment(onset)),
      isExplained ? ". " : `, ${length}. `,
      outcome,
      " ",
      links.map(outside),
    ),
    incident.series_count !== 1 &&
      suspects.some((each) => each.name) && [
        h("h3", null, "Suspects"),
        h("ol.suspects", null, suspects.map(suspect)),
      ],
  ];
}

function headOf(member, { incident, suspects, start, end }, shared) {
  const [episode] = member.episodes,
    onset = Math.min(...member.episodes.map((each) => each.onset));
  const place = suspects.findIndex((each) => each.name && each.series === member.id),
    delay = onset - incident.onset;
  return [
    h(
      "span.onset",
      { title: exactMoment(onset) },
      clock(onset),
      delay !== 0 && h("small", null, (delay > 0 ? "+" : "−") + duration(Math.abs(delay))),
    ),
    h(
      "span.name",
      null,
      seriesLink(member, shared, { from: start, to: end }),
      " ",
      place >= 0 &&
        suspects.length > 1 &&
        h(`span.chip.${place ? "" : "open"}`, null, `Suspect ${place + 1}`),
      " ",
      member.is_evidence && h("span.chip", null, "Evidence"),
    ),
    h("span.reading", null, h("span", null, episode.reading), " ", member.links.map(outside)),
    blameOf(episode),
  ];
}

const pagesOf = (pages) =>
  pages.length > 0 && [
    h("h3", null, pages.length > 1 ? "The pages, as they were sent" : "The page, as it was sent"),
    pages.map(({ time, severity, summary, description }) =>
      h(
        "details",
        null,
        h("summary", { "data-key": time }, h("b", null, exactMoment(time)), ` (${severity}) ${summary}`),
        h("pre.sent", null, description),
      ),
    ),
  ];

const quiet = ({ heading }) => [
  h("h2", null, heading.kind === "live" ? "No incidents to show" : "Nothing to show"),
  h("p", null, "Under ", h("a", { href: href("series") }, "Series"), ", the closest calls come first."),
];

export class IncidentPane {
  #summary = h(".summary");
  #title = h();
  #rest = h();
  element = h("article.detail");

  async update(detail, { params, overview }) {
    fill(this.#summary, [detail, overview.end, zone], () =>
      detail ? summaryOf(detail, overview) : quiet(overview),
    );
    if (!detail) return arrange(this.element, [this.#summary]);
    const { incident, series, start, end } = detail,
      most = Number(params.series) || PLOTTED;
    if (this.id !== incident.id) {
      this.plots = new Plots((zoom) => amend(zoom, incident.id));
      if (this.id && this.element.getBoundingClientRect().top < 0) this.element.scrollIntoView();
      this.id = incident.id;
    }
    arrange(this.element, [
      this.#summary,
      this.#title,
      ...(series.length ? [this.plots.element] : []),
      this.#rest,
    ]);
    const shown = series.filter((member) => member.rank < most),
      shared = sharedLabels(shown);
    const all = incident.series_count,
      count =
        shown.length < all
          ? `The ${shown.length} most telling of ${plain(all)} series`
          : counted(all, "series");
    fill(this.#title, [count, shared], () => [
      h(
        "h3",
        null,
        all ? count + (shown.length > 1 ? ", in order of onset" : "") : "Its episodes are no longer kept",
      ),
      sharedNote(shared),
    ]);
    fill(this.#rest, [detail.pages, shown.length, series.length, zone], () => [
      shown.length < series.length &&
        h(
          "button.more",
          {
            type: "button",
            "data-key": "more",
            onclick: () => amend({ series: most + PLOTTED }, incident.id),
          },
          "Show more series",
        ),
      pagesOf(detail.pages),
    ]);
    if (!series.length || !this.element.offsetParent) return;
    const lead = LEAD_STEPS * detail.step,
      round = 60 * detail.step;
    const span = {
      start: Math.floor(start / round) * round - lead,
      end: end + lead / 4 < overview.end ? end + lead / 4 : null,
    };
    const bounds = [
      overview.heading.kind === "live" ? span.start : Math.min(Math.max(span.start, overview.start), start),
      span.end ?? overview.end,
    ];
    await this.plots.update({
      panels: shown.map((member) => ({
        key: member.id,
        about: [member, shared, detail.suspects, incident.onset],
        head: () => headOf(member, detail, shared),
        height: shown.length > 2 ? 92 : 200,
        async load() {
          const points = await pointsOf(member.id, span),
            { episodes } = member;
          if (isLimit(episodes[0])) return limitChart(points, [episodes[0]]);
          return valueChart(points, Object.keys(episodes[0].blame)[0], episodes);
        },
      })),
      changes: detail.changes,
      initial: [start, end],
      bounds,
      presets: { Incident: null, Wider: bounds },
      params,
      legend: legendFor(
        shown.flatMap((member) => member.episodes),
        shown.some((member) => !isLimit(member.episodes[0])),
      ),
    });
  }
}
