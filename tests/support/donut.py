"""Donut's network written plainly in PyTorch, to compare ours with."""

import torch
from torch.distributions import Normal
from torch.nn.functional import linear, softplus


class Reference:
    def __init__(self, network):
        self.parameters = {
            name: torch.tensor(array, requires_grad=True) for name, array in network.parameters.items()
        }

    def q_z_given_x(self, x):
        return self._gaussian("q_z_given_x", x)

    def p_x_given_z(self, z):
        return self._gaussian("p_x_given_z", z)

    def _gaussian(self, half, inputs):
        def layer(name, values):
            return linear(values, *(self.parameters[f"{half}.{name}.{part}"] for part in ("weight", "bias")))

        hidden = layer("second", layer("first", inputs).relu()).relu()
        return Normal(layer("mean", hidden), softplus(layer("deviation", hidden)) + 0.01, validate_args=False)
