"""Streaming scores for the entities of one watch."""

from dataclasses import replace
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from oddmeter_models.base.block import Arrays, Block, Floats, Indices, Keys, zero_filled
from oddmeter_models.base.compiled import kernel
from oddmeter_models.base.scores import Scores
from oddmeter_models.base.table import Table, prefixed, under
from oddmeter_models.base.window import Window
from oddmeter_models.constants import YOUNG_READINGS
from oddmeter_models.detectors import channels, combination
from oddmeter_models.detectors.combination import Verdict
from oddmeter_models.detectors.registry import build_detectors, lookback
from oddmeter_models.detectors.seasonal import baseline, handover
from oddmeter_models.detectors.seasonal.baseline import Baseline
from oddmeter_models.options import JOINED_QUORUM, VOLUME, Policy, Recipe, SeasonalOptions


class Scorer:
    """Holds a model and each entity's streaming state.

    An entity that no fit has seen is young: the baseline alone scores it, with caution.
    """

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self._detectors = build_detectors(recipe)
        self._seasonal = next((each for each in recipe.detectors if isinstance(each, SeasonalOptions)), None)
        self._quorum = self._seasonal.quorum if self._seasonal else JOINED_QUORUM
        self._lead = lookback(self._detectors)
        self.warm_up = self._lead + 2 * YOUNG_READINGS
        self._shared: Arrays = {}
        blank: Arrays = {
            "recent": np.full((recipe.features, self._lead), np.nan),
            "until": np.array(0, np.int64),  # the time after the last of `recent`
            "begun": np.array(False),
        }
        if recipe.statistic:
            blank["recent_volume"] = np.full((1, self._lead), np.nan)
        self._streaming = [*blank, *(f"baseline/{name}" for name in baseline.STREAMING)]
        self._lasting: list[str] = []  # streaming arrays that outlast a refit
        blank |= prefixed("baseline", baseline.blank(recipe))
        for name, detector in self._detectors.items():
            blank |= prefixed(name, detector.blank())
            self._streaming += [f"{name}/{column}" for column in detector.streaming]
            for index, channel in enumerate(detector.channels):
                blank |= prefixed(f"channel/{name}/{index}", channels.blank(channel, recipe.features))
                self._lasting += [
                    f"channel/{name}/{index}/{column}" for column in channels.streaming(channel)
                ]
        self._streaming += self._lasting
        self._fitted = [name for name in blank if "/" in name]
        self._table = Table(blank | {"young": np.array(True)})

    def score(self, block: Block, policy: Policy) -> Scores:
        rows = self._table.admit(block.keys)
        columns = self._table.columns
        window, young = self._advance(block, rows), columns["young"][rows]
        shared, own = under("baseline", self._shared), under("baseline", columns)
        base = baseline.score(window, self._recipe, shared, own, rows, policy)
        alone = combination.of_baseline(base, policy, self._quorum)
        verdicts = {"seasonal": alone} if self._seasonal else {}
        for name in self._detectors:
            verdict = self._verdict(name, window, base, rows, policy)
            verdicts[name] = replace(verdict, score=np.where(young[:, None], np.nan, verdict.score))
        by_detector = {name: verdict.score for name, verdict in verdicts.items()}
        if not self._seasonal:
            verdicts["young"] = Verdict(
                np.where(young[:, None], alone.score, np.nan), alone.expected, alone.share
            )
        return combination.scores_of(list(verdicts.values()), base, policy, by_detector, young)

    def _verdict(self, name: str, window: Window, base: Baseline, rows: Indices, policy: Policy) -> Verdict:
        detector, columns, verdicts = self._detectors[name], self._table.columns, []
        readings = detector.read(window, base, under(name, self._shared), under(name, columns), rows)
        for index, (reading, channel) in enumerate(zip(readings, detector.channels, strict=True)):
            own = under(f"channel/{name}/{index}", columns)
            if channel.kind == "forecast":
                width = channels.thresholds(window, own, rows)
                verdicts.append(combination.of_forecast(base, reading.expected, width, policy, self._quorum))
            else:
                score = channels.score(channel, reading.deviation, window, own, rows, policy)
                verdicts.append(combination.of_distance(score, reading, window.values, policy))
        return reduce(combination.stronger, verdicts)

    def adopt(self, model: Arrays) -> None:
        fitted = under("own", model)
        if len(model["keys"]) and _layout(fitted) != _layout(
            {name: self._table.columns[name] for name in self._fitted}
        ):
            raise ValueError("the model's arrays are not those of these detectors")
        self._shared = {name: array.copy() for name, array in under("shared", model).items()}
        rows, columns = self._table.admit(model["keys"]), self._table.columns
        if not len(rows):
            return
        young = columns["young"][rows]
        handover.adopt(under("baseline", columns), rows, under("baseline", fitted), self._recipe)
        replaced = dict.fromkeys(self._lasting, young)
        online = {name: detector for name, detector in self._detectors.items() if detector.is_online}
        for name, detector in online.items():
            since = f"channel/{name}/0/since"
            lasting = [*self._lasting, *(f"{name}/{column}" for column in detector.streaming)]
            replayed = young | (columns[since][rows] != fitted[since])
            replaced |= {column: replayed for column in lasting if name in column.split("/")}
        for name, column in fitted.items():
            if name in replaced and not replaced[name].all():  # a selection is a copy, and forests are large
                columns[name][rows[replaced[name]]] = column[replaced[name]]
            elif not name.startswith("baseline/"):
                columns[name][rows] = column
        for name, detector in online.items():
            own = under(f"channel/{name}/0", columns)
            channels.recalibrate(detector.channels[0], own, rows, self._recipe.step)
        columns["young"][rows], columns["begun"][rows] = False, True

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
        handover.accept(under("baseline", columns), rows, self._recipe)
        for name, detector in self._detectors.items():
            for index, channel in enumerate(detector.channels):
                channels.accept(channel, under(f"channel/{name}/{index}", columns), rows, self._recipe.step)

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
        padded = shift_in(columns["recent"], rows, skipped, np.ascontiguousarray(values))
        volume = None
        if self._recipe.statistic:
            events = np.ascontiguousarray(block.beside(VOLUME)[:, None])
            volume = shift_in(columns["recent_volume"], rows, skipped, events)[:, 0]
        return Window(block.keys, padded, self._lead, block.times, block.step, self._recipe.timezone, volume)


def _layout(columns: Arrays) -> dict[str, tuple[int, ...]]:
    return {name: column.shape[1:] for name, column in columns.items()}


@kernel
def shift_in(recent: Floats, rows: Indices, skipped: NDArray[np.int64], values: Floats) -> Floats:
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
