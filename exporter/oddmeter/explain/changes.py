"""Finds when an incident began, and how far each series has moved since then. It needs no model.

A series' level at the moment is compared with its level before the onset. Its normal range is how far it
had been moving over spans of that length, so a trend or a random walk is no change. Its own onset is the
peak of a cumulative sum (Page, 1954) between the two levels.
"""

from typing import NamedTuple

import numpy as np

from oddmeter.causes.ranking import MOST_SCORE, size_of
from oddmeter_models.base.block import Floats, Indices, Mask

HISTORY = 240  # steps before the moment: a truer normal range against a longer read
SHORTEST_HISTORY = 3600  # seconds
AFTER = 300  # seconds after the moment, or three steps, within which a series must be off
SHORTEST_CHANGE = 60  # seconds, or three points if they take longer; the median of so many is a level
FEWEST_POINTS = 10  # from which a normal range is taken
OLD_ONSET = 1 / 3  # of the history: the rest shows what is normal
OLDEST_ONSET = 2 / 3  # is looked for only if there is none since OLD_ONSET, or if that is RECENT
RECENT = 1200  # seconds
LEAD = 10  # steps by which a cause may precede the onset; a change before that is old news
TAIL = 0.01  # of the normal moves, left out at each end as outliers
MARGIN = 2.0  # the normal range is this many times as wide as the normal moves are spread
RESOLUTION = 0.002  # of its level: no series' range is narrower, however flat it was
WHOLE_RESOLUTION = 0.9  # nor that of a count: one more replica is a change, but only just
LEAST_LIKENESS = 0.05  # so that size still tells, where nothing follows the symptom


class Changes(NamedTuple):
    """Each field is [series]. A series with too few points has a score of 0."""

    onset: Indices  # a column
    value: Floats
    expected: Floats
    low: Floats
    high: Floats
    score: Floats

    @property
    def is_judged(self) -> Mask:
        judged: Mask = ~np.isnan(self.value + self.low)
        return judged


class Found(NamedTuple):
    onset: int | None  # a column; None if nothing changed
    changes: Changes  # since about the onset
    earlier: Changes  # over the last third of the history


def reach(step: int) -> int:
    """The steps after the moment that still count."""
    return max(AFTER // step, 3)


def find_changes(values: Floats, moment: int, step: int, symptom: int | None = None) -> Found:
    """`values` is [series, time], `moment` one of its columns, and `symptom` one of its rows."""
    search = _Search(values, moment, step)
    longest = int(moment * OLD_ONSET)
    oldest = max(min(int(moment * OLDEST_ONSET), moment - 2 * search.lead), longest)
    spans = np.unique(np.geomspace(min(search.lead, longest), longest, 3).round().astype(int))
    tries = [search.changes_since(moment - span) for span in spans.tolist()]
    latest, earlier = tries[0], tries[-1]
    onset = search.common_onset(tries, symptom)
    if onset is None or longest * step < RECENT:
        onset = search.common_onset([*tries, search.changes_since(moment - oldest)], symptom)
    if onset is None:
        return Found(moment if (latest.score > 1).any() else None, latest, earlier)
    limit = longest if onset > moment - longest else oldest
    changes = search.changes_since(max(min(onset, moment) - search.lead, moment - limit))
    is_lost = (changes.score <= 1) & (latest.score > 1)  # in the wide range of a long span
    return Found(
        onset, Changes(*(np.where(is_lost, *pair) for pair in zip(latest, changes, strict=True))), earlier
    )


def likeness(values: Floats, expected: Floats, symptom: int, onset: int, step: int) -> Floats:
    """Each series' squared correlation with the symptom. A cause may be minutes ahead, so lags are tried."""
    first, size = max(onset - 2 * LEAD, 0), values.shape[1]
    shifts = np.nan_to_num(values - expected[:, None])
    target = _standardised(shifts[[symptom], first:])[0]
    lags = np.unique(np.linspace(0, min((AFTER - 1) // step, first), 5, dtype=int))
    correlations = [_standardised(shifts[:, first - lag : size - lag]) @ target for lag in lags]
    best: Floats = np.square(correlations).max(axis=0, initial=LEAST_LIKENESS)
    return best


class _Search:
    def __init__(self, values: Floats, moment: int, step: int) -> None:
        self.values, self.moment, self.step = values, moment, step
        self.width = width = max(min(SHORTEST_CHANGE // step, moment // 8), 3)
        self.lead = max(LEAD, width)
        last = values.shape[1] - width
        starts = np.arange(last, min(moment - width + 1, last) - 1, -(width // 3))
        # [series, level]: running medians from the moment on, and the column at the middle of each
        self.levels = np.stack([_median(values[:, at : at + width], width // 2 + 1) for at in starts], axis=1)
        self.middles = starts + width // 2
        self.is_count = ~(values > np.floor(values)).any(axis=1)

    def changes_since(self, since: int) -> Changes:
        """Only the points before that column count as normal."""
        expected, moves = self._past(since)
        bottom, usual, top = _quantiles(moves, [TAIL, 0.5, 1 - TAIL], FEWEST_POINTS)
        is_count = (
            self.is_count & (expected != 0) & self.levels.all(axis=1)
        )  # to or from none is never slight
        floor = np.maximum(RESOLUTION * np.abs(expected), WHOLE_RESOLUTION * is_count)
        below = MARGIN * (np.maximum(usual, 0) - bottom) + floor
        above = MARGIN * (top - np.minimum(usual, 0)) + floor
        idles = (self.values[:, max(since - 2 * self.lead, 0) : since] == 0).any(axis=1)  # as rare errors do
        below = np.maximum(below, np.where(idles, expected, 0))
        shifts = self.levels - expected[:, None]
        ranges = np.where(shifts > 0, above[:, None], below[:, None])
        scores = np.nan_to_num(np.abs(shifts) / np.maximum(ranges, 1e-100), nan=-1)
        rows, peak = np.arange(len(scores)), scores.argmax(axis=1)
        value, score = self.levels[rows, peak], np.clip(scores[rows, peak], 0, MOST_SCORE)
        onset, off = np.full(len(scores), since), score > 1
        onset[off] += _onsets(
            self.values[off, since:], expected[off], value[off], self.middles[peak[off]] - since
        )
        return Changes(onset, value, expected, expected - below, expected + above, score)

    def common_onset(self, tries: list[Changes], symptom: int | None) -> int | None:
        """The symptom's, or else that on which the largest and latest of the sudden changes agree."""
        sizes = np.array(
            [size_of(each.value, each.expected, each.score) * self._is_sudden(each) for each in tries]
        )
        onsets = np.choose(sizes.argmax(axis=0), [each.onset for each in tries])
        if symptom is not None and sizes[:, symptom].any():
            return int(onsets[symptom])
        votes = np.bincount(onsets, sizes.max(axis=0) ** 2 / (1 + np.abs(self.moment - onsets) / self.lead))
        if not len(columns := np.flatnonzero(votes)):
            return None
        closeness = np.maximum(1 - np.abs(columns[:, None] - columns) / self.width, 0)
        return int(columns[(closeness @ votes[columns]).argmax()])

    def _past(self, since: int) -> tuple[Floats, Floats]:
        """The last level before `since`, and [series, time] how far each point was from an earlier level."""
        blocks = since // self.lead
        past = self.values[:, since - blocks * self.lead : since]
        levels = _median(past.reshape(-1, self.lead), 1).reshape(-1, blocks)
        latest = np.maximum.accumulate(np.where(np.isnan(levels), 0, np.arange(blocks)), axis=1)
        levels = np.take_along_axis(levels, latest, axis=1)
        span = (self.moment - since) // self.lead + 1
        lag = min(span, blocks // 2)
        stretch = np.sqrt(span / max(lag, 1))  # as for a random walk, where the past is too short to show it
        earlier = np.repeat(levels[:, : blocks - lag], self.lead, axis=1)
        return levels[:, -1], stretch * (past[:, lag * self.lead :] - earlier)

    def _is_sudden(self, changes: Changes) -> Mask:
        """Whether its jump at the onset is most of its change, and abnormal. The morning's climb is not."""
        sudden = changes.score > 1
        rows, onset, span = (
            np.flatnonzero(sudden)[:, None],
            changes.onset[sudden, None],
            np.arange(self.width),
        )
        before, after = (
            _median(self.values[rows, np.clip(columns, 0, self.values.shape[1] - 1)], 1)
            for columns in (onset - 1 - span, onset + span)
        )
        share = (after - before) / (changes.value - changes.expected)[sudden]
        sudden[rows[:, 0]] = ~(share < np.maximum(0.5, 1 / changes.score[sudden]))
        return sudden


def _onsets(values: Floats, before: Floats, after: Floats, peaks: Indices) -> Indices:
    """The column from which, up to its peak, each series is mostly a third of the way to `after`."""
    progress = np.clip((values - before[:, None]) / (after - before)[:, None], 0, 2 / 3) - 1 / 3
    counted: Mask = np.arange(values.shape[1]) <= np.maximum(peaks, 0)[:, None]
    sums = np.cumsum(np.where(counted, np.nan_to_num(progress, nan=-1e-6), 0)[:, ::-1], axis=1)[:, ::-1]
    onsets: Indices = np.where(counted, sums, -np.inf).argmax(axis=1)
    return onsets


def _standardised(values: Floats) -> Floats:
    centred: Floats = values - values.mean(axis=1, keepdims=True)
    centred /= np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-100)
    return centred


def _median(values: Floats, fewest: int) -> Floats:
    return _quantiles(values, [0.5], fewest)[0]


def _quantiles(values: Floats, shares: list[float], fewest: int) -> list[Floats]:
    """Of each row that has `fewest` points. np.nanquantile takes the rows one by one, which is slow."""
    ordered, rows = np.sort(values, axis=1), np.arange(len(values))
    counts = np.count_nonzero(~np.isnan(values), axis=1)
    found = []
    for share in shares:
        place = share * np.maximum(counts - 1, 0)
        lower, upper = ordered[rows, np.floor(place).astype(int)], ordered[rows, np.ceil(place).astype(int)]
        found.append(np.where(counts >= fewest, lower + (upper - lower) * (place % 1), np.nan))
    return found
