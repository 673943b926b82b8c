"""Fitting a watch with peers, from every sibling in its history, however briefly it lived.

The groups' medians get an ordinary model, whose rows follow `group_keys`. Beside it, `groups/*` says how far
siblings deviate from that median, and `siblings/*`, which follows `keys`, how each has differed.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from oddmeter_models import fitting
from oddmeter_models.base.block import Arrays, Block, Floats, History, Keys, Mask
from oddmeter_models.base.robust import LARGEST, known, median, quantile, quantiles
from oddmeter_models.base.table import prefixed, repeated, under
from oddmeter_models.base.window import Window
from oddmeter_models.calibration import routines, scales
from oddmeter_models.calibration.peaks import HOURS, whole_weeks
from oddmeter_models.constants import MOST, POINTS
from oddmeter_models.detectors.seasonal.baseline import PROVISIONAL_FOR
from oddmeter_models.episodes import gathering, tracked
from oddmeter_models.episodes.point import Inputs
from oddmeter_models.evidence import SCALES, sampling
from oddmeter_models.evidence.sampling import Sample
from oddmeter_models.fitting import BATCH_POINTS, LEAST_POINTS, Map
from oddmeter_models.options import Recipe
from oddmeter_models.peers import group
from oddmeter_models.peers.history import GroupHistory, Lanes, Lifetime, medians_of

FIRST = np.zeros(1, np.intp)  # the rows of what has only one


def blank_group(recipe: Recipe) -> Arrays:
    return prefixed("sampling", sampling.blank(recipe.statistic)) | {
        "log": np.array(False),
        "scale": np.array(1.0),
        "high": np.array(0.0),
        "thresholds": tracked.blank_model()["thresholds"],
        "offsets": np.full(2, np.nan),  # the range in which those of most siblings lie
    }


def blank_sibling() -> Arrays:
    return {
        "offset": np.array(np.nan),  # its usual distance from the median
        "usual_level": np.array(0.0),  # the same, once it has kept to it for days
        "thresholds": tracked.blank_model()["thresholds"],
    }


def fit(
    recipe: Recipe, history: History, groups: Keys, present: Mask, previous: Arrays | None, map: Map = map
) -> Arrays:
    """`groups` and `present` follow `history.keys`. Siblings that have departed only teach their group."""
    by_group = GroupHistory(history, groups, np.unique(groups[present]))
    if previous and "group_keys" in previous:
        previous = previous | {"keys": previous["group_keys"]}
    model = fitting.fit(recipe, by_group, previous, map)
    if not len(keys := model["keys"]):
        return model
    own = repeated(blank_group(recipe), len(keys))
    for name in ("log", "scale", "high"):
        own[name][:] = model[f"own/baseline/profile/{name}"][:, 0]
    kept = present & np.isin(groups, keys)
    siblings = repeated(blank_sibling(), len(groups))

    def fit_group(row: int) -> Arrays:
        one = {name: array[[row]] for name, array in own.items()}
        _Group(recipe, by_group.lanes(keys[row]), one).fit(by_group.lives(keys[row]), kept, siblings)
        return one

    parts = list(map(fit_group, range(len(keys))))
    model |= {"keys": history.keys[kept], "group_of": groups[kept], "group_keys": keys}
    model |= {f"groups/{name}": np.concatenate([part[name] for part in parts]) for name in own}
    return model | {f"siblings/{name}": array[kept] for name, array in siblings.items()}


class _Group:
    """Fills in `own`, which has one row."""

    def __init__(self, recipe: Recipe, lanes: Block, own: Arrays) -> None:
        self._recipe, self._own, self._medians = recipe, own, medians_of(lanes)
        if recipe.statistic:
            points = known(lanes.values[:, 0])
            densest = lanes.take(np.flatnonzero(2 * points >= points.max()))
            samplings = repeated(sampling.blank(recipe.statistic), len(densest.keys))
            sampling.fit(Window.without_past(densest, POINTS, recipe.timezone), recipe.statistic, samplings)
            for name, array in samplings.items():
                own[f"sampling/{name}"][0] = median(array, axis=0)
        self._past = past = Window.without_past(lanes.take(FIRST), POINTS, recipe.timezone)
        self._transform = group.transform_of(own, FIRST)
        still, no_jobs = routines.standing_still(past.series, past.hours, FIRST), np.zeros((1, HOURS), bool)
        self._traits = scales.Traits(self._transform.log, still, no_jobs, self._sample(past).is_continuous)

    def fit(self, lives: Iterable[Lifetime], kept: Mask, siblings: Arrays) -> None:
        """Also fills in its members' rows of `siblings`, which follow the history, as `kept` does."""
        hours, is_alone = whole_weeks(self._past.hours), self._medians.count[0] < 2
        pooled, offsets = Lanes((2, SCALES, 2, hours)), []
        for batch in _batches(filter(None, (life.without(is_alone) for life in lives))):
            settled = {}
            for life, inputs in zip(batch, self._distances(batch), strict=True):
                peaks, offset = self._peaks(life, inputs, hours)
                pooled.add(peaks, known(peaks.reshape(-1, hours), axis=0) > 0)
                if (points := known(inputs.values[0])) >= LEAST_POINTS:
                    offsets.append(offset)
                    siblings["offset"][life.row] = offset
                if kept[life.row] and points * self._recipe.step >= PROVISIONAL_FOR:
                    siblings["usual_level"][life.row], settled[life.row] = offset, peaks
            if settled:
                siblings["thresholds"][list(settled)] = self._thresholds(np.stack(list(settled.values())))
        if not is_alone.all():
            self._own["thresholds"][:] = self._thresholds(quantile(pooled.filled(), MOST, axis=0)[None])
            self._own["offsets"][0] = np.nan_to_num(list(quantiles(np.array(offsets), (1 - MOST, MOST))))

    def _distances(self, lives: Sequence[Lifetime]) -> Iterator[Inputs]:
        """Each life against the median. They are prepared as one series, with a gap before each."""
        past, gap = self._past, np.full((2, POINTS), np.nan)
        values, volume = np.concatenate([part for life in lives for part in (gap, life.points)], axis=1)
        columns = np.concatenate([np.arange(life.first - POINTS, life.end) for life in lives]).clip(0)
        volume, columns = group.joint_volume(volume, self._medians.volume[:, columns]), columns[POINTS:]
        window = replace(past, padded=values[None, None], times=past.times[columns], volume=volume)
        medians, sample = self._medians.median[:, columns], self._sample(window)
        inputs, start = group.against(medians, window, self._transform, sample, FIRST), 0
        inputs = inputs._replace(hours=past.hours[:1, columns])
        for life in lives:
            yield inputs.part(FIRST, slice(start, start + life.end - life.first))
            start += life.end - life.first + POINTS

    def _peaks(self, life: Lifetime, inputs: Inputs, hours: int) -> tuple[Floats, float]:
        """Both kinds of peaks [2, scale, side, hour] of a sibling's distance, and its offset."""
        offset = float(median(self._transform.forward(inputs.values) - inputs.profile)[0])
        state = repeated(tracked.blank_state(), 1)
        settings = tracked.settings_of(self._recipe.step, self._past.times[life.first])
        group.begin(state, FIRST, np.array([offset]), settings.first)
        return np.concatenate(gathering.peaks_of(inputs, state, settings, hours)), offset

    def _sample(self, window: Window) -> Sample:
        return sampling.sample_of(window, self._recipe.statistic, under("sampling", self._own), FIRST)

    def _thresholds(self, peaks: Floats) -> Floats:
        """From `peaks` [series, 2, scale, side, hour]."""
        traits = scales.Traits(*(each.repeat(len(peaks), axis=0) for each in self._traits))
        return np.minimum(scales.fit(peaks[:, 0], peaks[:, 1], traits, self._recipe.step).thresholds, LARGEST)


def _batches(lives: Iterable[Lifetime]) -> Iterator[list[Lifetime]]:
    batch, points = [], 0
    for life in lives:
        batch.append(life)
        if (points := points + life.end - life.first) >= BATCH_POINTS:
            yield batch
            batch, points = [], 0
    if batch:
        yield batch
