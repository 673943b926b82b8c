"""The series of several queries, joined into the features of entities."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from oddmeter.frame import Frame, Labels
from oddmeter.promql import format_series, spell_label
from oddmeter.sources.errors import BadQuery
from oddmeter.sources.identities import Identities, union
from oddmeter.wording import utc_time
from oddmeter_models.base.block import Block, Floats, Indices, Keys, Mask

_CLASHES_SHOWN = 3


class Join:
    """On the labels `on`, or on all but the metric name. A feature that an entity lacks is NaN.

    As in PromQL, series may share an entity as long as they never have a point at the same time.
    """

    def __init__(self, on: Sequence[str]) -> None:
        self._on = on
        self._identities: dict[str, Identities[int]] = defaultdict(Identities)

    def __call__(self, features: Mapping[str, Frame]) -> Frame:
        """Each frame has one feature, and all have the same times."""
        parts = {name: self._entities(name, frame) for name, frame in features.items()}
        keys, labels, rows = union(
            [keys for keys, _ in parts.values()], [labels for _, labels in parts.values()]
        )
        if len(keys):
            self._check_label_names({name: labels for name, (_, labels) in parts.items() if labels})
        grid = next(iter(features.values())).block
        values = np.full((len(keys), len(features), grid.size), np.nan)
        for column, ((name, frame), places) in enumerate(zip(features.items(), rows, strict=True)):
            self._place(name, frame, places, values[:, column])
        return Frame(Block(keys, values, grid.start, grid.step), labels)

    def _entities(self, name: str, frame: Frame) -> tuple[Keys, list[Labels]]:
        return self._identities[name].of(
            frame.block.keys.tolist(), lambda row: self._project(frame.labels[row])
        )

    def _project(self, labels: Labels) -> Labels:
        return {
            name: labels[name] for name in self._on or sorted(labels.keys() - {"__name__"}) if name in labels
        }

    def _place(self, name: str, frame: Frame, rows: Indices, into: Floats) -> None:
        values = frame.block.values[:, 0]
        shared = np.bincount(rows)[rows] > 1
        into[rows[~shared]] = values[~shared]
        for index in np.flatnonzero(shared).tolist():
            entity, present = into[rows[index]], ~np.isnan(values[index])
            if (clashes := present & ~np.isnan(entity)).any():
                raise self._ambiguity(name, frame, rows == rows[index], int(clashes.argmax()))
            entity[present] = values[index, present]

    def _ambiguity(self, name: str, frame: Frame, sharing: Mask, column: int) -> BadQuery:
        rows = np.flatnonzero(sharing & ~np.isnan(frame.block.values[:, 0, column]))
        entity = self._project(frame.labels[rows[0]])
        time = utc_time(int(frame.block.times[column]))
        shown = " and ".join(format_series(frame.labels[row]) for row in rows[:_CLASHES_SHOWN])
        return BadQuery(
            f"ambiguous join: at {time}, {name} has {len(rows)} series for "
            f"{format_series(entity)}, such as {shown}; add the labels that differ to join_on, "
            f"or aggregate with sum by ({', '.join(map(spell_label, self._on or sorted(entity)))}) (...)"
        )

    def _check_label_names(self, entities: Mapping[str, Sequence[Labels]]) -> None:
        """Features that are labelled differently never meet, and would each be scored alone, silently."""
        (first, example), *others = entities.items()
        for name, labels in others:
            if labels[0].keys() == example[0].keys():
                continue
            if set(map(frozenset, labels)).isdisjoint(map(frozenset, example)):
                raise BadQuery(
                    f"{first} and {name} cannot be joined: one gives {format_series(example[0])}, "
                    f"the other {format_series(labels[0])}; set join_on to labels that every query returns"
                )
