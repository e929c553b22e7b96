"""Random tensors and minibatches, from the counter-based draws."""

import math

from neuroevo.formulas.on_torch import formulas
from neuroevo.lazy import Tensor, torch
from neuroevo.operators.selection import individual_keys
from neuroevo.state import Patterns

# Individuals take a generation's streams from 0 up, which leaves the negative ones for the rest.
SCORED_ROWS, LEARNT_ROWS, STEADY, VALIDATION, RUN_OFF, FINAL, PLOTTED = range(-1, -8, -1)
# Likewise within an individual's key, for each user of `Draws`.
TRAITS, OWN_SELECTION, OWN_CROSSOVER, OWN_MUTATION, OWN_FITNESS = range(-1, -6, -1)


class Draws:
    """Random tensors with a number per key, or `shape` of them. Each call gives new ones.

    They follow from the seed, the generation and the order of the calls, so that an operator
    which takes all its randomness from here keeps a run repeatable, packed or resumed.
    """

    def __init__(self, keys: Tensor, purpose: int, *shape: int) -> None:
        self._keys, self._shape = formulas.draws.draw(keys, purpose), shape

    def uniform(self, *shape: int) -> Tensor:
        self._keys, shape = formulas.draws.draw(self._keys, -1), shape or self._shape
        return _chances(self._keys, math.prod(shape)).view(*self._keys.shape, *shape)

    def normal(self, *shape: int) -> Tensor:
        return formulas.draws.normal(self.uniform(*shape))


def stream_key(seed: Tensor, generation: Tensor, stream: int) -> Tensor:
    return formulas.draws.draw(formulas.draws.generation_key(seed, generation), stream)


def noise(seed: Tensor, generation: Tensor, count: int, genes: int, law: str) -> Tensor:
    """Float32 `[runs, count, genes]`, by the law `uniform` on (0, 1) or standard `normal`."""
    chance = _chances(individual_keys(seed, generation, count), genes)
    return formulas.draws.normal(chance) if law == "normal" else chance


def lengths(patterns: Patterns) -> Tensor:
    """Each data set's rows, up to the last that has any weight."""
    counts = torch.arange(1, patterns.weights.shape[2] + 1, device=patterns.weights.device)
    return (counts * patterns.weights.any(1)).amax(1)


def minibatch(
    patterns: Patterns, instance: Tensor, length: Tensor, key: Tensor, rows: int
) -> Patterns:
    """`rows` rows for each run, as its own data set, on which a loss estimates that on all."""
    place = torch.arange(min(rows, patterns.inputs.shape[2]), device=key.device)
    length, count = length[:, None], length.clamp_max(rows)[:, None]
    row = formulas.learning.batch_row(key[:, None], torch.minimum(place, count - 1), count, length)

    def gathered(columns: Tensor) -> Tensor:
        _, width, longest = columns.shape
        column = instance[:, None] * width + torch.arange(width, device=key.device)
        return columns.take(column[:, :, None] * longest + row[:, None])

    inputs, targets, weights = map(gathered, patterns)
    share = (place < count) * length.to(weights.dtype) / count
    return Patterns(inputs, targets, weights * share[:, None])


def _chances(keys: Tensor, count: int) -> Tensor:
    index = torch.arange(count, dtype=torch.int32, device=keys.device)
    return formulas.draws.unit(formulas.draws.draw(keys[..., None], index))
