"""A network's shape, its genome's layout, and the forward pass by batched matrix products."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from neuroevo.formulas import ops
from neuroevo.formulas.activations import Activation, program_of
from neuroevo.formulas.on_torch import run
from neuroevo.formulas.slopes import with_slope


class Layer(NamedTuple):
    """Where a layer lies in the genome: unit after unit, each its weights and then its bias."""

    inputs: int
    units: int
    bias: bool
    activation: Activation
    offset: int

    @property
    def stride(self) -> int:
        return self.inputs + self.bias

    @property
    def end(self) -> int:
        return self.offset + self.units * self.stride

    def parameters(self, genomes: Tensor) -> tuple[Tensor, Tensor]:
        """Views `[..., units, inputs]` of the weights and `[..., units, 1 or 0]` of the biases."""
        units = genomes[..., self.offset : self.end].view(*genomes.shape[:-1], self.units, -1)
        weights, biases = units.split_with_sizes([self.inputs, int(self.bias)], -1)
        return weights, biases


@dataclass(frozen=True)
class Topology:
    """A fully connected network. `sizes` runs from the inputs to the outputs."""

    sizes: tuple[int, ...]
    activation: Activation = "tanh"
    output: Activation = "identity"
    bias: bool = True

    mixes_rows = False  # whether a row's outputs depend on the other rows

    def __str__(self) -> str:
        return "-".join(map(str, self.sizes))

    def layers(self) -> Iterator[Layer]:
        return iter(self._layers)

    @cached_property
    def _layers(self) -> tuple[Layer, ...]:
        layers: list[Layer] = []
        for depth, (inputs, units) in enumerate(pairwise(self.sizes), start=2):
            activation = self.output if depth == len(self.sizes) else self.activation
            offset = layers[-1].end if layers else 0
            layers.append(Layer(inputs, units, self.bias, activation, offset))
        return tuple(layers)

    @property
    def genes(self) -> int:
        return max(layer.end for layer in self.layers())

    @cached_property
    def work(self) -> float:
        """In multiply-adds, for one row. That of a module of the user's is not known."""
        layers = (
            each.units * (each.stride + program_of(each.activation).work) for each in self.layers()
        )
        return sum(layers) or math.inf

    @property
    def is_linear(self) -> bool:
        return all(layer.activation == "identity" for layer in self.layers())

    def arrays(self, genome: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each layer's weights `[units, inputs]` and biases, which are empty if they are off."""
        genes = torch.tensor(genome)
        pairs = (layer.parameters(genes) for layer in self.layers())
        return [(weights.numpy(), biases.flatten().numpy()) for weights, biases in pairs]

    def forward(self, genomes: Tensor, inputs: Tensor) -> Tensor:
        return forward(self, genomes, inputs)

    def outputs(self, genome: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """One network's, `[outputs, rows]`. On so little, NumPy takes a quarter of torch's time."""
        with np.errstate(all="ignore"):
            for layer in self.layers():
                units = genome[layer.offset : layer.end].reshape(layer.units, -1)
                sums = units[:, : layer.inputs] @ inputs + (units[:, -1:] if layer.bias else 0)
                (inputs,) = program_of(layer.activation)(vars(ops), sums)
        return inputs


def forward(topology: Topology, genomes: Tensor, inputs: Tensor) -> Tensor:
    """Every individual's outputs on every row.

    `genomes` is `[runs, individuals, genes]`, `inputs` is `[runs, features, rows]`, and the result
    is `[runs, individuals, outputs, rows]`. Rows come last because they are the long axis.
    """
    runs, individuals, _ = genomes.shape
    signal = inputs  # which a run's individuals share, so their first layer is one tall product
    for layer, weights, biases in _as_sigmoids(topology, genomes):
        weights = weights.reshape(len(signal), -1, layer.inputs).contiguous()
        if biases.shape[-1]:
            signal = torch.baddbmm(biases.reshape(len(signal), -1, 1), weights, signal)
        else:
            signal = torch.bmm(weights, signal)
        if layer.activation == "sigmoid":
            signal.sigmoid_()  # in place, the widest temporary is allocated once
        elif signal.requires_grad and not isinstance(layer.activation, str):
            # The kernels' slope. Autograd's own is NaN if the side that `where` drops is.
            value, slope = run(with_slope(layer.activation), signal.detach())
            signal = value + slope * (signal - signal.detach())
        else:
            (signal,) = run(program_of(layer.activation), signal)
        signal = signal.view(runs * individuals, layer.units, -1)
    return signal.view(runs, individuals, *signal.shape[1:])


def _as_sigmoids(topology: Topology, genomes: Tensor) -> Iterator[tuple[Layer, Tensor, Tensor]]:
    """The layers and their parameters, with hidden tanh units rewritten as sigmoids.

    tanh x = 2 sigmoid(2x) - 1, and the weights on both sides can take the rest. That leaves one
    pass over the activations, ten times as fast on a CPU as torch's own tanh.
    """
    *hidden, output = topology.layers()
    rewrite = topology.activation == "tanh"
    for layer in (*hidden, output):
        weights, biases = layer.parameters(genomes)
        if rewrite and layer.offset:
            shift = weights.sum(-1, keepdim=True)
            weights, biases = 2 * weights, biases - shift if layer.bias else -shift
        if rewrite and layer is not output:
            layer, weights, biases = layer._replace(activation="sigmoid"), 2 * weights, 2 * biases
        yield layer, weights, biases
