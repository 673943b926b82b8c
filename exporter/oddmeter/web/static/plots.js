// A stack of charts on one time axis, with one zoom and one cursor.
import { drawChart } from "oddmeter/chart.js";
import { arrange, fill, h } from "oddmeter/dom.js";
import { isolated } from "oddmeter/labels.js";
import { quantity, scoreText } from "oddmeter/numbers.js";
import { clock, exactMoment, timeTicks, zone } from "oddmeter/time.js";

const PIXELS_FOR_A_TICK = 78;
const SHORTEST_DRAG = 8; // pixels
const FEWEST_STEPS = 6;
const MOST_CHANGES_NAMED = 4;

export const swatch = (colour, ...name) =>
  h("span.legend", null, h(`i.${colour}`, { style: `--colour: var(--${colour})` }), name);

class Panel {
  head = h(".head");
  canvas = h(".canvas", { "aria-hidden": "true" });
  message = h("p.message", null, "Loading…");
  readout = h(".readout");
  frame = h(".frame", null, this.canvas, this.message, this.readout);
  element = h(".panel", null, this.head, this.frame);

  async update({ about, head, height, load }, view) {
    fill(this.head, [about, zone], head);
    this.frame.style.height = `${height}px`;
    const turn = (this.turn = {});
    try {
      const chart = await load();
      if (turn !== this.turn || !this.canvas.clientWidth) return;
      const signature = JSON.stringify([
        chart.stamp,
        view,
        this.canvas.clientWidth,
        getComputedStyle(this.canvas).color,
      ]);
      if (signature !== this.signature || !this.canvas.firstChild) drawChart(this.canvas, chart, view);
      [this.chart, this.signature] = [chart, signature];
      const [{ start, step, values }] = chart.lines,
        [from, to] = view.range.map((time) => (time - start) / step);
      const isInView = (value, at) => value !== null && at > from - 1 && at < to + 1;
      this.message.textContent = values.some(isInView) ? "" : "No points in this range.";
    } catch (error) {
      this.message.textContent = `${this.chart ? "Not up to date" : "No plot"}: ${error.message}.`;
    }
  }

  point(time) {
    const { lines = [], unit, isScore, isBare } = this.chart ?? {};
    const values = lines.map(({ start, step, values }) => values[Math.round((time - start) / step)] ?? null);
    const text = (value, at) =>
      isScore ? scoreText(value) : quantity(value, unit, values[at ? 0 : 1] ?? null);
    const read = lines.flatMap((line, at) =>
      time === null || isBare || values[at] === null
        ? []
        : swatch(line.colour, `${line.name} `, h("b", null, text(values[at], at)), " "),
    );
    this.readout.replaceChildren(...read);
  }
}

export class Plots {
  #panels = new Map();
  #cursor = null;
  #tools = h(".tools");
  #ticks = h(".ticks");
  #now = h("span.now");
  #axis = h(
    ".axis",
    { role: "slider", tabindex: 0, "aria-label": "Time at which values are read" },
    this.#ticks,
    this.#now,
  );
  #stack = h(".stack");
  #line = h(".cursor", { hidden: true });
  #selection = h(".selection", { hidden: true });
  #overlay = h(".overlay", null, this.#line, this.#selection);
  #notes = h("p.aside");
  element = h(
    ".plots",
    null,
    this.#tools,
    h(".area", null, this.#axis, this.#stack, this.#overlay),
    this.#notes,
  );

  /** `onZoom` is given the parameters `from` and `to`, to put in the address. */
  constructor(onZoom) {
    this.onZoom = onZoom;
    this.#followPointer();
    this.#axis.onkeydown = (event) => this.#followKey(event);
    this.#axis.onblur = () => this.#point(null);
  }

  /** `initial` is the range shown without a zoom, `bounds` the widest, and `presets` are ranges by name. */
  async update({ panels, changes, initial, bounds, presets, params, legend }) {
    const chosen = [Number(params.from), Number(params.to)];
    this.bounds = bounds;
    this.range = chosen[0] < chosen[1] && chosen.every((time) => time > 0 && time < 1e11) ? chosen : initial;
    this.#panels = new Map(panels.map(({ key }) => [key, this.#panels.get(key) ?? new Panel()]));
    arrange(
      this.#stack,
      [...this.#panels.values()].map((panel) => panel.element),
    );
    const view = {
      range: this.range,
      ticks: timeTicks(this.range, Math.max(this.#overlay.clientWidth / PIXELS_FOR_A_TICK, 4)),
      changes: changes.filter(({ time }) => time >= this.range[0] && time <= this.range[1]),
    };
    this.#drawTools(presets, legend, view.changes.length > 0);
    this.#drawAxis(view);
    await Promise.all(panels.map((panel) => this.#panels.get(panel.key).update(panel, view)));
    this.#point(this.#cursor);
    const notes = new Set([...this.#panels.values()].map((panel) => panel.chart?.note));
    this.#notes.textContent = [
      `${exactMoment(this.range[0])} to ${exactMoment(this.range[1])}. Drag to zoom.`,
      ...notes,
    ].join(" ");
  }

  get #step() {
    return Math.min(...[...this.#panels.values()].map((panel) => panel.chart?.lines[0].step ?? 60));
  }

  #share = (time) => (time - this.range[0]) / (this.range[1] - this.range[0]);
  #percent = (time) => `${100 * this.#share(time)}%`;

  #zoom(from, to) {
    const [first, last] = this.bounds,
      length = Math.min(Math.max(to - from, FEWEST_STEPS * this.#step), last - first);
    const start = Math.max(Math.min((from + to - length) / 2, last - length), first);
    const whole = (time) => (length > 600 ? Math.round(time / 60) * 60 : Math.round(time));
    this.onZoom({ from: whole(start), to: whole(start + length) });
  }

  #move(early, late) {
    const [from, to] = this.range;
    this.#zoom(from + early * (to - from), to + late * (to - from));
  }

  #drawTools(presets, legend, hasChanges) {
    const button = (text, label, onclick) =>
      h("button", { type: "button", "aria-label": label, title: label, "data-key": text, onclick }, text);
    fill(this.#tools, [presets, legend, hasChanges], () => [
      h(
        ".legends",
        null,
        legend.map((each) => swatch(...each)),
        hasChanges && swatch("change", "change"),
      ),
      h(
        ".zoom",
        { role: "group", "aria-label": "Zoom" },
        Object.entries(presets).map(([name, range]) =>
          button(name, null, () => (range ? this.#zoom(...range) : this.onZoom({ from: null, to: null }))),
        ),
        button("←", "Earlier", () => this.#move(-0.5, -0.5)),
        button("−", "Zoom out", () => this.#move(-0.5, 0.5)),
        button("+", "Zoom in", () => this.#move(0.25, -0.25)),
        button("→", "Later", () => this.#move(0.5, 0.5)),
      ),
    ]);
  }

  #drawAxis({ range, ticks, changes }) {
    this.#axis.setAttribute("aria-valuemin", range[0]);
    this.#axis.setAttribute("aria-valuemax", range[1]);
    this.#axis.setAttribute("aria-valuenow", this.#cursor ?? range[0]);
    const flag = ({ time, text }) => {
      const share = this.#share(time);
      const place = share < 0.5 ? `margin-left: ${100 * share}%` : `margin-right: ${100 * (1 - share)}%`;
      return h(share < 0.5 ? ".flag" : ".flag.late", { style: place }, isolated(text), ` ${clock(time)}`);
    };
    fill(this.#ticks, [range, ticks, changes, zone], () => [
      changes.length <= MOST_CHANGES_NAMED && changes.map(flag),
      h(
        ".times",
        null,
        ticks
          .filter(([time]) => Math.abs(this.#share(time) - 0.5) < 0.47)
          .map(([time, text]) => h("span", { style: `left: ${this.#percent(time)}` }, text)),
      ),
    ]);
  }

  #point(time) {
    const isInView = time !== null && time >= this.range[0] && time <= this.range[1];
    const cursor = (this.#cursor = isInView ? Math.round(time / this.#step) * this.#step : null);
    this.#panels.forEach((panel) => panel.point(cursor));
    this.#line.hidden = this.#now.hidden = !isInView;
    if (!isInView) return;
    this.#line.style.left = this.#percent(cursor);
    this.#now.textContent = exactMoment(cursor);
    this.#now.style.setProperty("--share", this.#share(cursor));
    const readings = [...this.#panels.values()].map((panel) => panel.readout.textContent);
    this.#axis.setAttribute("aria-valuenow", cursor);
    this.#axis.setAttribute("aria-valuetext", [exactMoment(cursor), ...readings].join("; "));
  }

  #followKey(event) {
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key],
      [from, to] = this.range;
    if (!direction) return;
    event.preventDefault();
    const stride = event.shiftKey ? Math.max((to - from) / 20, this.#step) : this.#step;
    this.#point(Math.min(Math.max((this.#cursor ?? (from + to) / 2) + direction * stride, from), to));
  }

  #followPointer() {
    let start = null;
    const timeAt = (x) => {
      const { left, width } = this.#overlay.getBoundingClientRect();
      return this.range[0] + Math.min(Math.max((x - left) / width, 0), 1) * (this.range[1] - this.range[0]);
    };
    const dragged = (event) =>
      start !== null && Math.abs(event.clientX - start) >= SHORTEST_DRAG
        ? [start, event.clientX].map(timeAt).sort((a, b) => a - b)
        : null;
    const stack = this.#stack;
    stack.onpointerdown = (event) => {
      if (event.button || !event.target.closest(".frame")) return;
      start = event.clientX;
      stack.setPointerCapture(event.pointerId);
      this.#point(timeAt(start));
    };
    stack.onpointermove = (event) => {
      const range = dragged(event);
      this.#point(timeAt(event.clientX));
      this.#selection.hidden = !range;
      if (range)
        this.#selection.style.inset = `0 ${100 - 100 * this.#share(range[1])}% 0 ${this.#percent(range[0])}`;
    };
    stack.onpointerup = stack.onpointercancel = (event) => {
      const range = event.type === "pointerup" && dragged(event);
      [start, this.#selection.hidden] = [null, true];
      if (range) this.#zoom(...range);
    };
    stack.onpointerleave = (event) => event.pointerType === "mouse" && this.#point(null);
  }
}
