// The charts that a series' points make.

const DETECTOR_COLOURS = ["teal", "violet", "orange", "pink"];
export const PEER_COLOURS = ["blue", ...DETECTOR_COLOURS];

const line = ({ start, step }, name, values, colour) => ({ name, start, step, values, colour });

function spans(points, episodes) {
  const half = points.step / 2;
  return [
    ...points.known.map(([from, to]) => ({ from: from - half, to: to + half, kind: "known" })),
    ...episodes.map(({ onset, end }) => ({ from: onset - half, to: end - half, kind: "episode" })),
  ];
}

export function valueChart(points, name, episodes) {
  const { unit, value, expected, lower, upper } =
    points.features.find((each) => each.name === name) ?? points.features[0];
  return {
    stamp: [points.stamp, episodes],
    unit,
    lines: [line(points, "value", value, "ink"), line(points, "expected", expected, "expected")],
    band: { lower, upper },
    score: points.score,
    spans: spans(points, episodes),
    rule: episodes.find((each) => each.limit !== null)?.limit,
    note: points.note,
  };
}

/** A limit is about the trend, from which a band would distract. */
export function limitChart(points, episodes) {
  const chart = valueChart(points, null, episodes);
  return { ...chart, lines: chart.lines.slice(0, 1), band: null, score: null, note: null };
}

export function scoreChart(points, episodes) {
  const detectors = Object.entries(points.detectors);
  return {
    stamp: [points.stamp, episodes],
    isScore: true,
    lines: (detectors.length ? detectors : [["score", points.score]]).map(([name, values], at) =>
      line(points, name, values, DETECTOR_COLOURS[at]),
    ),
    spans: spans(points, episodes),
    rule: 1,
  };
}

/** From 0 to 1 between its own usual lows and highs, so that a fault does not flatten it. */
function scaled(values) {
  const known = Float64Array.from(values.filter((value) => value !== null)).sort();
  const [low, high] = [0.025, 0.975].map((share) => known[Math.floor(share * known.length)]);
  return values.map((value) =>
    value === null ? null : Math.min(Math.max((value - low) / (high - low || 1), -0.2), 1.2),
  );
}

/** The first of `all` is the series itself. With `isBare`, each is scaled, so that only shapes differ. */
export function comparison(all, isBare) {
  const { name, unit } = all[0].features[0];
  const lines = all.map((points, at) => {
    const values = points.features.find((each) => each.name === name)?.value ?? [];
    return line(points, "", isBare ? scaled(values) : values, at ? PEER_COLOURS[at - 1] : "ink");
  });
  return { stamp: all.map((points) => points.stamp), unit, isBare, lines };
}
