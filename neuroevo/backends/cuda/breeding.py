"""Children on the card: their keys and tournaments, then all of their genes in one pass."""

import triton
import triton.language as tl
from torch import Tensor

from neuroevo.backends.cuda.primitives import (
    WARP,
    Array,
    breeding,
    draws,
    formulas,
    launch,
    loaded,
    ranking,
    to_int64,
)
from neuroevo.backends.cuda.replacement import Survivors, genome_of
from neuroevo.operators.selection import select
from neuroevo.state import Breeding, Headcounts, Operators, map_tensors

CHILDREN = tl.constexpr(128)  # per program of tournaments
PAIRS, GENES = tl.constexpr(8), tl.constexpr(256)  # per program of breeding


def choose_parents(
    losses: Tensor, seed: Tensor, generation: Tensor, operators: Operators, counts: Headcounts
) -> tuple[Tensor, Tensor]:
    """The parents and keys of the children that follow `generation`, as `selection` has them."""
    runs, children = len(seed), operators.children + operators.children % 2
    parents, keys = generation.new_empty(runs, children), seed.new_empty(runs, children)
    programs = runs * triton.cdiv(children, CHILDREN.value)
    launch(hold_tournaments, programs, seed, generation, counts, parents, keys, children)
    if operators.selection not in ("tournament", "truncation"):
        parents = select(losses, keys, operators, counts)
    return parents, keys


def breed(genomes: Tensor | Survivors, parents: Tensor, keys: Tensor, settings: Breeding) -> Tensor:
    like = genomes.genomes if isinstance(genomes, Survivors) else genomes
    (runs, size, genes), (operators, _, rates, box) = like.shape, settings
    children, born = like.new_empty(*parents.shape, genes), parents.shape[1]
    programs = runs * triton.cdiv(born // 2, PAIRS.value) * triton.cdiv(genes, GENES.value)
    inputs = [map_tensors(Tensor.contiguous, each) for each in (genomes, parents, keys, rates, box)]
    crossover = getattr(formulas.crossovers, operators.crossover)
    rules = (crossover, getattr(formulas.mutations, operators.mutation), box.low.shape[2] > 1)
    launch(breed_twins, programs, *inputs, children, size, born, genes, *rules, like is not genomes)
    return children


@triton.jit(do_not_specialize=["children"])
def hold_tournaments(
    seed: Array, generation: Array, counts: Array, parents: Array, keys: Array, children: tl.int32
) -> None:
    blocks = tl.cdiv(children, CHILDREN)
    run = to_int64(tl.program_id(0) // blocks)
    child = tl.program_id(0) % blocks * CHILDREN + tl.arange(0, CHILDREN)
    key = draws.generation_key(tl.load(seed + run), tl.load(generation + run) + 1)
    key = draws.draw(key, child)
    turn = tl.load(counts.tournament + run).to(tl.int32) - 1
    lowest = ranking.entry(key, turn)
    while turn > 0:
        turn -= 1
        lowest = tl.minimum(lowest, ranking.entry(key, turn))
    winner = ranking.entrant(lowest, tl.load(counts.breeders + run))
    tl.store(parents + run * children + child, winner, child < children)
    tl.store(keys + run * children + child, key, child < children)


@triton.jit(do_not_specialize=["size", "born", "genes"])
def breed_twins(
    genomes: Array,
    parents: Array,
    keys: Array,
    rates: Array,
    box: Array,
    children: Array,
    size: tl.int32,
    born: tl.int32,
    genes: tl.int32,
    crossover: tl.constexpr,
    mutation: tl.constexpr,
    per_gene: tl.constexpr,
    are_survivors: tl.constexpr,
) -> None:
    """A warp walks along a pair's genes, so what a pair draws once is computed once."""
    pairs = born // 2
    spans, blocks = tl.cdiv(genes, GENES), tl.cdiv(pairs, PAIRS)
    block = tl.program_id(0) // spans
    run = to_int64(block // blocks)
    pair = block % blocks * PAIRS + tl.arange(0, PAIRS)[:, None]
    child = run * born + 2 * tl.minimum(pair, pairs - 1)
    key, twin_key = tl.load(keys + child), tl.load(keys + child + 1)
    ranks = (tl.load(parents + child), tl.load(parents + child + 1))
    if are_survivors:
        mother = genome_of(genomes, run, ranks[0], size, born, genes)
        father = genome_of(genomes, run, ranks[1], size, born, genes)
    else:
        mother = genomes + (run * size + ranks[0]) * genes
        father = genomes + (run * size + ranks[1]) * genes
    own_rates, run_box = loaded(rates, run), loaded(box, run)

    first = tl.program_id(0) % spans * GENES
    last = tl.minimum(first + GENES, genes)
    while first < last:
        gene = first + tl.arange(0, WARP)[None, :]
        inside = (pair < pairs) & (gene < genes)
        both = (tl.load(mother + gene, inside), tl.load(father + gene, inside))
        ends = loaded(box, run * genes + tl.minimum(gene, genes - 1)) if per_gene else run_box
        for twin in tl.static_range(2):
            own, other, own_key = both[twin], both[1 - twin], (key, twin_key)[twin]
            value = breeding.child(
                own, other, key, own_key, gene, genes, own_rates, ends, crossover, mutation
            )
            tl.store(children + (child + twin) * genes + gene, value, inside)
        first += WARP
