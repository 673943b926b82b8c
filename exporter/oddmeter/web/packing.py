"""A series' points in about three bytes each, for a report. static/unpack.js reads them.

A column is rounded well below its noise, and stored as the whole numbers by which it moves.
"""

import math

import msgspec
import numpy as np

from oddmeter.web.shapes import Feature, Points
from oddmeter_models.base.block import Floats

LEVELS_IN_NOISE = 8  # at least; fewer would show as steps
LEVELS_IN_BAND = 50
DIGITS, FLAT_DIGITS = 3, 10  # significant ones; a series that seldom moves costs nothing to keep exactly


def pack(points: Points) -> bytes:
    """A line of JSON in which each array is a description of a column, and then the columns."""
    columns = bytearray()

    def column(values: Floats, exponent: int) -> dict[str, object]:
        moves = _moves(values, exponent)
        place = {"type": moves.dtype.str[1:], "at": len(columns), "size": len(moves), "exponent": exponent}
        columns.extend(moves.tobytes() + bytes(-moves.nbytes % 8))
        return place

    def feature(each: Feature) -> dict[str, object]:
        fine = _exponent(each.value, each.unit)
        coarse = max(fine, min(_power(_typical(each.upper - each.lower) / LEVELS_IN_BAND, fine), fine + 1))
        band = {name: column(getattr(each, name), coarse) for name in ("expected", "lower", "upper")}
        return {"name": each.name, "unit": each.unit, "value": column(each.value, fine), **band}

    def score(values: Floats) -> dict[str, object]:
        """Normal ones keep one decimal, and none crosses 1."""
        return column(np.where(values > 1, np.maximum(values, 1.01), values.round(1)), -2)

    head = msgspec.structs.asdict(points) | {
        "features": list(map(feature, points.features)),
        "score": score(points.score),
        "detectors": {name: score(values) for name, values in points.detectors.items()},
    }
    return msgspec.json.encode(head) + b"\n" + columns


def _moves(values: Floats, exponent: int) -> np.ndarray:
    """In the smallest type that holds them. Its lowest number, or NaN, marks a missing point."""
    known = np.isfinite(values)
    moves = np.diff(np.rint(values[known] / 10.0**exponent), prepend=0)
    largest = np.abs(moves).max(initial=0)
    kind = next((kind for kind in ("<i1", "<i2", "<i4") if largest < np.iinfo(kind).max), None)
    packed = np.full(len(values), np.iinfo(kind).min if kind else np.nan, kind or "<f8")
    packed[known] = moves
    return packed


def _exponent(values: Floats, unit: str) -> int:
    sizes = np.abs(np.r_[values, 1 - values] if unit == "ratio" else values)
    sizes = sizes[sizes > 0]
    if not len(sizes):
        return 0
    small = _power(np.partition(sizes, len(sizes) // 20)[len(sizes) // 20], 0)
    noise = _power(_typical(np.abs(np.diff(values[~np.isnan(values)]))) / LEVELS_IN_NOISE, -999)
    return max(min(small + 1 - DIGITS, noise), small + 1 - FLAT_DIGITS, _power(sizes.max(), 0) - 14, -300)


def _typical(values: Floats) -> float:
    known = values[:: len(values) // 500 + 1]
    known = known[np.isfinite(known)]
    return float(np.median(known)) if len(known) else 0.0


def _power(number: float, otherwise: int) -> int:
    return math.floor(math.log10(number)) if number > 0 else otherwise
