"""Donut's network and the paper's three techniques. Windows are float32 [window, point]."""

import math
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from oddmeter_models.base.block import Arrays, Mask
from oddmeter_models.options import DonutOptions

Windows = NDArray[np.float32]

EPSILON = 1e-2  # the least deviation; it bounds the reward for predicting a constant
BATCH = 256
LEARNING_RATE = 3e-3
GRADIENT_LIMIT = 10.0
LAST_POINT_WEIGHT = 200.0  # in the `forecast` variant only the last point is ever scored

# These matrices are too small to gain from threads, which spin for minutes when cores are short.
torch.set_num_threads(1)

_HIGHEST_PROBABILITY = -math.log(EPSILON * math.sqrt(2 * math.pi))


class _Gaussian(nn.Module):
    """Two hidden layers, then the mean and deviation of a diagonal Gaussian."""

    def __init__(self, inputs: int, hidden: int, outputs: int) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(inputs, hidden), nn.Linear(hidden, hidden)
        self.mean, self.deviation = nn.Linear(hidden, outputs), nn.Linear(hidden, outputs)

    def forward(self, inputs: Tensor, outputs: slice = slice(None)) -> tuple[Tensor, Tensor]:
        hidden = self.second(self.first(inputs).relu_()).relu_()
        mean, deviation = (
            functional.linear(hidden, head.weight[outputs], head.bias[outputs])
            for head in (self.mean, self.deviation)
        )
        return mean, functional.softplus(deviation) + EPSILON


def _log_normal(x: Tensor, mean: Tensor | float, deviation: Tensor) -> Tensor:
    return -0.5 * ((x - mean) / deviation) ** 2 - deviation.log() - 0.5 * math.log(2 * math.pi)


def _fixed_draws(seed: int, *shape: int) -> Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


class Network(nn.Module):
    def __init__(self, options: DonutOptions, seed: int = 0) -> None:
        super().__init__()
        self.options = options
        self.q_z_given_x = _Gaussian(options.window, options.hidden, options.latent)
        self.p_x_given_z = _Gaussian(options.latent, options.hidden, options.window)
        self._random = torch.Generator().manual_seed(seed)
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                bound = layer.in_features**-0.5
                nn.init.uniform_(layer.weight, -bound, bound, generator=self._random)
                nn.init.zeros_(layer.bias)
        # Scoring reuses these draws, so a score does not depend on which windows share its batch.
        # They have generators of their own, so `mcmc` and `samples` have no say in training.
        self._z_draws = _fixed_draws(1, options.samples, options.latent)
        self._mcmc_draws = _fixed_draws(2, options.mcmc, options.latent + options.window)
        self._seen = torch.ones(options.window)
        self._weight = torch.ones(options.window)
        if options.variant == "forecast":
            self._seen[-1], self._weight[-1] = 0, LAST_POINT_WEIGHT

    def arrays(self) -> Arrays:
        return {name: tensor.numpy().copy() for name, tensor in self.state_dict().items()}

    def load(self, arrays: Arrays) -> Self:
        self.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
        return self

    def m_elbo(self, x: Tensor, normal: Tensor) -> Tensor:
        """The paper's equation 3: `normal` is alpha, and its mean is beta."""
        z_mean, z_deviation = self.q_z_given_x(x * self._seen)
        z = z_mean + z_deviation * self._draw(*z_mean.shape)
        log_p_x_given_z = (normal * self._weight * _log_normal(x, *self.p_x_given_z(z))).sum(dim=1)
        log_p_z = _log_normal(z, 0, torch.ones(1)).sum(dim=1)
        log_q_z_given_x = _log_normal(z, z_mean, z_deviation).sum(dim=1)
        return (log_p_x_given_z + normal.mean(dim=1) * log_p_z - log_q_z_given_x).mean()

    def learn(self, windows: Windows, missing: Mask, steps: int, rate: float = LEARNING_RATE) -> None:
        """Maximise M-ELBO, with missing data injection."""
        x, present = torch.from_numpy(windows), torch.from_numpy(~missing)
        optimizer: Any = torch.optim.Adam(self.parameters(), rate, fused=True)
        for step in range(steps):
            optimizer.param_groups[0]["lr"] = rate * min((step + 1) / 20, 1 - step / steps)
            batch = torch.randint(len(x), (BATCH,), generator=self._random)
            kept = torch.rand(BATCH, x.shape[1], generator=self._random) >= self.options.injection
            normal = (present[batch] & kept).float()
            loss = -self.m_elbo(x[batch] * normal, normal if self.options.m_elbo else torch.ones_like(normal))
            optimizer.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            nn.utils.clip_grad_norm_(self.parameters(), GRADIENT_LIMIT)
            optimizer.step()

    @torch.inference_mode()
    def impute(self, windows: Windows, missing: Mask) -> Windows:
        """MCMC imputation: redraw the missing points from the reconstruction, round after round."""
        x, unknown = torch.from_numpy(windows), torch.from_numpy(missing)
        mean = x
        for draw in self._mcmc_draws:
            z_draw, x_draw = draw[: self.options.latent], draw[self.options.latent :]
            z_mean, z_deviation = self.q_z_given_x(x * self._seen)
            mean, deviation = self.p_x_given_z(z_mean + z_deviation * z_draw)
            x = torch.where(unknown, mean + deviation * x_draw, x)
        # The last draw's noise would go straight into a forecast.
        return (torch.where(unknown, mean, x) if self.options.variant == "forecast" else x).numpy()

    @torch.inference_mode()
    def reconstruct_last(self, windows: Windows) -> tuple[Windows, Windows, Windows]:
        """The last point's mean, deviation and surprise, each averaged over draws of z.

        The surprise is how far the reconstruction probability falls short of the highest possible.
        """
        x = torch.from_numpy(windows)
        z_mean, z_deviation = self.q_z_given_x(x * self._seen)
        samples = self.options.samples
        z = z_mean[None] if samples == 1 else z_mean + z_deviation * self._z_draws[:, None]
        mean, deviation = (part[..., 0] for part in self.p_x_given_z(z, slice(-1, None)))
        surprise = (_HIGHEST_PROBABILITY - _log_normal(x[:, -1], mean, deviation)).clamp(min=0)
        return mean.mean(dim=0).numpy(), deviation.mean(dim=0).numpy(), surprise.mean(dim=0).numpy()

    def _draw(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self._random)
