"""Random tensors and minibatches, from the counter-based draws."""

import math

import torch
from torch import Tensor

from neuroevo.formulas.on_torch import formulas
from neuroevo.operators.selection import individual_keys
from neuroevo.state import Patterns

# Individuals take a generation's streams from 0 up, which leaves the negative ones for the rest.
SCORED_ROWS, LEARNT_ROWS = -1, -2
# Likewise within an individual's key, for each user of `Draws`.
TRAITS, OWN_SELECTION, OWN_CROSSOVER, OWN_MUTATION = range(-1, -5, -1)


class Draws:
    """Random tensors `[runs, individuals, *shape]`. Each call gives new ones.

    They follow from the seed, the generation and the order of the calls, so that an operator
    which takes all its randomness from here keeps a run repeatable, packed or resumed.
    """

    def __init__(self, keys: Tensor, purpose: int, *shape: int) -> None:
        self._keys, self._shape = formulas.draw(keys, purpose), shape

    def uniform(self) -> Tensor:
        self._keys = formulas.draw(self._keys, -1)
        return _chances(self._keys, math.prod(self._shape)).view(*self._keys.shape, *self._shape)

    def normal(self) -> Tensor:
        return formulas.normal(self.uniform())


def stream_key(seed: Tensor, generation: Tensor, stream: int) -> Tensor:
    return formulas.draw(formulas.generation_key(seed, generation), stream)


def noise(seed: Tensor, generation: Tensor, count: int, genes: int, law: str) -> Tensor:
    """Float32 `[runs, count, genes]`, by the law `uniform` on (0, 1) or standard `normal`."""
    chance = _chances(individual_keys(seed, generation, count), genes)
    return formulas.normal(chance) if law == "normal" else chance


def lengths(patterns: Patterns) -> Tensor:
    """Each data set's rows, up to the last that has any weight."""
    counts = torch.arange(1, patterns.weights.shape[2] + 1, device=patterns.weights.device)
    return (counts * patterns.weights.any(1)).amax(1)


def minibatch(
    patterns: Patterns, dataset: Tensor, length: Tensor, key: Tensor, rows: int
) -> Patterns:
    """`rows` rows for each run, as its own data set, on which a loss estimates that on all."""
    place = torch.arange(min(rows, patterns.inputs.shape[2]), device=key.device)
    length, count = length[:, None], length.clamp_max(rows)[:, None]
    row = formulas.batch_row(key[:, None], torch.minimum(place, count - 1), count, length)

    def gathered(columns: Tensor) -> Tensor:
        _, width, longest = columns.shape
        column = dataset[:, None] * width + torch.arange(width, device=key.device)
        return columns.take(column[:, :, None] * longest + row[:, None])

    inputs, targets, weights = map(gathered, patterns)
    share = (place < count) * length.to(weights.dtype) / count
    return Patterns(inputs, targets, weights * share[:, None])


def _chances(keys: Tensor, count: int) -> Tensor:
    index = torch.arange(count, dtype=torch.int32, device=keys.device)
    return formulas.unit(formulas.draw(keys[:, :, None], index))
