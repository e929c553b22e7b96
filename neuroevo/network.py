"""A network's shape, its genome's layout, and the forward pass by batched matrix products."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor

from neuroevo.formulas.on_torch import formulas


class Layer(NamedTuple):
    """Where a layer lies in the genome: unit after unit, each its weights and then its bias."""

    inputs: int
    units: int
    bias: bool
    activation: str
    offset: int

    @property
    def stride(self) -> int:
        return self.inputs + self.bias

    @property
    def end(self) -> int:
        return self.offset + self.units * self.stride

    def parameters(self, genomes: Tensor) -> tuple[Tensor, Tensor]:
        """Views `[..., units, inputs]` of the weights and `[..., units, 1 or 0]` of the biases."""
        units = genomes[..., self.offset : self.end].unflatten(-1, (self.units, self.stride))
        return units[..., : self.inputs], units[..., self.inputs :]


@dataclass(frozen=True)
class Topology:
    """A fully connected network. `sizes` runs from the inputs to the outputs."""

    sizes: tuple[int, ...]
    activation: str = "tanh"
    output: str = "identity"
    bias: bool = True

    def __str__(self) -> str:
        return "-".join(map(str, self.sizes))

    def layers(self) -> Iterator[Layer]:
        offset = 0
        for depth, (inputs, units) in enumerate(pairwise(self.sizes), start=2):
            activation = self.output if depth == len(self.sizes) else self.activation
            layer = Layer(inputs, units, self.bias, activation, offset)
            yield layer
            offset = layer.end

    @property
    def genes(self) -> int:
        return max(layer.end for layer in self.layers())

    @property
    def is_linear(self) -> bool:
        return all(layer.activation == "identity" for layer in self.layers())


def forward(topology: Topology, genomes: Tensor, inputs: Tensor) -> Tensor:
    """Every individual's outputs on every row.

    `genomes` is `[runs, individuals, genes]`, `inputs` is `[runs, features, rows]`, and the result
    is `[runs, individuals, outputs, rows]`. Rows come last because they are the long axis.
    """
    runs, individuals, _ = genomes.shape
    signal = inputs
    for layer in topology.layers():
        # A run's individuals share their inputs, so the first layer is one tall product per run.
        batch = len(signal)
        weights, biases = layer.parameters(genomes)
        weights = weights.reshape(batch, -1, layer.inputs)
        if layer.bias:
            signal = torch.baddbmm(biases.reshape(batch, -1, 1), weights, signal)
        else:
            signal = torch.bmm(weights, signal)
        signal = getattr(formulas, layer.activation)(signal)
        signal = signal.view(runs * individuals, layer.units, -1)
    return signal.unflatten(0, (runs, individuals))
