"""Donut as a detector."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

from oddmeter_models.base.block import Arrays, Floats, History, Indices, Mask
from oddmeter_models.base.clock import WEEK
from oddmeter_models.base.robust import ratio
from oddmeter_models.base.table import under
from oddmeter_models.base.window import Window
from oddmeter_models.detectors.contract import Channel, Detector, Reading
from oddmeter_models.detectors.donut.candidates import candidates
from oddmeter_models.detectors.donut.network import Network
from oddmeter_models.detectors.donut.rocka import OUTLIER
from oddmeter_models.detectors.donut.sharing import assign_networks, train_networks
from oddmeter_models.detectors.donut.windows import Slicer, fit_scaling
from oddmeter_models.detectors.seasonal.baseline import Baseline
from oddmeter_models.options import DonutOptions, Recipe

CHUNK = 1024  # draws of z at a time, to stay in the CPU's cache
MARGIN, PAPER_MARGIN = 2.4, 1.8
SECOND_MARGIN = 3.4  # beside `seasonal`, as either may then raise an alarm


class Donut(Detector):
    """Points that the baseline finds anomalous count as missing, and MCMC imputes them."""

    streaming = ("alarmed",)

    def __init__(self, recipe: Recipe, options: DonutOptions) -> None:
        super().__init__(recipe)
        self.options = options
        margin = SECOND_MARGIN if any(each.type == "seasonal" for each in recipe.detectors) else MARGIN
        forecasts = options.variant == "forecast"
        self.channels = (Channel("forecast", margin) if forecasts else Channel("spike", PAPER_MARGIN),)
        self.lookback = options.window
        self.replay_steps = WEEK // recipe.step
        self._networks: dict[int, Network] = {}
        self._networks_of: object = None

    def blank(self) -> Arrays:
        unknown, outlier = np.full(self.recipe.features, np.nan), np.full(self.recipe.features, OUTLIER)
        alarmed = np.zeros((self.recipe.features, self.lookback), np.int64)  # a ring of the times that were
        return {
            "centre": unknown,
            "scale": unknown,
            "network": outlier,
            "cluster": outlier,
            "generation": np.array(0),  # of the networks among which `network` was chosen
            "alarmed": alarmed,
        }

    def fit_shared(self, history: History, previous: Arrays) -> Arrays:
        return train_networks(history, previous, self.options)

    def fit(self, past: Window, baseline: Baseline, shared: Arrays, previous: Arrays) -> Arrays:
        centre, scale = fit_scaling(past.values, self.options)
        network, generation = previous["network"], shared.get("generation", np.array(0))
        # Centroids age, as a weekend moves through their week. So a series keeps the network it has.
        if len(rows := np.flatnonzero(previous["generation"] != generation)):
            network[rows] = assign_networks(past.keys[rows], past.values[rows], shared, self.recipe.step)
        own = {"centre": centre, "scale": scale, "network": network, "generation": generation}
        return own | ({"cluster": network} if self.options.sharing == "cluster" else {})

    def read(
        self, window: Window, baseline: Baseline, shared: Arrays, own: Arrays, rows: Indices
    ) -> tuple[Reading, ...]:
        return (self._read(window, baseline, shared, own, rows, only_candidates=False),)

    def replay(self, past: Window, baseline: Baseline, shared: Arrays, own: Arrays) -> tuple[Floats, ...]:
        rows = np.arange(len(past.keys))
        return (self._read(past, baseline, shared, own, rows, only_candidates=True).deviation,)

    def _read(
        self,
        window: Window,
        baseline: Baseline,
        shared: Arrays,
        own: Arrays,
        rows: Indices,
        only_candidates: bool,
    ) -> Reading:
        values, forecasts = window.values, self.options.variant == "forecast"
        results, band = np.full((2, *window.series.shape), np.nan), (baseline.upper - baseline.lower) / 2
        if shared and (own["scale"][rows] > 0).any():
            seen = self._without(baseline.alarmed, window, own["alarmed"], rows) if forecasts else window
            slicer = Slicer.of(seen, own["centre"][rows], own["scale"][rows, :, None], self.options)
            scorable = ~np.isnan(window.series + slicer.centre + slicer.scale)
            if forecasts:
                scorable &= baseline.noise_only.reshape(scorable.shape) & ~slicer.broken()
            if forecasts and only_candidates:
                scorable = candidates(window, slicer, band.reshape(scorable.shape), scorable)
            for index, gapped, at in self._batches(own["network"][rows].ravel(), scorable, slicer.gapped()):
                results[:, *at] = self._reconstruct(self._network(shared, index), slicer, *at, impute=gapped)
        expected, surprise = results.reshape(2, *values.shape)
        if forecasts:
            return Reading(ratio(values - expected, band), expected)
        return Reading(np.sqrt(2 * np.fmax.reduce(surprise, axis=1, keepdims=True)), expected, surprise)

    def _without(self, alarmed: Mask, window: Window, times: NDArray[np.int64], rows: Indices) -> Window:
        """The window less its alarmed points, of which `times` [row, feature, place] remembers the last."""
        steps = window.times[0] // window.step + np.arange(-self.lookback, len(window.times))
        before, newest = steps[: self.lookback], steps[self.lookback :][-self.lookback :]
        ring = times[rows]
        hidden = np.concatenate([ring[..., before % self.lookback] == before, alarmed], axis=2)
        ring[..., newest % self.lookback] = alarmed[..., -self.lookback :] * newest
        times[rows] = ring
        padded = np.where(hidden, np.nan, window.padded[..., window.lead - self.lookback :])
        return replace(window, padded=padded, lead=self.lookback)

    def _batches(
        self, networks: Indices, scorable: Mask, gapped: Mask
    ) -> Iterator[tuple[int, bool, tuple[Indices, Indices]]]:
        """The scorable points, in chunks that share a network and either all need imputing or none do."""
        chunk = max(CHUNK // self.options.samples, 16)
        for index, has_gap in product(np.unique(networks).tolist(), (False, True)):
            members = np.flatnonzero(networks == index)
            member, times = divmod(
                np.flatnonzero(scorable[members] & (gapped[members] == has_gap)), scorable.shape[1]
            )
            for first in range(0, len(times), chunk):
                yield index, has_gap, (members[member[first : first + chunk]], times[first : first + chunk])

    def _reconstruct(
        self, network: Network, slicer: Slicer, series: Indices, times: Indices, *, impute: bool
    ) -> tuple[Floats, Floats]:
        """Each point's expected value and its surprise, for which a forecast has no use."""
        windows, missing = slicer.cut(series, times)
        if impute:
            windows = network.impute(windows, missing)
        if self.options.variant == "forecast":
            return slicer.restore(series, times, network.forecast(windows)), np.full(len(times), np.nan)
        mean, surprise = network.reconstruct_last(windows)
        return slicer.restore(series, times, mean), surprise.astype(float)

    def _network(self, shared: Arrays, index: int) -> Network:
        identity = next(iter(shared.values()))
        if identity is not self._networks_of:
            self._networks, self._networks_of = {}, identity
        if index not in self._networks:
            self._networks[index] = Network(self.options).load(under(f"network/{index}", shared))
        return self._networks[index]
