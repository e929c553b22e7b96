"""New genomes: the first generation, and children by crossover and mutation."""

from collections.abc import Iterator, Sequence
from itertools import product

import torch
from torch import Tensor

from neuroevo.formulas.on_torch import formulas
from neuroevo.state import Box, Operators, Rates, Tree, map_tensors

# How large a temporary may be: within a CPU's cache, or enough to keep a GPU busy.
CHUNK_ELEMENTS = {"cpu": 1 << 21, "cuda": 1 << 26}


def chunks(shape: Sequence[int], most: int) -> Iterator[tuple[slice, slice]]:
    """Cover `[runs, individuals]` by rectangles of at most `most` cells."""
    runs, individuals = shape
    width = min(individuals, most)
    height = most // width
    for run, first in product(range(0, runs, height), range(0, individuals, width)):
        yield slice(run, run + height), slice(first, first + width)


def first_genomes(keys: Tensor, genes: int, box: Box) -> Tensor:
    """`[runs, individuals, genes]`, uniform in each run's starting range and within its bounds."""
    genomes = box.low.new_empty(*keys.shape, genes)
    gene = torch.arange(genes, dtype=torch.int32, device=keys.device)
    for runs, some in chunks(keys.shape, max(1, CHUNK_ELEMENTS[keys.device.type] // genes)):
        own = _per_gene(box, runs)
        values = formulas.first_value(keys[runs, some, None], gene, own.low, own.high)
        genomes[runs, some] = formulas.clamp(values, own.floor, own.ceiling)
    return genomes


def breed(
    genomes: Tensor, parents: Tensor, keys: Tensor, operators: Operators, rates: Rates
) -> Tensor:
    """Two children from each pair of `parents`, as `[runs, parents, genes]`."""
    genes = genomes.shape[2]
    children = genomes.new_empty(*parents.shape, genes)
    pairs = max(
        1, CHUNK_ELEMENTS[genomes.device.type] // (8 * genes)
    )  # a rule holds several at once
    for runs, some in chunks(parents.shape, 2 * pairs):
        own = _per_gene(rates, runs)
        chosen = pick(genomes[runs], parents[runs, some])
        crossed = cross(chosen, keys[runs, some], operators.crossover, own)
        children[runs, some] = mutate(crossed, keys[runs, some], operators.mutation, own)
    return children


def pick(genomes: Tensor, index: Tensor) -> Tensor:
    """`genomes[run, index[run, i]]`, copied as whole rows, which is much faster than a gather."""
    runs, individuals, genes = genomes.shape
    rows = index + torch.arange(0, runs * individuals, individuals, device=index.device)[:, None]
    return genomes.reshape(-1, genes).index_select(0, rows.flatten()).view(runs, -1, genes)


def cross(parents: Tensor, keys: Tensor, crossover: str, rates: Rates) -> Tensor:
    genes = parents.shape[2]
    gene = torch.arange(genes, dtype=torch.int32, device=parents.device)
    own = parents.unflatten(1, (-1, 2))
    key = keys[:, ::2, None, None]  # a pair draws with its first child's key
    rule = getattr(formulas, crossover)
    crossed = rule(own, own.flip(2), key, gene, genes, rates.spread[..., None])
    return torch.where(formulas.mates(key, rates.crossover[..., None]), crossed, own).flatten(1, 2)


def mutate(genomes: Tensor, keys: Tensor, mutation: str, rates: Rates) -> Tensor:
    gene = torch.arange(genomes.shape[2], dtype=torch.int32, device=genomes.device)
    key = keys[:, :, None]
    mutates, chance = formulas.mutation_chance(key, gene, rates.mutation)
    mutated = getattr(formulas, mutation)(genomes, chance, key, rates.step, rates.low, rates.high)
    return formulas.clamp(torch.where(mutates, mutated, genomes), rates.floor, rates.ceiling)


def _per_gene(rates: Tree, runs: slice) -> Tree:
    return map_tensors(lambda rate: rate[runs, None, None], rates)
