"""Remote write 1.0 request bodies, laid out straight from arrays.

The protobuf runtime needs an object for each sample, which costs more than scoring the sample did. Here a
sample is a record of fixed width, so numpy fills in all of them at once:

    WriteRequest { repeated TimeSeries timeseries = 1; }
    TimeSeries   { repeated Label labels = 1; repeated Sample samples = 2; }
    Label        { string name = 1; string value = 2; }
    Sample       { double value = 1; int64 timestamp = 2; }
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

import cramjam
import numpy as np
from numpy.typing import NDArray

from oddmeter.frame import Labels
from oddmeter_models.base.block import Floats, Mask

HEADERS = {
    "Content-Encoding": "snappy",
    "Content-Type": "application/x-protobuf",
    "X-Prometheus-Remote-Write-Version": "0.1.0",
}

_STALE_BITS = 0x7FF0000000000002
STALE: float = np.uint64(_STALE_BITS).view(np.float64)
"""The NaN that ends a series. Copying keeps it; arithmetic turns it into a plain NaN."""

# A six-byte varint holds every millisecond until the year 2109.
_SAMPLE = np.dtype([("opening", "S3"), ("value", "<f8"), ("time_tag", "S1"), ("time", "u1", 6)])
_VARINT_SHIFTS = 7 * np.arange(6)
_VARINT_CONTINUES = np.array([128, 128, 128, 128, 128, 0])

# Prometheus compresses runs of this many samples together, so it stores them fastest.
_SHORTEST_RUN = 120


def encode(
    labels: Sequence[Labels], times: NDArray[np.int64], values: Floats, max_samples: int = 200_000
) -> Iterator[bytes]:
    """Request bodies for `values` [series, time] at ascending Unix seconds, oldest first."""
    labelsets = [encode_labels(each) for each in labels]
    width = max(max_samples // max(len(labelsets), 1), _SHORTEST_RUN)
    for first in range(0, len(times), width):
        points = slice(first, first + width)
        height = max(max_samples // len(times[points]), 1)
        for top in range(0, len(labelsets), height):
            rows = slice(top, top + height)
            if is_sample(values[rows, points]).any():
                yield request_body(labelsets[rows], times[points] * 1000, values[rows, points])


def encode_labels(labels: Labels) -> bytes:
    """The label fields of a TimeSeries, in the order that receivers require."""
    return b"".join([_label(name, value) for name, value in sorted(labels.items()) if value])


def is_sample(values: Floats) -> Mask:
    """A plain NaN stands for no sample."""
    return np.asarray(~np.isnan(values) | (values.view(np.uint64) == _STALE_BITS))


def request_body(labelsets: Sequence[bytes], millis: NDArray[np.int64], values: Floats) -> bytes:
    """One compressed request. `labelsets` holds each series' `encode_labels`; `values` is [series, time]."""
    present = is_sample(values)
    counts = present.sum(axis=1)
    if not counts.all():
        labelsets = [labelsets[row] for row in np.flatnonzero(counts).tolist()]
        counts = counts[counts > 0]

    records = np.empty(values.shape, _SAMPLE)
    records["opening"], records["time_tag"] = b"\x12\x10\x09", b"\x10"
    records["value"] = values
    records["time"] = (millis[:, None] >> _VARINT_SHIFTS) & 127 | _VARINT_CONTINUES
    samples = records.view(f"V{_SAMPLE.itemsize}")[present]
    sizes = counts * _SAMPLE.itemsize

    pieces = [b""] * (3 * len(labelsets))
    pieces[0::3] = map(_opening, (sizes + np.fromiter(map(len, labelsets), np.int64)).tolist())
    pieces[1::3] = labelsets
    if len(samples) == len(labelsets):
        pieces[2::3] = samples.tolist()
    else:
        text = samples.tobytes()
        pieces[2::3] = [text[start:end] for start, end in pairwise([0, *sizes.cumsum().tolist()])]
    return bytes(cramjam.snappy.compress_raw(b"".join(pieces)))


@lru_cache(maxsize=4096)
def _label(name: str, value: str) -> bytes:
    key, text = name.encode(), value.encode()
    label = _opening(len(key)) + key + b"\x12" + _opening(len(text))[1:] + text
    return _opening(len(label)) + label


@lru_cache(maxsize=4096)
def _opening(size: int) -> bytes:
    """What precedes `size` bytes in field 1 of any message: its tag, and `size` as a varint."""
    opening = bytearray(b"\x0a")
    while size > 127:
        opening.append(size & 127 | 128)
        size >>= 7
    opening.append(size)
    return bytes(opening)
