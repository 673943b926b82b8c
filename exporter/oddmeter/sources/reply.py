"""The JSON of a `query_range` reply, decoded to arrays with no list or tuple for each sample."""

import struct
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Generic, Literal, NamedTuple, TypeVar

import msgspec
import numpy as np

from oddmeter.promql import METADATA_LABELS, format_series
from oddmeter.sources.errors import BadQuery
from oddmeter_models.base.block import Floats, Indices

_BATCH_BYTES = 2**18  # decoded at once: fewer calls against staying in the CPU's cache
_EXAMINED_BYTES = 2**20  # of a failure
_SHORTEST_VALUES = len('[[0,"0"]]')
_SERIES_END = b',"NaN",0,'  # a sample with no time, put between the series of a batch

Data = TypeVar("Data")


class Series(msgspec.Struct, gc=False):
    metric: msgspec.Raw
    values: msgspec.Raw = msgspec.Raw(b"")
    histograms: msgspec.Raw = msgspec.Raw(b"")


class Matrix(msgspec.Struct):
    kind: Literal["matrix"] = msgspec.field(name="resultType")
    result: list[Series] | None


class Reply(msgspec.Struct, Generic[Data]):
    status: Literal["success"]
    data: Data
    warnings: list[str] | None = None
    is_partial: bool = msgspec.field(name="isPartial", default=False)


class _Explained(msgspec.Struct):
    message: str = ""


class _Failure(_Explained):
    """Prometheus sends `error` as text, Google and Azure as an object, and Amazon sends `message`."""

    error: str | _Explained = ""


class Samples(NamedTuple):
    rows: Indices  # [sample]; the position of its series
    times: Floats  # [sample]
    values: Floats  # [sample]


_decode_labels = msgspec.json.Decoder(dict[str, str]).decode
_decode_numbers = msgspec.json.Decoder(list[float], strict=False).decode
_one_copy = lru_cache(4096)(str)  # of a label value that many series have; `sys.intern` may never let go


def decode_labels(text: bytes | msgspec.Raw) -> dict[str, str]:
    """Without the type and unit that Prometheus 3 may add, so that a series is the same either way."""
    labels = _decode_labels(text).items()
    return {name: _one_copy(value) for name, value in labels if name not in METADATA_LABELS}


def cause_of_failure(content: bytes) -> str:
    """The server's words, from JSON or plain text. Empty for an HTML page."""
    try:
        failure = msgspec.json.decode(content, type=_Failure)
    except (msgspec.DecodeError, UnicodeError):
        text = content[:_EXAMINED_BYTES].decode(errors="replace").strip()
        return "" if text.startswith("<") else text
    return (failure.error if isinstance(failure.error, str) else failure.error.message) or failure.message


def samples(result: Sequence[Series]) -> Iterator[Samples]:
    """All the samples, in batches. Raises msgspec.DecodeError or ValueError where they are malformed."""
    if histogram := next((series for series in result if series.histograms), None):
        raise BadQuery(
            f"{format_series(decode_labels(histogram.metric))} is a native histogram; "
            "turn it into a number with histogram_quantile() or histogram_count()"
        )
    texts = [series.values for series in result]
    sizes = np.fromiter(map(len, texts), np.int64, len(texts))
    rows = np.flatnonzero(sizes >= _SHORTEST_VALUES)
    starts = np.unique(sizes[rows].cumsum() // _BATCH_BYTES, return_index=True)[1]
    for first, last in pairwise([*starts.tolist(), len(rows)]):
        text = _SERIES_END.join([texts[row] for row in rows[first:last].tolist()])
        # Without brackets the pairs form one flat list. The decoder reads "Inf", but not "+Inf".
        numbers = _decode_numbers(b"[%b]" % text.translate(None, b"[]+"))
        packed = struct.Struct(f"{len(numbers)}d").pack(*numbers)  # three times as fast as numpy's own ways
        times, values = np.frombuffer(packed).reshape(-1, 2).T
        ends = np.isnan(times)
        yield Samples(rows[first:last][ends.cumsum()[~ends]], times[~ends], values[~ends])


def on_grid(result: Sequence[Series], start: int, size: int, step: int) -> Floats:
    """[series, time], NaN where a point is missing or not finite."""
    grid = np.full((len(result), size), np.nan)
    for rows, times, values in samples(result):
        columns = np.rint((times - start) / step).astype(np.intp)
        kept = (columns >= 0) & (columns < size) & np.isfinite(values)
        grid.ravel()[(rows * size + columns)[kept]] = values[kept]
    return grid
