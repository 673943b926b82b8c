// The list of incidents, beside the one that is chosen.
import { fill, h } from "oddmeter/dom.js";
import { IncidentPane, stateOf } from "oddmeter/incident.js";
import { pairs, sentence } from "oddmeter/labels.js";
import { counted, plain } from "oddmeter/numbers.js";
import { amend, href } from "oddmeter/route.js";
import { duration, moment, timeTicks, zone } from "oddmeter/time.js";

const LISTED = 50; // at first, and with each "Show more"

const CROWD = 40; // marks, beyond which they are drawn smaller

function timeline({ start, end, marks }, chosen) {
  const place = (time) => `left: ${(100 * (time - start)) / (end - start)}%`;
  const highest = Math.max(1, ...marks.map((mark) => mark.gravity));
  const mark = ({ id, opened, gravity, pages }) =>
    h(`a.mark.${pages ? "paged" : ""}.${id === chosen ? "chosen" : ""}`, {
      href: href("incidents", id),
      tabindex: -1,
      title: `${moment(opened)}, gravity ${plain(gravity, 2)}`,
      style: `${place(opened)}; height: ${8 + (88 * Math.log1p(gravity)) / Math.log1p(highest)}%`,
    });
  return h(
    `figure.timeline.${marks.length > CROWD ? "crowded" : ""}`,
    { "aria-hidden": "true" }, // the list has the same
    h("figcaption", null, "Incidents by gravity; the bright ones paged"),
    h(
      ".field",
      null,
      timeTicks([start, end], 7).map(([time, text]) => h("span", { style: place(time) }, text)),
      marks
        .filter(({ opened }) => opened >= start)
        .toReversed()
        .map(mark),
    ),
  );
}

function heroOf(overview, chosen) {
  const { kind, headline, text, figures } = overview.heading;
  return h(
    ".split",
    null,
    h(
      "",
      null,
      h("h1", null, headline),
      text.map((each) => h("p", null, each)),
      Object.keys(figures).length > 0 &&
        h(
          "dl",
          null,
          Object.entries(figures).map(([name, value]) =>
            h("", null, h("dt", null, name), h("dd", null, value)),
          ),
        ),
    ),
    kind !== "explain" && overview.marks.length > 0 && timeline(overview, chosen),
  );
}

export const incidentLink = (row, now, attributes = {}, params = {}) =>
  h(
    "a.incident",
    { href: href("incidents", row.id, params), ...attributes },
    stateOf(row),
    h("span.when", null, `${moment(row.onset)} · ${duration((row.ended ?? now) - row.onset)}`),
    h("span.what", null, sentence(row.summary)),
    Object.keys(row.labels).length > 0 && h("span.which", null, pairs(row.labels)),
  );

export class IncidentsView {
  #notes = h();
  #list = h("nav.ranking", { "aria-label": "Incidents" });
  #pane = new IncidentPane();
  #card = h("section.card.incidents", null, this.#list, this.#pane.element);
  element = h("", null, this.#notes, this.#card);

  async update(context) {
    const { id, params, overview, get, lead } = context,
      { heading, end } = overview;
    const isAll = params.show ? params.show === "all" : !overview.marks.some((mark) => mark.pages);
    const limit = Number(params.limit) || LISTED;
    const [list, named] = await Promise.all([
      get(["incidents"], { limit, paged: !isAll }),
      id && get(["incidents", id]),
    ]);
    const detail = named || (list.incidents.length > 0 && (await get(["incidents", this.#kept(list)])));
    const chosen = detail?.incident?.id,
      kept = { show: params.show, limit: params.limit };

    lead(named ? named.incident.summary : heading.headline, [overview, chosen], () =>
      heroOf(overview, chosen),
    );
    fill(
      this.#notes,
      [heading.notes, overview.problems],
      () =>
        heading.notes.length > 0 &&
        h(
          `ul.notes.${heading.kind}`,
          null,
          heading.notes.map((note) => h("li", null, note)),
          overview.problems > 0 &&
            h("li", null, h("a", { href: href("health") }, "See the cause and the fix")),
        ),
    );
    this.#card.classList.toggle("single", heading.kind === "explain" || !detail);
    const filter = (show, text, count) =>
      h(
        "button",
        {
          type: "button",
          "aria-pressed": String(isAll === (show === "all")),
          "data-key": show,
          onclick: () => amend({ show }),
        },
        `${text} ${plain(count)}`,
      );
    fill(this.#list, [list, chosen, kept, isAll, end, zone], () => [
      h(
        ".heading",
        null,
        h("h2", null, "Incidents"),
        h(
          ".switch",
          { role: "group", "aria-label": "Which incidents" },
          filter("paged", list.paged < list.paged_or_open ? "Paged or open" : "Paged", list.paged_or_open),
          filter("all", "All", list.total),
        ),
      ),
      h(
        "ol",
        null,
        list.incidents.map((row) =>
          h("li", null, incidentLink(row, end, { "aria-current": row.id === chosen && "true" }, kept)),
        ),
      ),
      list.matching > list.incidents.length &&
        h(
          "button.more",
          { type: "button", "data-key": "more", onclick: () => amend({ limit: limit + LISTED }) },
          `Show more of ${counted(list.matching, "incident")}`,
        ),
    ]);
    await this.#pane.update(detail, context);
  }

  /** With none in the address, the first is shown. A newer one takes its place only if that one is open. */
  #kept({ incidents }) {
    const held = incidents.find((row) => row.id === this.shown);
    return (this.shown = (held && (!held.ended || incidents[0].ended) ? held : incidents[0]).id);
  }
}
