// Every series, searched by its labels.
import { fill, h, table } from "oddmeter/dom.js";
import { seriesLink, sharedLabels, sharedNote } from "oddmeter/labels.js";
import { counted, plain, scoreText } from "oddmeter/numbers.js";
import { amend } from "oddmeter/route.js";

const LISTED = 50; // at first, and with each "Show more"
const TYPING = 150; // milliseconds of quiet before a search

export const scoreChip = (score) =>
  h(`span.score.${score > 1 ? "high" : ""}`, null, score === null ? "none" : scoreText(score));

export class SeriesListView {
  #input = h("input", {
    type: "search",
    id: "search",
    placeholder: 'e.g. checkout zone="eu-1"',
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
    oninput: () => {
      clearTimeout(this.typing);
      this.typing = setTimeout(() => {
        this.typing = null;
        if (this.element.isConnected) amend({ q: this.#input.value, limit: null });
      }, TYPING);
    },
  });
  #count = h("p", { role: "status" });
  #results = h();
  element = h(
    "section.card",
    null,
    h("label.search", { for: "search" }, "Search by label"),
    this.#input,
    this.#count,
    this.#results,
  );

  async update({ params, overview, get, lead }) {
    const q = params.q ?? "",
      limit = Number(params.limit) || LISTED,
      isLive = overview.heading.kind === "live";
    if (!this.typing) this.#input.value = q;
    const hasWatches = overview.heading.kind !== "explain";
    lead("Series", null, () => [
      h("h1", null, "Series"),
      h(
        "p",
        null,
        `Whether they ${hasWatches ? "alarmed" : "changed"} or not, the highest ${isLive ? "present " : ""}score first. Above 1 is anomalous.`,
      ),
    ]);
    const found = await get(["series"], { q, limit }),
      shared = sharedLabels(found.series);
    this.#count.textContent = q
      ? `${plain(found.matching)} of ${counted(found.total, "series")} match.`
      : `${counted(found.total, "series")}.`;
    fill(this.#results, found, () => [
      found.notes.length > 0 &&
        h(
          "ul.notes",
          null,
          found.notes.map((note) => h("li", null, note)),
        ),
      found.matching === found.series.length && sharedNote(shared),
      found.series.length > 0 &&
        table(
          ["Series", ...(hasWatches ? ["Episodes"] : []), isLive ? "Score" : "Peak score"],
          found.series.map((row) => [
            seriesLink(row, found.matching === found.series.length ? shared : {}),
            ...(hasWatches ? [plain(row.episodes)] : []),
            scoreChip(row.score),
          ]),
          "figures",
        ),
      found.matching > found.series.length &&
        h(
          "button.more",
          { type: "button", "data-key": "more", onclick: () => amend({ limit: limit + LISTED }) },
          "Show more",
        ),
    ]);
  }
}
