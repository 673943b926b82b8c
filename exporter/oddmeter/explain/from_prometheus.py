"""The series of a config's watches, or all that match a selector, read from Prometheus."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np

from oddmeter import promql
from oddmeter.config.schema import Watch
from oddmeter.errors import OddmeterError
from oddmeter.explain.explanation import Readings, joined
from oddmeter.explain.metrics import RATE_STEPS, across_pods, plottable
from oddmeter.quantities import unit_of
from oddmeter.sources.client import Client
from oddmeter.sources.errors import TooExpensive
from oddmeter.sources.prometheus import PrometheusSource
from oddmeter.sources.ranges import RangeReader
from oddmeter_models.base.block import zero_filled

QUANTILE = "0.95"  # of each histogram, beside its mean


def _metric_names(client: Client, selector: str, times: range, most_series: int) -> set[str]:
    """From the index alone, so that a selector that is too wide costs the server little."""
    too_wide = OddmeterError(
        f"{selector} matches over {most_series:,} series; narrow it, as with "
        '{namespace="shop"}, or raise --max-series'
    )
    try:
        series = client.series(selector, times[0], times[-1], limit=most_series + 1)
    except TooExpensive as error:  # Prometheus warns that it has cut the list short
        raise too_wide if "truncated" in str(error) else error from None
    if len(series) > most_series:
        raise too_wide
    return {labels.get("__name__", "") for labels in series}


def read_matching(client: Client, selector: str, times: range, most_series: int) -> Readings:
    try:
        promql.label_filter(selector)
    except ValueError as error:
        raise OddmeterError(f"--match: {error}") from None
    if not (names := _metric_names(client, selector, times, most_series)):
        raise OddmeterError(f"no series matches {selector} at that time; check --match and --at")
    histograms = sorted(name for name in names if name.endswith("_bucket"))

    def narrowed(matcher: str) -> str:  # one that is a bare name may not name its metric again
        return selector if len(names) == 1 else promql.add_matcher(selector, matcher)

    def read(query: str, times: range) -> tuple[list[Any], Any]:
        frame = RangeReader(client, "", times.step).read(query, times.start, times.stop)
        return list(frame.labels), frame.block.values[:, 0]

    def plain() -> Readings:
        # The comparison leaves out native histograms, which are not numbers.
        labels, values = read(narrowed('__name__!~".+_bucket"') + " > -Inf", times)
        return plottable(labels, values, times, client.metric_types())

    def quantiles(name: str) -> Readings:
        buckets = narrowed(f"__name__={promql.quote(name)}")
        rate = f"rate({buckets}[{max(RATE_STEPS * times.step, 120)}s])"
        labels, values = read(query := f"histogram_quantile({QUANTILE}, {rate})", times)
        naming = {"__name__": name.removesuffix("_bucket"), "quantile": QUANTILE}
        return Readings([each | naming for each in labels], [unit_of(query)] * len(labels), values, times)

    with ThreadPoolExecutor(client.settings.max_concurrent_queries) as pool:
        parts = [pool.submit(plain)] if len(histograms) < len(names) else []
        parts += [pool.submit(quantiles, name) for name in histograms]
        return across_pods(joined([part.result() for part in parts]))


def read_watches(client: Client, watches: tuple[Watch, ...], times: range) -> Readings:
    """All at one step. A watch that is empty or cannot be read is left out with a note, unless all are."""
    with ThreadPoolExecutor(client.settings.max_concurrent_queries) as pool:
        reads = [pool.submit(_read_watch, client, watch, times) for watch in watches]
    parts, notes = [], []
    for watch, read in zip(watches, reads, strict=True):
        try:
            features = [part for part in read.result() if part.labels]
        except OddmeterError as error:
            notes.append(f"{watch.name} could not be read: {error}")
            continue
        parts += features
        if not features:
            notes.append(f"{watch.name} has no series at that time.")
    if not parts:
        raise OddmeterError("\n".join(notes))
    return replace(joined(parts), notes=notes)


def _read_watch(client: Client, watch: Watch, times: range) -> list[Readings]:
    """One for each feature."""
    frame = PrometheusSource(client, watch.model_copy(update={"step": times.step})).read(
        times.start, times.stop
    )
    values, parts = (
        zero_filled(frame.block, begun=True) if watch.missing == "zero" else frame.block.values,
        [],
    )
    for column, (feature, query) in enumerate(watch.features.items()):
        rows = np.flatnonzero(~np.isnan(values[:, column]).all(axis=1))
        naming = {"watch": watch.name} | ({"feature": feature} if watch.queries else {})
        labels = [{**frame.labels[row], **naming} for row in rows.tolist()]
        parts.append(Readings(labels, [unit_of(query)] * len(rows), values[rows, column], times))
    return parts
