"""Cuts the scores of one watch, or of one partition of it, into episodes."""

import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from oddmeter.config.schema import Watch
from oddmeter.incidents.gravity import LARGEST_FACTOR, LARGEST_SIZE, has_collapsed, size_of
from oddmeter.incidents.records import Episode
from oddmeter.incidents.timing import Timing
from oddmeter.pipeline.scored import Scored
from oddmeter_models.base.block import Keys, Mask, locate
from oddmeter_models.limits import Outlook

LOOK_BACK = 30  # steps before a first alarm, in which its onset is looked for
SURE_POINTS = 3  # that show a size, or a collapse; and the time that related series get to alarm
DRIFT_STEPS = 8  # of lead; a slower fault waits that much longer, as related series are slow too
LEAK = 0.5  # of an anomalous point, that a normal one takes back: flapping fires, two lone blips do not
EVEN = 0.6  # of the largest move of a slide, that each must make
FARTHEST = sys.float_info.max  # in place of infinity, which JSON lacks

Recent = NDArray[np.float32]


class Run(Struct):
    """An open episode, and what it takes to go on with it."""

    episode: Episode
    watched: int  # the last time at which it was anomalous, or could not be seen
    credit: float  # points towards firing
    lead: int = 0  # of those, the ones that came before its first alarm
    midway: float = 0.0  # between its first value and the expected one
    points: int = 0  # anomalous ones in a row
    lost: int = 0  # collapsed ones in a row
    readings: list[tuple[float, float, float, float]] = []  # size, value, expected, score
    blame: list[float] = []


class Progress(Struct):
    """All that a tracker needs to go on after a restart."""

    until: int = 0  # points before this have been seen, and are ignored if they come again
    runs: dict[int, Run] = {}  # by key
    dangers: dict[int, Run] = {}  # the same for limits

    @property
    def open(self) -> list[Run]:
        return [*self.runs.values(), *self.dangers.values()]


class EpisodeTracker:
    """Any split of the scores into blocks gives the same episodes. `watch` may be replaced between them."""

    def __init__(self, watch: Watch, progress: Progress | None = None) -> None:
        self.watch = watch
        self.progress = progress or Progress()
        self._keys: Keys = np.empty(0, np.uint64)
        self._recent: Recent = np.empty((0, len(watch.features), LOOK_BACK), np.float32)

    def observe(self, scored: Scored) -> list[Episode]:
        """Each episode as it stood at each of its anomalous points and at its end, in time order."""
        progress = self.progress
        scored = scored.since(progress.until)
        if scored.start == scored.end:
            return []
        if skipped := (scored.start - progress.until) // scored.step if progress.until else 0:
            self._recent[:] = np.nan
            for run in progress.open:
                run.watched += skipped * scored.step
        values = self._with_recent(scored)
        found = list(_Anomalies(self.watch, scored, progress.runs, values).episodes(scored.scores.score > 1))
        if scored.outlook or progress.dangers:  # a reload may have taken the limit away
            outlook = scored.outlook or Outlook.unknown(*scored.absent.shape)
            found += _Dangers(self.watch, scored, progress.dangers, outlook).episodes(outlook.danger)
        progress.until = scored.end
        return sorted(found, key=lambda episode: episode.seen)

    def _with_recent(self, scored: Scored) -> Recent:
        """[entity, feature, LOOK_BACK + time]"""
        if scored.keys is not self._keys:
            unknown = np.full((1, *self._recent.shape[1:]), np.nan, np.float32)
            self._recent = np.concatenate([self._recent, unknown])[locate(scored.keys, self._keys)]
            self._keys = scored.keys
        with np.errstate(over="ignore"):
            values = np.concatenate([self._recent, scored.scores.value], axis=2, dtype=np.float32)
        self._recent = np.ascontiguousarray(values[..., -LOOK_BACK:])
        return values


class _Segmenter(ABC):
    """Goes through one block. Only the points that are off are visited, and they are few."""

    def __init__(self, watch: Watch, scored: Scored, runs: dict[int, Run]) -> None:
        self.watch, self.scored, self.runs, self.timing = watch, scored, runs, Timing.of(watch)
        self.among = np.count_nonzero(~np.isnan(scored.scores.score), axis=0).tolist()

    def episodes(self, is_off: Mask) -> Iterator[Episode]:
        scored = self.scored
        rows, columns = np.nonzero(
            is_off if scored.blind is None else is_off | scored.blind & self._at_stake(is_off)
        )
        points = (each.tolist() for each in (rows, scored.keys[rows], columns, is_off[rows, columns]))
        for row, key, column, off in zip(*points, strict=True):
            time = scored.start + column * scored.step
            yield from self._end_if_calm(key, time)
            if off:
                run = self.runs[key] = self.runs.get(key) or self._begin(row, key, column, time)
                if calm := (time - run.episode.last) // scored.step - 1:
                    run.credit, run.points, run.lost = max(run.credit - LEAK * calm, 0), 0, 0
                run.watched, run.credit, run.points = time, run.credit + 1, run.points + 1
                run.episode = self._take(run, row, column, time)
                yield run.episode
            elif key in self.runs:
                self.runs[key].watched = time
        for key in list(self.runs):
            yield from self._end_if_calm(key, scored.end)

    @abstractmethod
    def _take(self, run: Run, row: int, column: int, time: int) -> Episode:
        """The run's episode, with this point."""

    def _at_stake(self, is_off: Mask) -> Mask:
        """[entity, 1]. To these a gap in Prometheus's scrapes matters: it is no sign of a recovery."""
        is_open = np.isin(self.scored.keys, np.fromiter(self.runs, np.uint64)) | is_off.any(axis=1)
        return np.asarray(is_open)[:, None]

    def _end_if_calm(self, key: int, time: int) -> Iterator[Episode]:
        """With the points before `time` seen."""
        if run := self.runs.get(key):
            step = self.timing.step
            if (ended := run.watched + step + self.timing.hold // step * step) < time:
                yield replace(self.runs.pop(key).episode, ended=ended)

    def _begin(self, row: int, key: int, column: int, time: int) -> Run:
        episode = Episode(
            watch=self.watch.name,
            key=key,
            labels=dict(self.scored.labels[row]),
            step=self.scored.step,
            among=self.among[column],
            onset=time,
            first=time,
            last=time - self.scored.step,
            side=1,
            size=0,
            value=0,
            expected=0,
            score=0,
        )
        return Run(episode, time, credit=0)


class _Anomalies(_Segmenter):
    def __init__(self, watch: Watch, scored: Scored, runs: dict[int, Run], values: Recent) -> None:
        super().__init__(watch, scored, runs)
        self.values, self.features = values, list(watch.features)

    def _take(self, run: Run, row: int, column: int, time: int) -> Episode:
        scores, episode, feature = self.scored.scores, run.episode, 0
        score = scores.score.item(row, column)
        changes: dict[str, object] = {"last": time}
        if len(self.features) > 1:
            shares = score * np.nan_to_num(scores.contribution[row, :, column])
            run.blame = (shares + (run.blame or 0)).tolist()
            feature = int(np.argmax(np.where(shares > 0, run.blame, -1)))
            changes["blame"] = _shares(self.features, run.blame)
        value, expected = scores.value.item(row, feature, column), scores.expected.item(row, feature, column)
        if math.isnan(value - expected):
            value = expected = 0.0
        recent = self.values[row, feature, column : LOOK_BACK + column + 1]
        if time == episode.first:
            lead = _lead(recent[:-1], value, expected)
            run.credit, run.lead, run.midway = run.credit + lead, lead, (value + expected) / 2
            changes |= {"onset": time - lead * episode.step, "is_muted": self.watch.limit is not None}
        elif (
            run.lead and episode.side * (value - run.midway) < 0
        ):  # the median alarms on what is already over
            run.credit, run.lead = max(run.credit - run.lead, 0), 0
        run.lost = run.lost + 1 if has_collapsed(value, expected) else 0
        run.readings = [
            *run.readings[1 - SURE_POINTS :],
            (size_of(value, expected, score), value, expected, score),
        ]
        if episode.fired is None and self._has_lasted(run, recent, expected):
            changes["fired"] = time
        size, value, expected, score = sorted(run.readings)[(len(run.readings) - 1) // 2]
        if size > episode.size or time < episode.first + SURE_POINTS * episode.step:
            side = 1 if value >= expected else -1
            changes |= {"size": size, "value": value, "expected": expected, "score": score, "side": side}
        return replace(episode, **changes)

    def _has_lasted(self, run: Run, recent: Recent, expected: float) -> bool:
        wanted = self.timing.points
        if self.timing.is_literal:
            return run.points >= wanted
        sure = min(wanted, SURE_POINTS)
        has_waited = run.credit >= wanted and run.credit - run.lead >= max(sure, run.lead - DRIFT_STEPS)
        return has_waited or run.lost >= sure or _is_sliding(recent, expected)


class _Dangers(_Segmenter):
    """The forecast has done the waiting. Reaching the limit is as much graver as a collapse."""

    def __init__(self, watch: Watch, scored: Scored, runs: dict[int, Run], outlook: Outlook) -> None:
        super().__init__(watch, scored, runs)
        self.outlook, self.side = outlook, -1 if watch.limit and watch.limit.side == "below" else 1

    def _take(self, run: Run, row: int, column: int, time: int) -> Episode:
        episode, timing = run.episode, self.timing
        value, limit, left = (
            before if math.isnan(now) else min(now, FARTHEST)
            for now, before in (
                (self.scored.scores.value.item(row, 0, column), episode.value),
                (self.outlook.limit.item(row, column), episode.expected),
                (self.outlook.seconds.item(row, column), episode.seconds_left or FARTHEST),
            )
        )
        has_lasted = run.points >= (timing.points if timing.is_literal else min(timing.points, SURE_POINTS))
        return replace(
            episode,
            last=time,
            fired=episode.fired or (time if has_lasted else None),
            side=self.side,
            size=max(episode.size, math.log(2) if left else LARGEST_SIZE),
            value=value,
            expected=limit,
            score=2.0,
            seconds_left=left,
        )


def _is_sliding(recent: Recent, expected: float) -> bool:
    """A range smears a blip into a plateau. Only a drastic fault that goes on slides further at each step."""
    if 0 <= recent[-1] < expected / 2:
        moves = -np.diff(recent[-SURE_POINTS - 1 :])
    elif recent[-1] > LARGEST_FACTOR * abs(expected):  # a surge is common, so it must show one step more
        moves = np.diff(recent[-SURE_POINTS - 2 :])
    else:
        return False
    return bool(moves.min() > EVEN * moves.max() > 0)


def _lead(before: Recent, value: float, expected: float) -> int:
    """For how many steps it had been nearer to its present value than to the expected one, by CUSUM."""
    nearer = np.clip((before[::-1] - (value + expected) / 2) / ((value - expected) or np.inf), -0.5, 0.5)
    total = np.r_[0, np.cumsum(np.nan_to_num(nearer))]
    # Beyond a few points that were normal, it is the season that made the series like its present value.
    is_past = np.logical_or.accumulate(np.maximum.accumulate(total) - total >= SURE_POINTS / 2)
    return int(np.argmax(total[~is_past]))


def _shares(features: list[str], blame: list[float]) -> dict[str, float]:
    total = sum(blame) or 1
    largest = sorted(zip(blame, features, strict=True), reverse=True)[:5]
    return {feature: share / total for share, feature in largest if share >= largest[0][0] / 20}
