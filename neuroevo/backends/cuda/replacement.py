"""The next population on the card, as `operators.replacement` defines it."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from neuroevo.backends.cuda.primitives import WARP, Array, launch, to_int64
from neuroevo.backends.cuda.progress import is_running
from neuroevo.operators.replacement import replace
from neuroevo.state import Headcounts, Limits, Population, Progress

# Comparing every pair takes one launch, where sorting takes dozens. Both give the same order.
MOST_COMPARISONS = 1 << 29
RIVALS = tl.constexpr(16)  # per program of placing
INDIVIDUALS, GENES = tl.constexpr(16), tl.constexpr(256)  # per program of copying


def survivors(
    parents: Population,
    children: Population,
    counts: Headcounts,
    progress: Progress,
    limits: Limits,
) -> Population:
    """`children` come in order of birth. A run that has stopped keeps its population."""
    runs, size, genes = parents.genomes.shape
    born = children.losses.shape[1]
    sources = _sources(parents.losses, children.losses, counts)
    kept = Population(*map(torch.empty_like, parents))
    programs = runs * triton.cdiv(size, INDIVIDUALS.value) * triton.cdiv(genes, GENES.value)
    arrays = (parents, children, sources, progress, limits, kept)
    launch(copy_survivors, programs, *arrays, size, born, genes)
    return kept


def _sources(parents: Tensor, children: Tensor, counts: Headcounts) -> Tensor:
    """Each survivor's index among the rivals, who are the parents and then the children."""
    (runs, size), born = parents.shape, children.shape[1]
    if runs * (size + born) * max(size, born) <= MOST_COMPARISONS:
        sources = parents.new_empty(runs, size, dtype=torch.int32)
        programs = runs * triton.cdiv(size + born, RIVALS.value)
        launch(place_rivals, programs, parents, children, counts, sources, size, born)
        return sources
    # With its own index as its one gene, a survivor shows where it came from.
    index = torch.arange(size + born, dtype=torch.int32, device=parents.device)
    index = index.expand(runs, -1)[:, :, None]
    return replace(Population(index[:, :size], parents), index[:, size:], children, counts).genomes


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


@triton.jit(do_not_specialize=["size", "born", "genes"])
def copy_survivors(
    parents: Array,
    children: Array,
    sources: Array,
    progress: Array,
    limits: Array,
    kept: Array,
    size: tl.int32,
    born: tl.int32,
    genes: tl.int32,
) -> None:
    spans, blocks = tl.cdiv(genes, GENES), tl.cdiv(size, INDIVIDUALS)
    block = tl.program_id(0) // spans
    run = to_int64(block // blocks)
    place = block % blocks * INDIVIDUALS + tl.arange(0, INDIVIDUALS)[:, None]
    real = place < size
    source = tl.load(sources + run * size + place, real, 0)
    source = tl.where(is_running(progress, limits, run), source, place)
    is_parent, parent, child = source < size, run * size + source, run * born + (source - size)
    genome = tl.where(is_parent, parents.genomes + parent * genes, children.genomes + child * genes)

    first = tl.program_id(0) % spans * GENES
    if first == 0:
        loss = tl.load(tl.where(is_parent, parents.losses + parent, children.losses + child), real)
        tl.store(kept.losses + run * size + place, loss, real)
    last = tl.minimum(first + GENES, genes)
    while first < last:
        gene = first + tl.arange(0, WARP)[None, :]
        inside = real & (gene < genes)
        values = tl.load(genome + gene, inside)
        tl.store(kept.genomes + (run * size + place) * genes + gene, values, inside)
        first += WARP
