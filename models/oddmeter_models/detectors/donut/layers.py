"""Either half of a variational auto-encoder, forwards and backwards, and the optimiser.

These are written out because a framework takes longer to import than such a network takes to train.
The tests compare both with PyTorch's.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oddmeter_models.base.block import Arrays
from oddmeter_models.base.compiled import kernel

Singles = NDArray[np.float32]

EPSILON = 1e-2  # the least deviation; it bounds the reward for predicting a constant
GRADIENT_LIMIT = 10.0
MOMENTUM, SQUARE_MOMENTUM = 0.9, 0.999


class Pass(NamedTuple):
    """The values of each layer, [window, unit]."""

    inputs: Singles
    first: Singles
    second: Singles
    mean: Singles
    deviation: Singles


def shapes(inputs: int, hidden: int, outputs: int) -> dict[str, tuple[int, ...]]:
    head = outputs, hidden
    weights = {"first": (hidden, inputs), "second": (hidden, hidden), "mean": head, "deviation": head}
    return {
        f"{layer}.{part}": shape[:axes]
        for layer, shape in weights.items()
        for part, axes in (("weight", 2), ("bias", 1))
    }


class Gaussian:
    """Two hidden layers, then the mean and deviation of a diagonal Gaussian.

    Inputs may be fewer than the first layer has: the rest count as 0.
    """

    def __init__(self, name: str, parameters: Arrays, gradients: Arrays) -> None:
        self._parameters, self._gradients = (
            {key.removeprefix(f"{name}."): array for key, array in arrays.items() if key.startswith(name)}
            for arrays in (parameters, gradients)
        )

    def __call__(self, inputs: Singles, outputs: slice = slice(None)) -> Pass:
        first = self._rectified("first", inputs)
        second = self._rectified("second", first)
        mean, deviation = (self._head(name, second, outputs) for name in ("mean", "deviation"))
        return Pass(inputs, first, second, mean, _softplus(deviation) + EPSILON)

    def mean(self, inputs: Singles, outputs: slice = slice(None)) -> Singles:
        return self._head("mean", self._rectified("second", self._rectified("first", inputs)), outputs)

    def backward(self, values: Pass, by_mean: Singles, by_deviation: Singles) -> Singles:
        """From a loss's gradients by the outputs, set those by the parameters, and give the first layer's."""
        by_softplus = by_deviation * (1 - np.exp(EPSILON - values.deviation))
        by_second = by_mean @ self._note("mean", values.second, by_mean)
        by_second += by_softplus @ self._note("deviation", values.second, by_softplus)
        _gate(by_second, values.second)
        by_first = by_second @ self._note("second", values.first, by_second)
        _gate(by_first, values.first)
        self._note("first", values.inputs, by_first)
        return by_first

    def by_inputs(self, by_first: Singles) -> Singles:
        return by_first @ self._parameters["first.weight"]

    def _rectified(self, layer: str, inputs: Singles) -> Singles:
        sums: Singles = inputs @ self._parameters[f"{layer}.weight"][:, : inputs.shape[1]].T
        _rectify(sums, self._parameters[f"{layer}.bias"])
        return sums

    def _head(self, layer: str, hidden: Singles, outputs: slice) -> Singles:
        sums: Singles = hidden @ self._parameters[f"{layer}.weight"][outputs].T
        sums += self._parameters[f"{layer}.bias"][outputs]
        return sums

    def _note(self, layer: str, inputs: Singles, by_sums: Singles) -> Singles:
        """Sets a layer's gradients, and gives its weights."""
        np.matmul(by_sums.T, inputs, out=self._gradients[f"{layer}.weight"][:, : inputs.shape[1]])
        np.matmul(np.ones(len(by_sums), np.float32), by_sums, out=self._gradients[f"{layer}.bias"])
        return self._parameters[f"{layer}.weight"]


class Adam:
    """Kingma and Ba (2015), on a gradient whose norm is clipped."""

    def __init__(self, parameters: Singles) -> None:
        self._parameters, self._moments = parameters, np.zeros((2, len(parameters)), np.float32)
        self._steps = 0

    def step(self, gradient: Singles, rate: float) -> None:
        self._steps += 1
        norm = math.sqrt(np.einsum("p,p", gradient, gradient, dtype=float))
        unbiased = math.sqrt(1 - SQUARE_MOMENTUM**self._steps) / (1 - MOMENTUM**self._steps)
        clipping = GRADIENT_LIMIT / max(norm, GRADIENT_LIMIT)
        _descend(self._parameters, self._moments, gradient, np.float32(clipping), np.float32(rate * unbiased))


def _softplus(x: Singles) -> Singles:
    softened: Singles = np.maximum(x, np.log(1 + np.exp(np.minimum(x, 20))))
    return softened


@kernel
def _rectify(sums: Singles, bias: Singles) -> None:
    for window in range(len(sums)):
        for unit in range(len(bias)):
            sums[window, unit] = max(sums[window, unit] + bias[unit], np.float32(0))


@kernel
def _gate(gradient: Singles, rectified: Singles) -> None:
    for window in range(gradient.shape[0]):
        for unit in range(gradient.shape[1]):
            gradient[window, unit] *= np.float32(rectified[window, unit] > 0)


@kernel
def _descend(
    parameters: Singles, moments: Singles, gradient: Singles, clipping: np.float32, rate: np.float32
) -> None:
    mean, square = moments[0], moments[1]
    for at in range(len(parameters)):
        clipped = clipping * gradient[at]
        mean[at] += np.float32(1 - MOMENTUM) * (clipped - mean[at])
        square[at] += np.float32(1 - SQUARE_MOMENTUM) * (clipped * clipped - square[at])
        parameters[at] -= rate * mean[at] / (np.sqrt(square[at]) + np.float32(1e-9))
