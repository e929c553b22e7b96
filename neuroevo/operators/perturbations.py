"""Networks that differ from a mean by matrices of low rank, held as the factors of those."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from neuroevo.formulas.activations import program_of
from neuroevo.formulas.on_torch import run
from neuroevo.lazy import Tensor, torch


class Perturbed(NamedTuple):
    """Members 2i and 2i + 1 are the `mean` plus and minus pair i's ABᵀ, in each layer.

    A factor holds, layer after layer, a number per unit (A) and one per input and bias (B).
    """

    mean: Tensor  # [runs, 1, genes]
    factors: Tensor  # [runs, pairs, rank, width]

    @property
    def shape(self) -> tuple[int, int]:
        """Of their losses."""
        return len(self.mean), 2 * self.factors.shape[1]

    def part(self, runs: slice, pairs: slice) -> "Perturbed":
        return Perturbed(self.mean[runs], self.factors[runs, pairs])

    def genomes(self, layers: Sequence[Any]) -> Tensor:
        changes = [(a.mT @ b).flatten(2) for a, b in by_layer(self.factors, layers)]
        return self.mean + _both_ways(torch.cat(changes, 2))

    def forward(self, layers: Sequence[Any], inputs: Tensor) -> Tensor:
        """As `Topology.forward`. A layer is Wx ± A(Bx), and all members share the first Wx."""
        signal = inputs.mT[:, None]  # [runs, members or 1, rows, units]
        for layer, (a, b) in zip(layers, by_layer(self.factors, layers), strict=True):
            (weights, biases), b = layer.parameters(self.mean[:, 0]), _both_ways(b)
            shared = (signal.flatten(1, 2) @ weights.mT).unflatten(1, signal.shape[1:3])
            seen = torch.einsum("pmri,pmki->pmrk", signal, b[..., : layer.inputs])
            if layer.bias:
                shared, seen = shared.add_(biases.mT[:, None]), seen + b[:, :, None, :, -1]
            sums = (seen @ a.repeat_interleave(2, 1)).add_(shared)
            (signal,) = run(program_of(layer.activation), sums)
        return signal.mT


def factor_places(layers: Sequence[Any]) -> tuple[int, ...]:
    """Where each layer's A starts in a factor, and then the factor's width. B follows A."""
    places = [0]
    for layer in layers:
        places.append(places[-1] + layer.units + layer.stride)
    return tuple(places)


def by_layer(factors: Tensor, layers: Sequence[Any]) -> Iterator[tuple[Tensor, Tensor]]:
    """Views of each layer's A and B."""
    parts = factors.split([size for layer in layers for size in (layer.units, layer.stride)], -1)
    return zip(parts[::2], parts[1::2], strict=True)


def _both_ways(values: Tensor) -> Tensor:
    """`[runs, pairs, ...]` as `[runs, members, ...]`."""
    return torch.stack([values, -values], 2).flatten(1, 2)
