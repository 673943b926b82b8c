"""When a watch is fitted again."""

import numpy as np

from oddmeter.config.durations import format_duration
from oddmeter.config.schema import Watch
from oddmeter.pipeline.index import Times
from oddmeter.pipeline.pipeline import Pipeline
from oddmeter_models.fitting import LEAST_POINTS

MOST = 0.8  # once the rest of a watch's entities are young, an early fit is worth its cost
GROWTH = 0.5  # a short history is fitted again once it has grown by this share
SOONEST_STEPS = 60  # between early fits


def most_seen_by(first_seen: Times, default: int) -> int:
    return int(np.quantile(first_seen, MOST, method="higher")) if len(first_seen) else default


def why_untrainable(watch: Watch) -> str | None:
    if (points := watch.history // watch.step) >= LEAST_POINTS:
        return None
    return (
        f"history holds only {points} steps, and a model needs {LEAST_POINTS}; "
        f"make it {format_duration(LEAST_POINTS * watch.step)} or longer"
    )


def next_fit(pipeline: Pipeline) -> int:
    """The end of the history for the next fit, which is due once the pipeline has published up to it.

    It comes every `retrain`, and sooner while the history is short or many entities are young.
    """
    watch, span = pipeline.watch, pipeline.span
    if span is None:
        return pipeline.published
    arrived = most_seen_by(pipeline.first_seen, span.since)
    since = arrived if arrived >= span.until else span.since
    known, wait = span.until - since, watch.retrain
    if known < watch.history // 2:
        early = max(int(known * GROWTH), LEAST_POINTS * watch.step - known, SOONEST_STEPS * watch.step)
        wait = min(wait, early)
    return span.until + wait + -wait % watch.step
