"""One query over any range of time, read in slices that the server accepts."""

import math
import threading
from collections.abc import Callable, Sequence

import msgspec
import numpy as np

from oddmeter.frame import Frame, Labels
from oddmeter.sources.client import Client
from oddmeter.sources.errors import BadQuery, Crowded, Refused, TooExpensive, TooSlow, Unavailable
from oddmeter.sources.identities import Identities, union
from oddmeter.sources.reply import Series, decode_labels, on_grid
from oddmeter_models.base.block import Block, Floats, Keys

MAX_POINTS = 11_000  # Prometheus's limit for one series in one reply
SLICE_SAMPLES = 2_000_000  # about 60 MB of JSON: fewer queries against less memory on both sides
_FIRST_POINTS = 16  # asked for while the number of series is unknown
_SHRINK = 4  # after a refusal, each of which may have cost the server a whole timeout
_REGROW = 1.05  # after each full slice, so that one bad moment does not slow reading for ever

# Decoding holds the GIL. Readers that shared it would finish together, and the server would idle meanwhile.
_decoding = threading.Lock()


class RangeReader:
    """Remembers, from read to read, the series of its query and how large a slice may be."""

    def __init__(
        self, client: Client, watch: str, step: int, check: Callable[[Labels], None] = lambda _: None
    ) -> None:
        """`check` sees each series when it is new, and may refuse it by raising."""
        self.samples_read = 0
        self._client, self._watch, self._step, self._check = client, watch, step, check
        self._series: int | None = None  # expected in a slice
        self._ceiling = float(MAX_POINTS)
        self._identities: Identities[bytes] = Identities()  # by the JSON of their labels
        self._last: tuple[int, Keys, list[Labels]] | None = None  # with the hash of all that JSON

    def read(self, query: str, start: int, end: int, most_points: float = math.inf) -> Frame:
        size = left = len(range(start, end, self._step))
        if not size:
            return Frame(Block(np.empty(0, np.uint64), np.empty((0, 1, 0)), start, self._step), [])
        slices, ceiling = [], self._ceiling
        most_series = most_points / size if size > 1 else math.inf
        # Newest first: the oldest slices may be empty, which says nothing of how large the rest are.
        while left:
            points = min(left, self._slice_points())
            try:
                slices.append(self._slice(query, start + (left - points) * self._step, points, most_series))
            except (TooExpensive, TooSlow, Refused) as error:
                if points > 1:
                    self._ceiling = max(points / _SHRINK, 1)
                elif isinstance(error, Refused):  # so size was not the cause
                    self._ceiling = ceiling
                if points == 1 or isinstance(error, TooSlow):
                    raise
            else:
                left -= points
                if points >= int(self._ceiling):
                    self._ceiling = min(self._ceiling * _REGROW, MAX_POINTS)
        if len(slices) == 1:
            return slices[0]
        if (series := len(np.unique(np.concatenate([each.block.keys for each in slices])))) > most_series:
            raise Crowded(series)
        return _stitch(slices, start, size, self._step)

    def _slice_points(self) -> int:
        affordable = _FIRST_POINTS if self._series is None else SLICE_SAMPLES // max(self._series, 1)
        return max(min(affordable, int(self._ceiling)), 1)

    def _slice(self, query: str, start: int, points: int, most_series: float) -> Frame:
        last = start + (points - 1) * self._step
        result = self._client.query_range(query, start, last, self._step, self._watch)
        self._series = max(len(result), (self._series or 0) // 2)
        if len(result) > most_series:
            raise Crowded(len(result))
        try:
            with _decoding:
                values = on_grid(result, start, points, self._step)
            keys, labels = self._identify(result)
        except (msgspec.DecodeError, ValueError, IndexError):
            raise Unavailable(f"{self._client.url} sent a result with malformed series") from None
        if len(np.unique(keys)) < len(keys):
            _merge_twins(result, keys, values)
        counts = np.count_nonzero(~np.isnan(values), axis=1)
        self.samples_read += int(counts.sum())
        block = Block(keys, values[:, None, :], start, self._step)
        if not counts.all():
            rows = np.flatnonzero(counts)
            block, labels = block.take(rows), [labels[row] for row in rows.tolist()]
        return Frame(block, labels)

    def _identify(self, result: Sequence[Series]) -> tuple[Keys, list[Labels]]:
        """Most replies name the same series as the last, in the same order."""
        digest = hash(b"".join([series.metric for series in result]))
        if not self._last or self._last[0] != digest:
            self._last = digest, *self._look_up(result)
        return self._last[1:]

    def _look_up(self, result: Sequence[Series]) -> tuple[Keys, list[Labels]]:
        texts = [bytes(series.metric) for series in result]

        def labels_at(row: int) -> Labels:
            labels = decode_labels(texts[row])
            self._check(labels)
            return labels

        return self._identities.of(texts, labels_at)


def _stitch(slices: Sequence[Frame], start: int, size: int, step: int) -> Frame:
    """One frame from slices of its time range."""
    keys, labels, rows = union([each.block.keys for each in slices], [each.labels for each in slices])
    values = np.full((len(keys), 1, size), np.nan)
    for frame, places in zip(slices, rows, strict=True):
        first = (frame.block.start - start) // step
        values[places, :, first : first + frame.block.size] = frame.block.values
    return Frame(Block(keys, values, start, step), labels)


def _merge_twins(result: Sequence[Series], keys: Keys, values: Floats) -> None:
    """A series whose type or unit has changed comes as two. All its points are moved to one of the rows."""
    texts = [bytes(series.metric) for series in result]
    if len(set(texts)) < len(texts):
        raise BadQuery("the query gives several series with the same labels; aggregate them")
    kept: dict[int, int] = {}
    # Where both have a point, the one with more metadata wins: the other is seen through the lookback.
    for row in sorted(range(len(texts)), key=lambda row: (len(texts[row]), texts[row]), reverse=True):
        if (twin := kept.setdefault(int(keys[row]), row)) != row:
            np.copyto(values[twin], values[row], where=np.isnan(values[twin]))
            values[row] = np.nan
