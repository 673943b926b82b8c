// Draws one chart with uPlot. Only what is in view is handed over: every point once they fit, and until
// then the lowest and highest of each column of pixels, at their own times.
//
// A chart is {unit, lines, band, score, spans, rule, isScore}. A line is {name, start, step, values, colour};
// `band` has `lower` and `upper`, and `score` is an array, on the times of the first line.
import { valueTicks } from "oddmeter/numbers.js";
import uPlot from "oddmeter/uplot.js";

const PIXELS_FOR_A_DOT = 8;
const PIXELS_FOR_A_TICK = 32;
const LONGEST_TICK = 9; // characters that fit beside a plot

const plots = new Set();

/** Runs of indices in view, one for each column of pixels, with one point more at either end. */
function columns({ start, step, values }, [from, to], width) {
  const first = Math.max(Math.floor((from - start) / step), 0);
  const end = Math.min(Math.ceil((to - start) / step) + 1, values.length);
  const size = Math.max(Math.floor((end - first) / width), 1);
  return Array.from({ length: Math.max(Math.ceil((end - first) / size), 0) }, (_, at) => [
    first + at * size,
    Math.min(first + (at + 1) * size, end),
  ]);
}

/** The index of the highest value, or with `sign` -1 the lowest; -1 if all are missing. */
function extreme(values, [first, end], sign = 1) {
  let best = -1;
  for (let at = first; at < end; at++) {
    if (values[at] !== null && (best < 0 || sign * values[at] > sign * values[best])) best = at;
  }
  return best;
}

function thinned(line, range, width) {
  const kept = columns(line, range, width).flatMap((column) => {
    const [low, high] = [extreme(line.values, column, -1), extreme(line.values, column)];
    return low === high ? Math.max(low, column[0]) : [Math.min(low, high), Math.max(low, high)];
  });
  return { x: kept.map((at) => line.start + at * line.step), y: kept.map((at) => line.values[at]) };
}

function extent(arrays) {
  const known = arrays.flat().filter((number) => number !== null);
  return known.length
    ? [known.reduce((a, b) => Math.min(a, b)), known.reduce((a, b) => Math.max(a, b))]
    : null;
}

function bandEdges({ band, lines: [line] }, range, width) {
  return columns(line, range, width).map((column) => ({
    x: line.start + ((column[0] + column[1] - 1) / 2) * line.step,
    lower: band.lower[extreme(band.lower, column, -1)] ?? null,
    upper: band.upper[extreme(band.upper, column)] ?? null,
  }));
}

/** Its upper and its lower edge. A side that `direction` ignores is open. */
function bandSides(edges, [low, high]) {
  const side = (name, open) => ({
    x: edges.map((each) => each.x),
    y: edges.map((each) => (each.lower === null && each.upper === null ? null : (each[name] ?? open))),
    options: { label: name, stroke: "transparent" },
  });
  return [side("upper", high), side("lower", low)];
}

function dots(label, { x, y }, places, fill, size) {
  return {
    x: places.map((at) => x[at]),
    y: places.map((at) => y[at]),
    options: { label, paths: () => null, points: { show: true, size, width: 0, fill } },
  };
}

function valueAxis(chart, drawn, edges, height) {
  const known = extent([...drawn.map((each) => each.y), [chart.rule ?? null]]);
  if (!known) return { range: [0, 1], ticks: [] };
  const [low, high] = known;
  const [wideLow, wideHigh] = extent([[low, high], edges.flatMap((each) => [each.lower, each.upper])]);
  const reach = high - low || Math.abs(high) / 10 || 1; // a band far wider than the data would flatten it
  const [bottom, top] = [Math.max(wideLow, low - reach), Math.min(wideHigh, high + reach)];
  const margin = 0.1 * (top - bottom || reach),
    range = [bottom - margin, top + margin];
  return {
    range,
    ticks: chart.isBare ? [] : valueTicks(...range, chart.unit, Math.max(height / PIXELS_FOR_A_TICK, 4.5)),
  };
}

/** Logarithmic at the top, so that a high score does not squash the threshold. */
function scoreAxis(drawn) {
  const top = Math.max(Math.log1p(3), extent(drawn.map((each) => each.y))?.[1] ?? 0);
  const ticks = [1, [100, 30, 10, 3].find((score) => Math.log1p(score) <= top + 1e-9)];
  return { range: [0, 1.15 * top], ticks: ticks.map((score) => [Math.log1p(score), String(score)]) };
}

export function drawChart(element, chart, { range, ticks, changes }) {
  const style = getComputedStyle(element),
    colour = (name) => style.getPropertyValue(`--${name}`).trim();
  const gutter = parseFloat(style.getPropertyValue("--gutter")),
    width = Math.max(element.clientWidth - gutter, 50);
  const scaled = chart.isScore ? Math.log1p : (number) => number;
  const drawn = chart.lines
    .map((line) => thinned(line, range, width))
    .map(({ x, y }) => ({ x, y: y.map((number) => (number === null ? null : scaled(number))) }));
  const edges = chart.band ? bandEdges(chart, range, width) : [];
  const axis = chart.isScore ? scoreAxis(drawn) : valueAxis(chart, drawn, edges, element.clientHeight);
  const [main] = chart.lines;

  const lines = drawn.flatMap(({ x, y }, at) => {
    const line = chart.lines[at],
      stroke = colour(line.colour);
    const hasRoom = !at && (range[1] - range[0]) / line.step < width / PIXELS_FOR_A_DOT;
    const lone = y.flatMap((number, place) =>
      number !== null && (hasRoom || (y[place - 1] == null && y[place + 1] == null)) ? place : [],
    );
    return [
      dots("points", { x, y }, lone, stroke, 4),
      { x, y, options: { label: line.name, stroke, width: at ? 1.1 : 1.4 } },
    ];
  });
  const traces = [...(chart.band ? bandSides(edges, axis.range) : []), ...lines.reverse()];
  if (chart.score) {
    const odd = columns(main, range, width)
      .map((column) => extreme(chart.score, column))
      .filter((at) => chart.score[at] > 1);
    const points = { x: odd.map((at) => main.start + at * main.step), y: odd.map((at) => main.values[at]) };
    traces.push(dots("anomalous", points, [...odd.keys()], colour("odd"), 5));
  }

  const font = (ratio) => `${11 * ratio}px ${style.fontFamily}`;
  const isBeside = gutter > 0 && axis.ticks.every(([, text]) => text.length <= LONGEST_TICK);

  function drawSpans(plot) {
    const { ctx, bbox } = plot;
    for (const { from, to, kind } of chart.spans ?? []) {
      const left = Math.max(plot.valToPos(from, "x", true) - devicePixelRatio, bbox.left);
      const right = Math.min(plot.valToPos(to, "x", true) + devicePixelRatio, bbox.left + bbox.width);
      ctx.fillStyle = colour(kind);
      if (left < right) ctx.fillRect(left, bbox.top, right - left, bbox.height);
    }
  }

  function drawMarks(plot) {
    const { ctx, bbox } = plot,
      ratio = devicePixelRatio;
    const rule = (name, path) => {
      ctx.strokeStyle = colour(name);
      ctx.stroke(new Path2D(path));
    };
    ctx.lineWidth = 1.3 * ratio;
    ctx.setLineDash([3 * ratio, 3 * ratio]);
    for (const { time } of changes)
      rule("change", `M${plot.valToPos(time, "x", true)} ${bbox.top}v${bbox.height}`);
    if (chart.rule != null)
      rule("odd", `M${bbox.left} ${plot.valToPos(scaled(chart.rule), "y", true)}h${bbox.width}`);
    ctx.setLineDash([]);
    Object.assign(ctx, { font: font(ratio), textAlign: "left", textBaseline: "middle", lineJoin: "round" });
    Object.assign(ctx, { fillStyle: colour("soft"), strokeStyle: colour("card"), lineWidth: 4 * ratio });
    for (const [value, text] of isBeside ? [] : axis.ticks) {
      const place = [bbox.left, plot.valToPos(value, "y", true)];
      ctx.strokeText(text, ...place);
      ctx.fillText(text, ...place);
    }
  }

  const gridOf = (ticks, size, hasText) => ({
    size,
    splits: () => ticks.map(([value]) => value),
    values: () => ticks.map(([, text]) => (hasText ? text : null)),
    space: 1,
    gap: 9,
    font: font(1),
    stroke: colour("soft"),
    grid: { stroke: colour("grid"), width: 1 },
    ticks: { show: false },
  });
  for (const plot of plots) {
    if (plot !== element.plot && plot.root.isConnected) continue;
    plot.destroy();
    plots.delete(plot);
  }
  element.plot = new uPlot(
    {
      width: element.clientWidth,
      height: element.clientHeight,
      padding: [6, 0, 6, 0],
      pxAlign: 0,
      legend: { show: false },
      cursor: { show: false },
      scales: { x: { time: false, range: () => range }, y: { range: () => axis.range } },
      axes: [gridOf(ticks, 0, false), gridOf(axis.ticks, gutter, isBeside)],
      series: [{}, ...traces.map(({ options }) => ({ points: { show: false }, ...options }))],
      bands: chart.band ? [{ series: [1, 2], fill: colour("band") }] : [],
      hooks: { drawClear: [drawSpans], draw: [drawMarks] },
    },
    uPlot.join(traces.map(({ x, y }) => [x, y])),
    element,
  );
  plots.add(element.plot);
}
