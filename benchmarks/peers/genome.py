"""The genome layout that all peers share."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any


def split_layers(genomes: Any, layers: tuple[int, ...]) -> Iterator[tuple[Any, Any]]:
    """Yield weights `[..., out, in]` and biases `[..., out, 1]` from torch or JAX genomes."""
    batch = genomes.shape[:-1]
    start = 0
    for fan_in, fan_out in pairwise(layers):
        middle = start + fan_out * fan_in
        end = middle + fan_out
        weights = genomes[..., start:middle].reshape(*batch, fan_out, fan_in)
        yield weights, genomes[..., middle:end, None]
        start = end
