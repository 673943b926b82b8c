"""Streaming scores for the entities of one watch."""

import numpy as np
from numpy.typing import NDArray

from oddmeter_models import combination
from oddmeter_models.block import Arrays, Block, Floats, Indices, Keys, zero_filled
from oddmeter_models.calibration import YOUNG_FIRST_SCORE, Calibration
from oddmeter_models.combination import Combiner, Evidence
from oddmeter_models.compiled import kernel
from oddmeter_models.detector import Detector, Window
from oddmeter_models.detectors import build_detectors
from oddmeter_models.fitting import lookback
from oddmeter_models.local import median
from oddmeter_models.options import Policy, Recipe
from oddmeter_models.routine import Routine
from oddmeter_models.scores import Scores
from oddmeter_models.seasons import local_seconds
from oddmeter_models.table import Table, prefixed, under

ACCEPTED_POINTS = 5  # the new normal is the median of these last points


class Scorer:
    """Holds a model and each entity's streaming state. It scores with caution until it adopts a model."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self._detectors = build_detectors(recipe)
        self._routine = Routine(recipe)
        self._lead = lookback(self._detectors)
        self.warm_up = self._lead + 2 * YOUNG_FIRST_SCORE
        self._shared: Arrays = {}
        self._calibrations = {
            name: [Calibration(channel, recipe.step) for channel in detector.channels]
            for name, detector in self._detectors.items()
        }
        stages: dict[str, Detector | Routine | Calibration] = {"routine": self._routine, **self._detectors}
        for name, calibrations in self._calibrations.items():
            stages |= {f"calibration/{name}/{index}": stage for index, stage in enumerate(calibrations)}

        blank: Arrays = {
            "recent": np.full((recipe.features, self._lead), np.nan),
            "until": np.array(0, np.int64),  # the time after the last of `recent`
            "begun": np.array(False),
        } | combination.blank()
        self._streaming = list(blank)
        for prefix, stage in stages.items():
            blank |= prefixed(prefix, stage.blank())
            self._streaming += [f"{prefix}/{column}" for column in stage.streaming]
        self._lasting = {
            f"{name}/{column}" for name, detector in self._detectors.items() for column in detector.lasting
        }
        self._table = Table(blank | {"young": np.array(True)})

    def score(self, block: Block, policy: Policy) -> Scores:
        rows = self._table.admit(block.keys)
        columns = self._table.columns
        window = self._advance(block, rows)
        evidence = []
        for name, detector in self._detectors.items():
            readings = detector.score(window, under(name, self._shared), under(name, columns), rows, policy)
            for index, (reading, calibration) in enumerate(
                zip(readings, self._calibrations[name], strict=True)
            ):
                own = under(f"calibration/{name}/{index}", columns)
                threshold = calibration.thresholds(reading.deviation, own, rows, policy.new_normal_after)
                evidence.append(Evidence(name, calibration.channel.role, reading, threshold))
        room = self._routine.room(window, under("routine", columns), rows)
        combiner = Combiner(window, room, policy, block.step)
        return combiner.combine(evidence, columns, rows)

    def adopt(self, model: Arrays) -> None:
        self._shared = {name: array.copy() for name, array in under("shared", model).items()}
        rows, columns = self._table.admit(model["keys"]), self._table.columns
        young = columns["young"][rows]
        for name, column in under("own", model).items():
            if name in self._lasting:
                columns[name][rows[young]] = column[young]
            else:
                columns[name][rows] = column
        columns["young"][rows], columns["begun"][rows] = False, True
        if len(rows):
            self._routine.borrow(model["own/routine/strays"])

    def state(self) -> Arrays:
        rows = self._table.rows
        return {"keys": self._table.keys} | {
            name: self._table.columns[name][rows] for name in self._streaming
        }

    def restore(self, state: Arrays) -> None:
        """Continue from `state()`. The model that it was taken under must be adopted first."""
        rows = self._table.admit(state["keys"])
        for name in self._streaming:
            self._table.columns[name][rows] = state[name]

    def evict(self, keys: Keys) -> None:
        self._table.evict(keys)

    def accept(self, keys: Keys) -> None:
        """Take the present level of these entities as their new normal."""
        rows, columns = self._table.find(keys), self._table.columns
        rows = rows[rows >= 0]
        for name, blank in combination.blank().items():
            columns[name][rows] = blank
        level = median(columns["recent"][rows, :, -ACCEPTED_POINTS:])
        clock = local_seconds(columns["until"][rows], self._recipe.timezone)
        for name, detector in self._detectors.items():
            detector.accept(under(name, columns), rows, level, clock)

    def clusters(self, keys: Keys) -> Indices:
        """Each entity's ROCKA cluster, or -1."""
        rows = self._table.find(keys)
        clusters = np.full(len(keys), -1)
        if "donut/cluster" in self._table.columns:
            clusters[rows >= 0] = self._table.columns["donut/cluster"][rows[rows >= 0], 0]
        return clusters

    def _advance(self, block: Block, rows: Indices) -> Window:
        columns, values = self._table.columns, block.values
        if self._recipe.missing == "zero":
            values = zero_filled(block, columns["begun"][rows, None, None])
            columns["begun"][rows] |= ~np.isnan(block.values).all(axis=(1, 2))
        skipped = (block.start - columns["until"][rows]) // block.step
        if (skipped < 0).any():
            raise ValueError("a block must start after the last one that was scored")
        columns["until"][rows] = block.end
        padded = _shift_in(columns["recent"], rows, skipped, np.ascontiguousarray(values))
        return Window(block.keys, padded, self._lead, block.times, self._recipe.timezone)


@kernel
def _shift_in(recent: Floats, rows: Indices, skipped: NDArray[np.int64], values: Floats) -> Floats:
    """Put each entity's recent points before its new ones, and keep the newest for next time."""
    entities, features, size = values.shape
    lead = recent.shape[2]
    padded = np.empty((entities, features, lead + size))
    for entity in range(entities):
        for feature in range(features):
            kept, series = recent[rows[entity], feature], padded[entity, feature]
            for at in range(lead):
                series[at] = kept[at + skipped[entity]] if skipped[entity] < lead - at else np.nan
            for at in range(size):
                series[lead + at] = values[entity, feature, at]
            for at in range(lead):
                kept[at] = series[size + at]
    return padded
