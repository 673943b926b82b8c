// What other settings would have paged for. Every figure comes from tuning.py.
import { fill, h, table } from "oddmeter/dom.js";
import { incidentLink } from "oddmeter/incidents.js";
import { seriesLink } from "oddmeter/labels.js";
import { counted, plain } from "oddmeter/numbers.js";
import { amend, href } from "oddmeter/route.js";
import { duration, moment, zone } from "oddmeter/time.js";

const PARAMETERS = {
  pages_per_week: { title: "Pages a week, over all watches", example: "7" },
  sensitivity: { title: "Sensitivity", example: "0.8" },
  wait: { title: "Wait", example: "15m" },
  direction: { title: "Direction" },
  floor: { title: "Floor: a share of what is expected, or ± an amount", example: "5%" },
};
const [, ...OF_A_WATCH] = Object.keys(PARAMETERS);
const UNFOLDED = 6; // incidents; a longer list of those that still page would bury the rest
const TALLIES = {
  lost: "Would no longer page",
  gained: "Would page too",
  new: "Would be new incidents, and page",
  kept: "Would still page",
};

/** Only an exporter can work out a value that is typed. */
function choices(name, menu, chosen, isLive) {
  const { title, example } = PARAMETERS[name];
  const kept = Object.fromEntries(Object.entries(chosen).map(([name, { value }]) => [name, value]));
  const choose = (value) => amend({ ...kept, watch: menu.watch, [name]: value });
  const option = ({ value, text }) =>
    h(
      "label",
      null,
      h("input", {
        type: "radio",
        name,
        value,
        checked: value === chosen[name].value,
        "data-key": name + value,
        onchange: () => choose(value),
      }),
      h("span", null, text, !value && h("small", null, " now")),
    );
  const other = h("input.other", {
    "aria-label": `${title}: another value`,
    placeholder: "other",
    title: `Such as ${example}`,
    "data-key": `other ${name}`,
    onchange: ({ target }) => choose(target.value.trim()),
  });
  return h(
    "fieldset",
    null,
    h("legend", null, title),
    h(".switch", null, menu.options[name].map(option), isLive && example && other),
    menu.limits[name] && h("p.aside", null, menu.limits[name]),
  );
}

function controls(menu, chosen, isLive) {
  const cleared = Object.fromEntries(OF_A_WATCH.map((name) => [name, null]));
  const onchange = (event) => amend({ ...cleared, watch: event.target.value });
  return [
    choices("pages_per_week", menu, chosen, isLive),
    h(
      "label.field",
      null,
      "Watch",
      h(
        "select",
        { "data-key": "watch", onchange },
        Object.entries(menu.watches).map(([name, episodes]) =>
          h(
            "option",
            { value: name, selected: name === menu.watch },
            `${name} (${counted(episodes, "lasting episode")})`,
          ),
        ),
      ),
    ),
    OF_A_WATCH.map((name) => choices(name, menu, chosen, isLive)),
  ];
}

function yamlOf(menu, chosen) {
  const changes = Object.values(chosen).map((option) => option.yaml);
  const { alerting, ...keys } = Object.assign({}, menu.yaml, ...changes);
  const lines = Object.values(keys).join("").trimEnd().replaceAll("\n", "\n    ");
  return `${menu.preamble}${alerting}watches:\n  - ${lines}\n`;
}

function newIncidentLink({ series, summary, onset, ended }) {
  const margin = Math.max(5 * (ended - onset), 1800);
  return h(
    "a.incident",
    { href: href("series", series, { from: onset - margin, to: ended + margin }) },
    h("span.chip.open", null, "New"),
    h("span.when", null, `${moment(onset)} · ${duration(ended - onset)}`),
    h("span.what", null, summary),
  );
}

async function copy({ target }) {
  const text = target.nextSibling;
  getSelection().selectAllChildren(text); // left selected where the browser allows no clipboard
  await navigator.clipboard?.writeText(text.textContent).then(
    () => (target.textContent = "Copied"),
    () => {},
  );
}

function tallies(outcome, incidents, now) {
  const rows = new Map(incidents.map((row) => [row.id, row]));
  return Object.entries(TALLIES)
    .filter(([name]) => outcome[name].count)
    .map(([name, title]) => {
      const { count, incidents: ids } = outcome[name];
      const rest = count > ids.length ? `, of which the ${ids.length} gravest are listed` : "";
      return h(
        `details.${name}`,
        { open: name !== "kept" || count <= UNFOLDED },
        h("summary", { "data-key": name }, h("b", null, title), `: ${counted(count, "incident")}${rest}`),
        h(
          "ol",
          null,
          (name === "new"
            ? ids.map(newIncidentLink)
            : ids.filter((id) => rows.has(id)).map((id) => incidentLink(rows.get(id), now))
          ).map((link) => h("li", null, link)),
        ),
      );
    });
}

export class TuningView {
  #controls = h("form.controls", { "aria-label": "Settings", onsubmit: () => false });
  #reminder = h("p.reminder", { "aria-hidden": "true" }); // where the verdict is below the screen
  #verdict = h(".verdict", { role: "status" });
  #noise = h("section.card");
  #yaml = h("section.card");
  #tallies = h(".tallies");
  values = {};
  element = h(
    ".tuning",
    null,
    h("section.card", null, this.#controls, this.#reminder),
    h(".cards", null, h("section.card", null, this.#verdict, this.#tallies), this.#noise),
    this.#yaml,
  );

  async update({ params, overview, get, lead }) {
    lead("Tuning", null, () => [
      h("h1", null, "Tuning"),
      h(
        "p",
        null,
        "Choose a setting, and see which past incidents would still page. Nothing is changed until you copy it.",
      ),
    ]);
    const asked = Object.fromEntries(Object.keys(PARAMETERS).map((name) => [name, params[name]]));
    const tuning = (values) => get(["tuning"], { watch: params.watch ?? this.watch, ...values });
    // A value that is refused is told of, above the controls with which to mend it.
    let refusal;
    const menu = await tuning(asked).catch((error) => {
      if (error.status !== 400) throw error;
      refusal = error;
      return tuning(this.values);
    });
    this.watch = menu.watch;
    const chosen = Object.fromEntries(
      Object.entries(menu.options).map(([name, options]) => [
        name,
        options.find(({ value }) => value === (refusal ? this.values : params)[name]) ??
          options.find(({ value }) => !value),
      ]),
    );
    const values = (this.values = Object.fromEntries(
      Object.entries(chosen).map(([name, { value }]) => [name, value]),
    ));
    const isChanged = Object.values(values).some(Boolean);
    fill(this.#controls, [menu, values], () => controls(menu, chosen, overview.heading.kind === "live"));
    fill(this.#yaml, yamlOf(menu, chosen), (text) => [
      h("h2", null, "The YAML"),
      h(
        "p",
        null,
        menu.preamble
          ? [
              "Save this as ",
              h("code", null, "oddmeter.yaml"),
              ", and start ",
              h("code", null, "oddmeter run --config oddmeter.yaml"),
              ".",
            ]
          : `Put this in your config, in place of the watch ${menu.watch}.`,
      ),
      h(
        ".yaml",
        null,
        h("button", { type: "button", onclick: copy }, "Copy"),
        h("pre", { id: "yaml", tabindex: 0 }, text),
      ),
    ]);

    const outcome = await get(["tuning", menu.watch], values);
    const { pages, pages_before: before } = outcome,
      ids = ["lost", "gained", "kept"].flatMap((name) => outcome[name].incidents);
    const figure = (isChanged ? "About " : "") + counted(pages, "page"),
      against = pages === before ? "as many as were sent" : `in place of ${plain(before)}`;
    fill(this.#reminder, [figure, against], () => [h("b", null, figure), `, ${against}`]);
    fill(this.#verdict, [outcome, values], () => [
      h("h2", null, figure, h("small", null, against)),
      h(
        outcome.is_reached ? "p" : "p.notes",
        null,
        outcome.verdict,
        outcome.bar > 0 && isChanged && ` The bar would be at a gravity of ${plain(outcome.bar, 2)}.`,
      ),
      isChanged &&
        h(
          "p.aside",
          null,
          "The series are not scored again for this, so a close call may go the other way. ",
          h("code", null, "oddmeter backtest"),
          " confirms it.",
        ),
    ]);
    fill(
      this.#noise,
      outcome.noise,
      (noise) =>
        noise.length > 0 && [
          h("h2", null, "The series that make the noise"),
          table(
            ["Series", "Lasting episodes", "Pages"],
            noise.map((row) => [seriesLink(row), plain(row.episodes), plain(row.pages)]),
            "figures",
          ),
        ],
    );
    const { incidents } = ids.length
      ? await get(["incidents"], { id: ids, limit: ids.length })
      : { incidents: [] };
    fill(this.#tallies, [outcome, incidents, zone], () => tallies(outcome, incidents, overview.end));
    if (refusal) throw refusal;
  }
}
