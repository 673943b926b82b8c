"""Scores in Prometheus's text format.

prometheus_client takes many times as long, since it builds and escapes every line anew.
"""

import threading
from collections.abc import Iterator, Sequence
from functools import partial

import msgspec
import numpy as np

from oddmeter import names
from oddmeter.frame import Labels
from oddmeter.sinks.labels import EncodedLabels, Pieces
from oddmeter.sinks.samples import Kind, Samples, samples_at
from oddmeter.status import WatchStatus
from oddmeter_models.base.block import Floats

_LINES_PER_CHUNK = 10_000  # fewer calls against more memory, and a longer hold on the interpreter

_HELP = {
    names.SCORE: "Anomaly score of the newest point; above 1 is anomalous.",
    names.VALUE: "The point that was scored.",
    names.EXPECTED: "What the point was expected to be.",
    names.LOWER: "The value below which the score passes 1.",
    names.UPPER: "The value above which the score passes 1.",
    names.DETECTOR_SCORE: "One detector's own score.",
    names.CONTRIBUTION: "One feature's share of a joint score.",
    names.ABSENT: "1 for a series that was being scored and has no point now.",
    names.TIME_TO_LIMIT: "Forecast time until the watch's limit; +Inf if the series is not heading for it.",
    names.SHAPE_INFO: "The cluster of similar series that this one is in.",
}


class Exposition:
    def __init__(self) -> None:
        self._labels: dict[tuple[str, int | None, frozenset[str]], EncodedLabels] = {}
        self._lock = threading.Lock()

    def render(self, watches: Sequence[WatchStatus], blank: frozenset[str] = frozenset()) -> Iterator[bytes]:
        """The newest point of each watch, in chunks, so that the whole text is never in memory.

        A series that lacks a `blank` label gets it empty, which stops a scrape from adding the target's.
        """
        published = self._published(watches, blank)
        for metric, meaning in _HELP.items():
            heading = f"# HELP {metric} {meaning}\n# TYPE {metric} gauge\n".encode()
            for labels, samples in published:
                for lines in _lines(metric, labels, samples):
                    yield heading + lines
                    heading = b""

    def _published(
        self, watches: Sequence[WatchStatus], blank: frozenset[str]
    ) -> list[tuple[Pieces, Samples]]:
        published = []
        with self._lock:
            known, self._labels = self._labels, {}
            for status in watches:
                key = (status.watch.name, status.partition, blank)
                labels = known.get(key) or EncodedLabels(status.watch.name, partial(_label_text, blank))
                self._labels[key] = labels
                if status.latest:
                    published.append((labels.of(status.latest), samples_at(status.watch, status.latest, -1)))
        return published


def _lines(metric: str, labels: Pieces, samples: Samples) -> Iterator[bytes]:
    wanted = np.array([kind.metric == metric for kind in samples.kinds])
    if not wanted.any():
        return
    openings = np.array([_opening(kind) if kind.metric == metric else b"" for kind in samples.kinds], object)
    found = np.flatnonzero(wanted[samples.kind])
    for first in range(0, len(found), _LINES_PER_CHUNK):
        chunk = found[first : first + _LINES_PER_CHUNK]
        pieces = [b"\n"] * (4 * len(chunk))
        pieces[0::4] = openings[samples.kind[chunk]].tolist()
        pieces[1::4] = labels[samples.entity[chunk], 0].tolist()
        pieces[2::4] = _numbers(samples.value[chunk])
        yield b"".join(pieces)


def _opening(kind: Kind) -> bytes:
    return (kind.metric + "{" + (_pair(kind.label, kind.value) + "," if kind.label else "")).encode()


def _label_text(blank: frozenset[str], labels: Labels) -> tuple[bytes]:
    pairs = [_pair(name, labels.get(name, "")) for name in sorted(blank.union(labels))]
    return ((",".join(pairs) + "} ").encode(),)


def _pair(name: str, value: str) -> str:
    escaped = value.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")
    return f'{name}="{escaped}"'


def _numbers(values: Floats) -> list[bytes]:
    """JSON spells finite numbers as Prometheus does, and msgspec writes them ten times as fast as `repr`."""
    numbers = msgspec.json.encode(values.tolist())[1:-1].split(b",")
    for position in np.flatnonzero(np.isinf(values)):
        numbers[position] = b"+Inf" if values[position] > 0 else b"-Inf"
    return numbers
