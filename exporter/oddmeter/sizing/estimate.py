"""What a watch will cost, estimated from a few points of its queries."""

import functools
import time
from dataclasses import dataclass
from itertools import compress, pairwise

import numpy as np

from oddmeter.config.schema import Watch
from oddmeter.frame import Frame
from oddmeter.sizing import memory
from oddmeter.sources.client import Client
from oddmeter.sources.prometheus import PrometheusSource
from oddmeter_models.base.block import locate

_RECENT_PROBES = 8  # spread over `forget_after`, to meet series that come and go
# As shares of `history`. Wherever the data begins, the probes on both sides lie within a third of it.
_PAST_PROBES = (2 / 3) ** np.arange(16)
_COUNTER_SHARE = 0.9  # of probes at which a value has risen; a restart resets a counter now and then


@dataclass(frozen=True)
class Estimate:
    series: int  # entities with a point now
    published: int  # output series
    memory: int  # bytes
    training_memory: int  # bytes, in a process of its own
    samples_per_minute: float
    first_start_samples: int
    query_seconds: float
    only_grows: bool  # as a counter does
    silent_features: list[str]  # whose query gave nothing at any probe
    silent_auxiliary: list[str]  # whose query matched no entity at any probe
    incomplete: int  # joined entities that lack a feature
    label_names: set[str]


def estimate(client: Client, watch: Watch, end: int) -> Estimate:
    """`end` is the first point that is too young to read."""
    source, step = PrometheusSource(client, watch), watch.step

    @functools.cache
    def probe(age: int) -> Frame:
        """The point that is `age` steps older than the newest."""
        return source.read(end - (age + 1) * step, end - age * step)

    began = time.monotonic()
    now = probe(0)
    query_seconds = time.monotonic() - began
    recent = [probe(int(age)) for age in np.linspace(0, watch.forget_after // step, _RECENT_PROBES + 1)]
    ages = [0, *(int(share * (watch.history // step)) for share in _PAST_PROBES[::-1])]
    names, features = list(watch.auxiliary), len(watch.features)
    # [probe, feature or auxiliary]
    counts = np.array([np.isfinite(probe(age).block.stacked(names)).sum(axis=(0, 2)) for age in ages])
    silent = counts.sum(axis=0) == 0
    first_start_samples = int(np.trapezoid(counts.sum(axis=1), ages))

    remembered = min(
        len(np.unique(np.concatenate([each.block.keys for each in recent]))), series_limit(watch)
    )
    scored = remembered if watch.missing == "zero" else min(len(now.labels), remembered)
    published = scored * _outputs_per_entity(watch) + (remembered - scored) * ("absent" in watch.outputs)
    return Estimate(
        series=len(now.labels),
        published=published,
        memory=memory.for_scoring(watch, remembered, published),
        training_memory=memory.for_training(watch, remembered, first_start_samples),
        samples_per_minute=int(counts[0].sum()) * 60 / step,
        first_start_samples=first_start_samples,
        query_seconds=query_seconds,
        only_grows=_only_grows(recent),
        silent_features=list(compress(watch.features, silent)),
        silent_auxiliary=list(compress(names, silent[features:])),
        incomplete=int(np.isnan(now.block.values).any(axis=(1, 2)).sum()),
        label_names=set().union(*now.labels),
    )


def series_limit(watch: Watch) -> int:
    return watch.max_series * (watch.partition.count if watch.partition else 1)


def _outputs_per_entity(watch: Watch) -> int:
    features, detectors = len(watch.features), [str(each.type) for each in watch.recipe.detectors]
    detectors += ["peers"] * (watch.peers is not None)
    has_band = not watch.queries and not {"seasonal", "donut"}.isdisjoint(detectors)
    counts = {
        "value": features,
        "expected": features,
        "band": has_band * (2 if watch.direction == "both" else 1),
        "contribution": features if watch.queries else 0,
        "detector_score": len(detectors) if len(detectors) > 1 else 0,
        "shape": "donut" in detectors,
    }
    return 1 + bool(watch.limit) + sum(counts.get(output, 0) for output in set(watch.outputs))


def _only_grows(newest_first: list[Frame]) -> bool:
    """Whether most series rose from each probe to the next."""
    seen = [frame.block for frame in newest_first if len(frame.labels)]
    rises = []
    for later, earlier in pairwise(seen):
        rows = locate(later.keys, earlier.keys)
        rises.append((rows >= 0)[:, None] & (later.values[:, :, 0] > earlier.values[rows, :, 0]))
    return len(rises) == _RECENT_PROBES and bool(np.concatenate(rises).mean(axis=0).max() > _COUNTER_SHARE)
