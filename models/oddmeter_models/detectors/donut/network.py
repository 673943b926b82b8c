"""Donut's network and the paper's three techniques. Windows are float32 [window, point]."""

import math
from typing import Self

import numpy as np

from oddmeter_models.base.block import Arrays, Mask
from oddmeter_models.detectors.donut.layers import EPSILON, Adam, Gaussian, Singles, shapes
from oddmeter_models.options import DonutOptions

Windows = Singles

WARM_UP = 20  # steps, over which the learning rate rises
LAST_POINT_WEIGHT = 200.0  # in the `forecast` variant only the last point is ever scored
LAST = slice(-1, None)
ENCODER, DECODER = "q_z_given_x", "p_x_given_z"


class Network:
    """Only `learn` changes it, so threads may score with one network at once."""

    def __init__(self, options: DonutOptions) -> None:
        self.options = options
        halves = {
            ENCODER: shapes(options.window, options.hidden, options.latent),
            DECODER: shapes(options.latent, options.hidden, options.window),
        }
        layout = {f"{half}.{name}": shape for half in halves for name, shape in halves[half].items()}
        self._parameters, self.parameters = _vector(layout)
        self._gradient, self.gradients = _vector(layout)
        self.q_z_given_x, self.p_x_given_z = (
            Gaussian(half, self.parameters, self.gradients) for half in halves
        )
        self._random = np.random.default_rng(0)
        for weight in self.parameters.values():
            if weight.ndim == 2:
                weight[:] = self._random.uniform(-1, 1, weight.shape) / math.sqrt(weight.shape[1])
        # Scoring reuses these draws, so a score does not depend on which windows share its batch.
        # They have generators of their own, so `mcmc` and `samples` have no say in training.
        self.z_draws = _fixed_draws(1, options.samples, options.latent)
        self._mcmc_draws = _fixed_draws(2, options.mcmc, options.latent + options.window)
        self._seen, self._weight = options.window, np.ones(options.window, np.float32)
        if options.variant == "forecast":
            self._seen, self._weight[-1] = options.window - 1, LAST_POINT_WEIGHT

    def load(self, arrays: Arrays) -> Self:
        for name, parameter in self.parameters.items():
            parameter[:] = arrays[name]
        return self

    def differentiate(self, x: Windows, normal: Windows, draws: Singles) -> None:
        """Set `gradients` to those of minus M-ELBO, the paper's equation 3, averaged over the windows:

        sum(alpha log p(x|z)) + beta log p(z) - log q(z|x), where alpha is `normal` and beta is its mean.
        """
        q = self.q_z_given_x(x[:, : self._seen])
        z = q.mean + q.deviation * draws
        p = self.p_x_given_z(z)
        error: Singles = np.divide(p.mean - x, p.deviation)
        pull: Singles = np.divide(normal * self._weight / len(x), p.deviation)
        by_z = self.p_x_given_z.by_inputs(self.p_x_given_z.backward(p, pull * error, pull * (1 - error**2)))
        by_z += np.einsum("wp->w", normal)[:, None] / normal.size * z
        self.q_z_given_x.backward(q, by_z, by_z * draws - 1 / len(x) / q.deviation)

    def learn(self, windows: Windows, missing: Mask, steps: int, size: int, rate: float) -> None:
        """Maximise M-ELBO, with missing data injection, on batches of this `size`."""
        random, optimiser, options = self._random, Adam(self._parameters), self.options
        hits = -math.log1p(-options.injection) * size * options.window  # some fall on the same point
        for step in range(steps):
            batch = random.integers(len(windows), size=size)
            normal = (~missing[batch]).astype(np.float32)
            normal.put(random.integers(normal.size, size=random.poisson(hits)), 0)
            draws = random.standard_normal((size, options.latent), np.float32)
            self.differentiate(
                windows[batch] * normal, normal if options.m_elbo else np.ones_like(normal), draws
            )
            optimiser.step(self._gradient, rate * min((step + 1) / WARM_UP, 1 - step / steps))

    def impute(self, windows: Windows, missing: Mask) -> Windows:
        """MCMC imputation: redraw the missing points from the reconstruction, round after round."""
        x = mean = windows
        for draw in self._mcmc_draws:
            z_draw, x_draw = draw[: self.options.latent], draw[self.options.latent :]
            q = self.q_z_given_x(x[:, : self._seen])
            p = self.p_x_given_z(q.mean + q.deviation * z_draw)
            x, mean = np.where(missing, p.mean + p.deviation * x_draw, x), p.mean
        # The last draw's noise would go straight into a forecast.
        return np.where(missing, mean, x) if self.options.variant == "forecast" else x

    def forecast(self, windows: Windows) -> Singles:
        """The last point's mean, averaged over draws of z."""
        return self._averaged(self.p_x_given_z.mean(self._z(windows), LAST))

    def reconstruct_last(self, windows: Windows) -> tuple[Singles, Singles]:
        """The same, and how far its reconstruction probability falls short of the highest possible."""
        p = self.p_x_given_z(self._z(windows), LAST)
        error = (np.tile(windows[:, LAST], (self.options.samples, 1)) - p.mean) / p.deviation
        surprise = np.maximum(error**2 / 2 + np.log(p.deviation / EPSILON), 0)
        return self._averaged(p.mean), self._averaged(surprise)

    def _z(self, windows: Windows) -> Singles:
        """[sample x window, latent]"""
        if self.options.samples == 1:
            return self.q_z_given_x.mean(windows[:, : self._seen])
        q = self.q_z_given_x(windows[:, : self._seen])
        return (q.mean + q.deviation * self.z_draws[:, None]).reshape(-1, self.options.latent)

    def _averaged(self, by_sample: Singles) -> Singles:
        mean: Singles = by_sample.reshape(self.options.samples, -1).mean(axis=0)
        return mean


def _vector(layout: dict[str, tuple[int, ...]]) -> tuple[Singles, Arrays]:
    """Zeros, which the optimiser moves all at once, and a view of each named part."""
    ends = np.cumsum([math.prod(shape) for shape in layout.values()])
    vector = np.zeros(ends[-1], np.float32)
    parts = zip(layout.items(), np.split(vector, ends[:-1]), strict=True)
    return vector, {name: part.reshape(shape) for (name, shape), part in parts}


def _fixed_draws(seed: int, *shape: int) -> Singles:
    return np.random.default_rng(seed).standard_normal(shape, np.float32)
