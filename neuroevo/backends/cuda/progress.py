"""A generation's statistics and champion on the card, as `engine.step` defines them.

One program observes one run, so its sums do not depend on the other runs of the pack.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from neuroevo.backends.cuda.primitives import WARP, Array, launch, loaded, progress, to_int64
from neuroevo.state import DIVERSITY_SAMPLE, STATISTICS, Limits, Population, Progress, map_tensors

SAMPLE, COLUMNS = tl.constexpr(DIVERSITY_SAMPLE), tl.constexpr(len(STATISTICS))


def observe(
    population: Population,
    score: Tensor | None,
    new_losses: Tensor,
    evaluations: Tensor,
    before: Progress,
    limits: Limits,
) -> tuple[Progress, Tensor]:
    """The progress and a row of history. `score` is each leader's loss on validation rows."""
    runs, size, genes = population.genomes.shape
    after = map_tensors(torch.empty_like, before)
    row = new_losses.new_empty(runs, len(STATISTICS))
    arrays = (population, score, new_losses, evaluations, *before, limits, *after, row)
    warps = 4 if size <= 2048 and genes <= 512 else 16
    losses_at_once = min(triton.next_power_of_2(size), 512 * warps)
    genes_at_once = min(WARP.value * warps, 256)  # more would spill
    numbers = (new_losses.shape[1], size, genes, losses_at_once, genes_at_once)
    # Left to itself, ptxas spills at 80 registers.
    launch(observe_run, runs, *arrays, *numbers, num_warps=warps, maxnreg=128)
    return after, row


@triton.jit
def is_running(tally: Array, limits: Array, run: Array) -> Array:
    return progress.stop_reason(loaded(tally, run), loaded(limits, run)) == progress.RUNNING


@triton.jit(do_not_specialize=["born"])
def observe_run(
    population: Array,
    scores: Array,
    new_losses: Array,
    evaluations: Array,
    before: Array,
    old_champion: Array,
    limits: Array,
    after: Array,
    new_champion: Array,
    row: Array,
    born: tl.int32,
    size: tl.constexpr,
    genes: tl.constexpr,
    block: tl.constexpr,
    strip: tl.constexpr,
) -> None:
    run = to_int64(tl.program_id(0))
    genomes, losses = population.genomes + run * size * genes, population.losses + run * size
    loss = tl.load(losses)
    score = loss if scores is None else tl.load(scores + run)
    bred = tl.load(evaluations + run)
    finite, total = _finite(losses, size, block)
    overflows = bred - _finite(new_losses + run * born, bred, block)[0]
    diversity = _diversity(genomes, size, genes, strip)
    statistics = (loss, (total / finite).to(tl.float32), score, diversity)
    for column in tl.static_range(COLUMNS):
        tl.store(row + run * COLUMNS + column, statistics[column])

    running, old = is_running(before, limits, run), loaded(before, run)
    better, new = progress.observed(old, loss, score, diversity, bred, overflows)
    for field in tl.static_range(len(after)):
        tl.store(after[field] + run, tl.where(running, new[field], old[field]))
    champion = tl.where(running & better, genomes, old_champion + run * genes)
    first = 0
    while first < genes:
        gene = first + tl.arange(0, 8 * strip)
        values = tl.load(champion + gene, gene < genes)
        tl.store(new_champion + run * genes + gene, values, gene < genes)
        first += 8 * strip


@triton.jit
def _finite(losses: Array, count: Array, block: tl.constexpr) -> tuple[Array, Array]:
    """The number and the sum of those of `count` losses that are finite."""
    number, total = tl.zeros((block,), tl.int32), tl.zeros((block,), tl.float64)
    first = 0
    while first < count:
        index = first + tl.arange(0, block)
        loss = tl.load(losses + index, index < count, float("inf"))
        number += loss < progress.INFINITY
        total += tl.where(loss < progress.INFINITY, loss, 0.0).to(tl.float64)
        first += block
    return tl.sum(number), tl.sum(total)


@triton.jit
def _diversity(
    genomes: Array, size: tl.constexpr, genes: tl.constexpr, strip: tl.constexpr
) -> Array:
    stride: tl.constexpr = (size + SAMPLE - 1) // SAMPLE
    count: tl.constexpr = (size + stride - 1) // stride
    member = tl.arange(0, SAMPLE)[:, None]
    squares = tl.zeros((strip,), tl.float32)
    first = 0
    while first < genes:
        gene = first + tl.arange(0, strip)[None, :]
        inside = (member < count) & (gene < genes)
        values = tl.load(genomes + to_int64(member) * (stride * genes) + gene, inside, 0.0)
        # From the leader, so that equal genomes give exactly 0 under an approximate division.
        values = tl.where(inside, values - tl.load(genomes + gene, gene < genes, 0.0), 0.0)
        offsets = tl.where(inside, values - tl.sum(values, 0, keep_dims=True) / count, 0.0)
        squares += tl.sum(offsets * offsets, 0)
        first += strip
    return tl.sqrt(tl.sum(squares) / count / genes)
