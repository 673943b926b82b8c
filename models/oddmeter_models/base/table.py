"""Named arrays with a row for each entity."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from oddmeter_models.base.block import Arrays, Floats, Indices, Keys, locate


def blank_record(fields: np.dtype[Any], **values: float) -> Floats:
    """A record of named float64 fields, NaN unless given, as the plain array that can be stored."""
    return np.array([values.get(name, np.nan) for name in fields.names or ()], np.float64)


def records(array: Floats, fields: np.dtype[Any]) -> NDArray[Any]:
    """A view of rows made by `blank_record`, in which the fields have their names."""
    return array.view(fields)[..., 0]


def repeated(blank: Arrays, count: int) -> Arrays:
    return {name: np.repeat(np.asarray(array)[None], count, axis=0) for name, array in blank.items()}


def prefixed(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def under(prefix: str, arrays: Arrays) -> Arrays:
    """The inverse of `prefixed`. The arrays are the same objects, so writes reach the original."""
    start = f"{prefix}/"
    return {name.removeprefix(start): array for name, array in arrays.items() if name.startswith(start)}


def by_series(own: Arrays) -> Arrays:
    """Views of [entity, feature, ...] as [series, ...]."""
    return {name: array.reshape(len(array) * array.shape[1], *array.shape[2:]) for name, array in own.items()}


def series_rows(rows: Indices, features: int) -> Indices:
    return (rows[:, None] * features + np.arange(features)).ravel()


class Table:
    """Rows are reused after eviction and grow in steps, so churn copies nothing."""

    def __init__(self, blank: Arrays) -> None:
        self._blank = blank
        self.columns = repeated(blank, 0)
        self.keys: Keys = np.empty(0, np.uint64)  # ascending
        self.rows: Indices = np.empty(0, np.intp)  # the row of each key
        self._free: Indices = np.empty(0, np.intp)

    def find(self, keys: Keys) -> Indices:
        """The row of each key, or -1."""
        return np.append(self.rows, -1)[locate(keys, self.keys)]

    def admit(self, keys: Keys) -> Indices:
        """The row of each key. A new key gets a blank row."""
        rows = self.find(keys)
        new = np.flatnonzero(rows < 0)
        if len(new):
            self._reserve(len(new))
            rows[new], self._free = self._free[: len(new)], self._free[len(new) :]
            for name, column in self.columns.items():
                column[rows[new]] = self._blank[name]
            keys = np.concatenate([self.keys, keys[new]])
            order = np.argsort(keys)
            self.keys, self.rows = keys[order], np.concatenate([self.rows, rows[new]])[order]
        return rows

    def evict(self, keys: Keys) -> None:
        leaving = np.isin(self.keys, keys)
        self._free = np.concatenate([self.rows[leaving], self._free])
        self.keys, self.rows = self.keys[~leaving], self.rows[~leaving]

    def _reserve(self, count: int) -> None:
        if count <= len(self._free):
            return
        size = len(self.rows) + len(self._free)
        grown = (len(self.rows) + count) * 9 // 8
        for name, column in self.columns.items():
            self.columns[name] = np.empty((grown, *column.shape[1:]), column.dtype)
            self.columns[name][:size] = column
        self._free = np.concatenate([self._free, np.arange(size, grown)])
