"""Children on the card: their keys and tournaments, then all of their genes in one pass."""

import triton
import triton.language as tl
from torch import Tensor

from neuroevo.backends.cuda.primitives import WARP, Array, formulas, launch, to_int64
from neuroevo.operators.selection import select
from neuroevo.state import Headcounts, Operators, Rates, map_tensors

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


def breed(
    genomes: Tensor, parents: Tensor, keys: Tensor, operators: Operators, rates: Rates
) -> Tensor:
    runs, size, genes = genomes.shape
    children = genomes.new_empty(*parents.shape, genes)
    born = parents.shape[1]
    programs = runs * triton.cdiv(born // 2, PAIRS.value) * triton.cdiv(genes, GENES.value)
    inputs = [map_tensors(Tensor.contiguous, each) for each in (genomes, parents, keys, rates)]
    rules = (getattr(formulas, operators.crossover), getattr(formulas, operators.mutation))
    launch(breed_twins, programs, *inputs, children, size, born, genes, *rules)
    return children


@triton.jit(do_not_specialize=["children"])
def hold_tournaments(
    seed: Array, generation: Array, counts: Array, parents: Array, keys: Array, children: tl.int32
) -> None:
    blocks = tl.cdiv(children, CHILDREN)
    run = to_int64(tl.program_id(0) // blocks)
    child = tl.program_id(0) % blocks * CHILDREN + tl.arange(0, CHILDREN)
    key = formulas.generation_key(tl.load(seed + run), tl.load(generation + run) + 1)
    key = formulas.draw(key, child)
    turn = tl.load(counts.tournament + run).to(tl.int32) - 1
    lowest = formulas.entry(key, turn)
    while turn > 0:
        turn -= 1
        lowest = tl.minimum(lowest, formulas.entry(key, turn))
    winner = formulas.entrant(lowest, tl.load(counts.breeders + run))
    tl.store(parents + run * children + child, winner, child < children)
    tl.store(keys + run * children + child, key, child < children)


@triton.jit(do_not_specialize=["size", "born", "genes"])
def breed_twins(
    genomes: Array,
    parents: Array,
    keys: Array,
    rates: Array,
    children: Array,
    size: tl.int32,
    born: tl.int32,
    genes: tl.int32,
    crossover: tl.constexpr,
    mutation: tl.constexpr,
) -> None:
    """A warp walks along a pair's genes, so what a pair draws once is computed once."""
    pairs = born // 2
    spans, blocks = tl.cdiv(genes, GENES), tl.cdiv(pairs, PAIRS)
    block = tl.program_id(0) // spans
    run = to_int64(block // blocks)
    pair = block % blocks * PAIRS + tl.arange(0, PAIRS)[:, None]
    child = run * born + 2 * tl.minimum(pair, pairs - 1)
    key, twin_key = tl.load(keys + child), tl.load(keys + child + 1)
    mother = genomes + (run * size + tl.load(parents + child)) * genes
    father = genomes + (run * size + tl.load(parents + child + 1)) * genes
    mates = formulas.mates(key, tl.load(rates.crossover + run))
    spread, rate = tl.load(rates.spread + run), tl.load(rates.mutation + run)
    step, low, high = tl.load(rates.step + run), tl.load(rates.low + run), tl.load(rates.high + run)
    floor, ceiling = tl.load(rates.floor + run), tl.load(rates.ceiling + run)

    first = tl.program_id(0) % spans * GENES
    last = tl.minimum(first + GENES, genes)
    while first < last:
        gene = first + tl.arange(0, WARP)[None, :]
        inside = (pair < pairs) & (gene < genes)
        both = (tl.load(mother + gene, inside), tl.load(father + gene, inside))
        for twin in tl.static_range(2):
            own, own_key = both[twin], (key, twin_key)[twin]
            value = tl.where(mates, crossover(own, both[1 - twin], key, gene, genes, spread), own)
            mutates, chance = formulas.mutation_chance(own_key, gene, rate)
            value = tl.where(mutates, mutation(value, chance, own_key, step, low, high), value)
            value = formulas.clamp(value, floor, ceiling)
            tl.store(children + (child + twin) * genes + gene, value, inside)
        first += WARP
