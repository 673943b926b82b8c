"""The one mapping from scores to published samples, shared by /metrics and remote write."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from oddmeter import names
from oddmeter.config.schema import Watch
from oddmeter.pipeline.scored import Scored
from oddmeter_models.base.block import Floats, Mask

Positions = NDArray[np.int32]


class Kind(NamedTuple):
    """A metric, and the label that it adds to an entity's own, if any."""

    metric: str
    label: str = ""
    value: str = ""


@dataclass(frozen=True)
class Samples:
    """What a watch publishes for one point in time. The samples of one metric lie together."""

    kinds: list[Kind]
    kind: Positions  # [sample], in `kinds`
    entity: Positions  # [sample], in the scored rows
    value: Floats  # [sample]

    def take(self, chosen: slice | Mask) -> Self:
        return replace(self, kind=self.kind[chosen], entity=self.entity[chosen], value=self.value[chosen])


def samples_at(watch: Watch, scored: Scored, point: int) -> Samples:
    """An entity without a score publishes only that it is absent, and its time to a limit."""
    has_score = ~np.isnan(scored.scores.score[:, point])
    kinds, columns = (list(each) for each in zip(*_columns(watch, scored, point), strict=True))
    values = np.stack(columns)  # [kind, entity]
    present = has_score & ~np.isnan(values)
    kind, entity = np.nonzero(present)
    parts = [(kind, entity, values[present])]

    if "absent" in watch.outputs:
        entity = np.flatnonzero(scored.absent[:, point])
        parts.append((np.full(len(entity), len(kinds)), entity, np.ones(len(entity))))
        kinds.append(Kind(names.ABSENT))
    if scored.outlook:
        entity = np.flatnonzero(~np.isnan(seconds := scored.outlook.seconds[:, point]))
        parts.append((np.full(len(entity), len(kinds)), entity, seconds[entity].round()))
        kinds.append(Kind(names.TIME_TO_LIMIT))
    if "shape" in watch.outputs:
        entity = np.flatnonzero(has_score & (scored.clusters >= 0))
        parts.append((len(kinds) + scored.clusters[entity], entity, np.ones(len(entity))))
        clusters = range(scored.clusters.max(initial=-1) + 1)
        kinds += [Kind(names.SHAPE_INFO, names.SHAPE, str(cluster)) for cluster in clusters]

    kind, entity, value = (np.concatenate(each) for each in zip(*parts, strict=True))
    return Samples(kinds, kind.astype(np.int32), entity.astype(np.int32), value)


def _columns(watch: Watch, scored: Scored, point: int) -> Iterator[tuple[Kind, Floats]]:
    """Each kind that has a number for every entity."""
    scores, joined = scored.scores, bool(watch.queries)

    def by_feature(metric: str, values: Floats) -> Iterator[tuple[Kind, Floats]]:
        for feature, column in zip(watch.features, values[:, :, point].T, strict=True):
            yield Kind(metric, names.FEATURE, feature) if joined else Kind(metric), column

    yield Kind(names.SCORE), scores.score[:, point]
    if "value" in watch.outputs:
        yield from by_feature(names.VALUE, scores.value)
    if "expected" in watch.outputs:
        yield from by_feature(names.EXPECTED, scores.expected)
    if "band" in watch.outputs and not joined:
        yield from by_feature(names.LOWER, scores.lower)
        yield from by_feature(names.UPPER, scores.upper)
    if "contribution" in watch.outputs and joined:
        yield from by_feature(names.CONTRIBUTION, scores.contribution)
    if "detector_score" in watch.outputs and len(scores.by_detector) > 1:
        for detector, score in scores.by_detector.items():
            yield Kind(names.DETECTOR_SCORE, names.DETECTOR, detector), score[:, point]
