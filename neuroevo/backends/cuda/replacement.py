"""The next population on the card, as `operators.replacement` defines it."""

from typing import NamedTuple, Self

import torch
import triton
import triton.language as tl
from torch import Tensor

from neuroevo.backends.cuda.primitives import WARP, Array, launch, to_int64
from neuroevo.backends.cuda.progress import is_running
from neuroevo.operators.replacement import ascending, first_losses
from neuroevo.operators.variation import pick
from neuroevo.state import DIVERSITY_SAMPLE, Headcounts, Limits, Population, Tally, ceil_div

# Comparing every pair takes one launch, where sorting takes a dozen. Both give the same order.
MOST_COUNTED, MOST_COMPARISONS = 512, 1 << 27  # rivals of one kind; pairs in all
RIVALS, MERGED = tl.constexpr(16), tl.constexpr(128)  # per program of placing, and of merging
INDIVIDUALS, GENES = tl.constexpr(16), tl.constexpr(256)  # per program of copying


class Survivors(NamedTuple):
    """A population most of whose genomes stay where they were born, which saves copying them.

    `genomes` holds only the parents that survived, and the `sample`.
    """

    genomes: Tensor
    losses: Tensor
    children: Tensor  # in order of birth
    sources: Tensor  # by rank: the population's size plus a child's birth, or less for a parent

    @classmethod
    def of(cls, population: Population, born: int) -> Self:
        (runs, _, genes), losses = population.genomes.shape, population.losses
        children = population.genomes.new_empty(runs, born, genes)
        return cls(*population, children, torch.zeros_like(losses, dtype=torch.int32))

    @property
    def spacing(self) -> int:
        return ceil_div(self.losses.shape[1], DIVERSITY_SAMPLE)

    @property
    def sample(self) -> Tensor:
        return self.genomes[:, :: self.spacing]

    def gathered(self) -> Population:
        birth = self.sources - self.losses.shape[1]
        children = pick(self.children, birth.clamp_min(0))
        return Population(self.genomes.where(birth[:, :, None] < 0, children), self.losses)


def survivors(
    parents: Survivors, children: Population, counts: Headcounts, tally: Tally, limits: Limits
) -> Survivors:
    """`children` come in order of birth. A run that has stopped keeps its population."""
    runs, size, genes = parents.genomes.shape
    born = children.losses.shape[1]
    sources = _sources(parents.losses, children.losses, counts)
    genomes, losses, own = map(torch.empty_like, (parents.genomes, parents.losses, sources))
    kept = Survivors(genomes, losses, children.genomes, own)
    programs = runs * triton.cdiv(size, INDIVIDUALS.value) * triton.cdiv(genes, GENES.value)
    arrays = (parents, children, sources, tally, limits, kept)
    launch(copy_survivors, programs, *arrays, size, born, genes, kept.spacing)
    return kept


def _sources(parents: Tensor, children: Tensor, counts: Headcounts) -> Tensor:
    """Each survivor's index among the rivals, who are the parents and then the children."""
    (runs, size), born = parents.shape, children.shape[1]
    sources = parents.new_empty(runs, size, dtype=torch.int32)
    if max(size, born) <= MOST_COUNTED or runs * max(size, born) ** 2 <= MOST_COMPARISONS:
        programs = runs * triton.cdiv(size + born, RIVALS.value)
        launch(place_rivals, programs, parents, children, counts, sources, size, born)
    else:
        losses, births = ascending(first_losses(children, counts.children))
        programs = runs * triton.cdiv(size + born, MERGED.value)
        launch(merge_rivals, programs, parents, losses, births, counts, sources, size, born)
    return sources


@triton.jit(do_not_specialize=["size", "born"])
def merge_rivals(
    parents: Array,
    children: Array,
    births: Array,
    counts: Array,
    sources: Array,
    size: tl.int32,
    born: tl.int32,
) -> None:
    """With both sides in order, a rival's place is its rank plus the other side's ahead of it."""
    blocks = tl.cdiv(size + born, MERGED)
    run = to_int64(tl.program_id(0) // blocks)
    rival = tl.program_id(0) % blocks * MERGED + tl.arange(0, MERGED)
    kept_parents = tl.load(counts.kept_parents + run).to(tl.int32)
    kept_children = tl.minimum(tl.load(counts.kept_children + run), tl.load(counts.children + run))
    is_parent = rival < size
    rank = tl.where(is_parent, rival, rival - size)
    kept = rank < tl.where(is_parent, kept_parents, kept_children)
    own_parents, own_children = parents + run * size, children + run * born
    loss = tl.load(tl.where(is_parent, own_parents, own_children) + rank, kept)
    others = tl.where(is_parent, own_children, own_parents)
    low = tl.zeros_like(rival)
    high = tl.where(kept, tl.where(is_parent, kept_children.to(tl.int32), kept_parents), 0)
    left = tl.maximum(kept_parents, kept_children.to(tl.int32))
    while left > 0:  # a binary search
        middle, searching = (low + high) // 2, low < high
        theirs = tl.load(others + middle, searching)
        ahead = tl.where(is_parent, theirs < loss, theirs <= loss)
        low = tl.where(searching & ahead, middle + 1, low)
        high = tl.where(searching & ~ahead, middle, high)
        left //= 2
    birth = tl.load(births + run * born + rank, kept & ~is_parent)
    source = tl.where(is_parent, rival, size + birth)
    tl.store(sources + run * size + rank + low, source, kept & (rank + low < size))


@triton.jit(do_not_specialize=["size", "born"])
def place_rivals(
    parents: Array, children: Array, counts: Array, sources: Array, size: tl.int32, born: tl.int32
) -> None:
    """A rival's place is the number of kept parents and kept children that are ahead of it."""
    blocks = tl.cdiv(size + born, RIVALS)
    run = to_int64(tl.program_id(0) // blocks)
    first = tl.program_id(0) % blocks * RIVALS
    kept_parents = tl.load(counts.kept_parents + run).to(tl.int32)
    if (first < kept_parents) | (first + RIVALS > size):
        bred = tl.load(counts.children + run).to(tl.int32)
        kept_children = tl.load(counts.kept_children + run).to(tl.int32)
        own_parents, own_children = parents + run * size, children + run * born
        rival = first + tl.arange(0, RIVALS)[:, None]
        is_parent, is_child = rival < kept_parents, (rival >= size) & (rival < size + bred)
        loss = tl.where(
            is_parent,
            tl.load(own_parents + rival, is_parent),
            tl.load(own_children + (rival - size), is_child),
        )
        siblings = _ahead(own_children, bred, loss, rival - size)
        place = _ahead(own_parents, kept_parents, loss, rival) + tl.minimum(siblings, kept_children)
        kept = is_parent | (is_child & (siblings < kept_children))
        tl.store(sources + run * size + place, rival, kept & (place < size))


@triton.jit
def _ahead(losses: Array, count: Array, loss: Array, index: Array) -> Array:
    """How many of `count` losses are below `loss`, or equal to it and before `index`."""
    ahead = tl.zeros((RIVALS, WARP), tl.int32)
    first = 0
    while first < count:
        for _ in tl.static_range(4):  # loads in flight
            other = first + tl.arange(0, WARP)[None, :]
            theirs = tl.load(losses + other, other < count, float("nan"))
            ahead += (theirs < loss) | ((theirs == loss) & (other < index))
            first += WARP
    return tl.sum(ahead, 1, keep_dims=True)


@triton.jit
def genome_of(
    survivors: Array, run: Array, rank: Array, size: Array, born: Array, genes: Array
) -> Array:
    birth = tl.load(survivors.sources + run * size + rank) - size
    return tl.where(
        birth < 0,
        survivors.genomes + (run * size + rank) * genes,
        survivors.children + (run * born + birth) * genes,
    )


@triton.jit(do_not_specialize=["size", "born", "genes", "spacing"])
def copy_survivors(
    parents: Array,
    children: Array,
    sources: Array,
    tally: Array,
    limits: Array,
    kept: Array,
    size: tl.int32,
    born: tl.int32,
    genes: tl.int32,
    spacing: tl.int32,
) -> None:
    spans, blocks = tl.cdiv(genes, GENES), tl.cdiv(size, INDIVIDUALS)
    block = tl.program_id(0) // spans
    run = to_int64(block // blocks)
    place = block % blocks * INDIVIDUALS + tl.arange(0, INDIVIDUALS)[:, None]
    real = place < size
    source = tl.load(sources + run * size + place, real, 0)
    source = tl.where(is_running(tally, limits, run), source, place)
    is_parent, parent, child = source < size, run * size + source, run * born + (source - size)
    genome = genome_of(parents, run, tl.minimum(source, size - 1), size, born, genes)
    genome = tl.where(is_parent, genome, children.genomes + child * genes)
    copied = real & (is_parent | (place % spacing == 0))

    first = tl.program_id(0) % spans * GENES
    if first == 0:
        loss = tl.load(tl.where(is_parent, parents.losses + parent, children.losses + child), real)
        tl.store(kept.losses + run * size + place, loss, real)
        tl.store(kept.sources + run * size + place, source, real)
    last = tl.minimum(first + GENES, genes)
    while first < last:
        gene = first + tl.arange(0, WARP)[None, :]
        inside = copied & (gene < genes)
        values = tl.load(genome + gene, inside)
        tl.store(kept.genomes + (run * size + place) * genes + gene, values, inside)
        first += WARP
