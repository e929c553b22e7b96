"""New genomes: the first generation, and children by crossover and mutation."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import Any

from neuroevo.formulas.on_torch import formulas
from neuroevo.lazy import Tensor, torch
from neuroevo.state import Box, Breeding
from neuroevo.threads import shared_map, thread_count

# How large a temporary may be: within a CPU's cache, or enough to keep a GPU busy.
CHUNK_ELEMENTS = {"cpu": 1 << 20, "cuda": 1 << 26}


def chunks(shape: Sequence[int], most: int) -> Iterator[tuple[slice, slice]]:
    """Cover `[runs, individuals]` by rectangles of at most `most` cells."""
    runs, individuals = shape
    width = min(individuals, most)
    height = most // width
    for run, first in product(range(0, runs, height), range(0, individuals, width)):
        yield slice(run, run + height), slice(first, first + width)


def each_chunk(
    function: Callable[[Any], Tensor], parts: Sequence[Any], like: Tensor
) -> Iterator[tuple[Any, Tensor]]:
    """Each part and its result. The CPU's threads share them, a few at a time."""
    if len(parts) == 1 or not like.is_cpu:
        yield from ((part, function(part)) for part in parts)
        return
    size = 8 * thread_count()
    for first in range(0, len(parts), size):
        some = parts[first : first + size]
        yield from zip(some, shared_map(function, some), strict=True)


def first_genomes(keys: Tensor, genes: int, box: Box) -> Tensor:
    """`[runs, individuals, genes]`, uniform in each run's starting range and within its bounds."""
    genomes = box.low.new_empty(*keys.shape, genes)
    gene = torch.arange(genes, dtype=torch.int32, device=keys.device)
    for runs, some in chunks(keys.shape, max(1, CHUNK_ELEMENTS[keys.device.type] // genes)):
        low, high, floor, ceiling, _ = (each[runs] for each in box)
        values = formulas.mutations.first_value(keys[runs, some, None], gene, low, high)
        genomes[runs, some] = formulas.mutations.clamp(values, floor, ceiling)
    return genomes


def breed(genomes: Tensor, parents: Tensor, keys: Tensor, breeding: Breeding) -> Tensor:
    """Two children from each pair of `parents`, as `[runs, parents, genes]`."""
    genes, operators = genomes.shape[2], breeding.operators
    gene = torch.arange(genes, dtype=torch.int32, device=genomes.device)
    crossover = getattr(formulas.crossovers, operators.crossover)
    mutation = getattr(formulas.mutations, operators.mutation)

    def twins(chunk: tuple[slice, slice]) -> Tensor:
        """They lie along an axis of their own, and a pair draws with its first child's key."""
        runs = chunk[0]
        own = pick(genomes[runs], parents[chunk]).unflatten(1, (-1, 2))
        key = keys[chunk].unflatten(1, (-1, 2, 1))
        rates = [each[runs, None, None, None] for each in breeding.rates]
        box = [each[runs, None] for each in breeding.box]
        return formulas.breeding.child(
            own, own.flip(2), key[:, :, :1], key, gene, genes, rates, box, crossover, mutation
        ).flatten(1, 2)

    pairs = max(1, CHUNK_ELEMENTS[genomes.device.type] // (8 * genes))  # a rule holds several
    parts = list(chunks(parents.shape, 2 * pairs))
    if len(parts) == 1:
        return twins(parts[0])
    children = genomes.new_empty(*parents.shape, genes)
    for chunk, part in each_chunk(twins, parts, genomes):
        children[chunk] = part
    return children


def pick(genomes: Tensor, index: Tensor) -> Tensor:
    """`genomes[run, index[run, i]]`, copied as whole rows, which is much faster than a gather."""
    runs, individuals, genes = genomes.shape
    rows = index + torch.arange(0, runs * individuals, individuals, device=index.device)[:, None]
    return genomes.reshape(-1, genes).index_select(0, rows.flatten()).view(runs, -1, genes)
