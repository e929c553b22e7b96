"""A generation's statistics and champion on the card, as `operators.statistics` defines them.

One program observes one run, so its sums do not depend on the other runs of the pack.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from neuroevo.backends.cuda.primitives import WARP, Array, launch, loaded, progress, to_int64
from neuroevo.state import (
    DIVERSITY_SAMPLE,
    STATISTICS,
    Limits,
    Progress,
    Scores,
    Tally,
    map_tensors,
)

SAMPLE, COLUMNS = tl.constexpr(DIVERSITY_SAMPLE), tl.constexpr(len(STATISTICS))


def observe(scores: Scores, before: Progress, limits: Limits) -> tuple[Progress, Tensor]:
    """The progress and a row of history. The scores may be views into a population."""
    (runs, count, genes), size = scores.sample.shape, scores.losses.shape[1]
    scores = Scores(
        *(each if each.ndim == 1 or each.stride(-1) == 1 else each.contiguous() for each in scores)
    )
    before = map_tensors(Tensor.contiguous, before)
    after = map_tensors(torch.empty_like, before)
    row = scores.loss.new_empty(runs, len(STATISTICS))
    strides = Scores(*(each.stride(0) for each in scores))  # type: ignore[arg-type]
    arrays = (scores, strides, scores.sample.stride(1), *before, limits, *after, row)
    warps = 4 if size <= 2048 and genes <= 512 else 16
    losses_at_once = min(triton.next_power_of_2(size), 512 * warps)
    genes_at_once = min(WARP.value * warps, 256)  # more would spill
    numbers = (size, count, genes, losses_at_once, genes_at_once)
    # Left to itself, ptxas spills at 80 registers.
    launch(observe_run, runs, *arrays, *numbers, num_warps=warps, maxnreg=128)
    return after, row


def running(tally: Tally, limits: Limits) -> Tensor:
    found = tally.loss.new_empty(len(tally.loss), dtype=torch.bool)
    launch(find_running, len(found), tally, limits, found, num_warps=1)
    return found


@triton.jit
def find_running(tally: Array, limits: Array, found: Array) -> None:
    run = tl.program_id(0)
    tl.store(found + run, is_running(tally, limits, run))


@triton.jit
def is_running(tally: Array, limits: Array, run: Array) -> Array:
    return progress.stop_reason(loaded(tally, run), loaded(limits, run)) == progress.RUNNING


@triton.jit
def observe_run(
    scores: Array,
    strides: Array,
    spacing: tl.constexpr,
    before: Array,
    old_champion: Array,
    limits: Array,
    after: Array,
    new_champion: Array,
    row: Array,
    size: tl.constexpr,
    count: tl.constexpr,
    genes: tl.constexpr,
    block: tl.constexpr,
    strip: tl.constexpr,
) -> None:
    """`strides` lead from one run's scores to the next's, and `spacing` through its sample."""
    run = to_int64(tl.program_id(0))
    loss = tl.load(scores.loss + run * strides.loss)
    score = tl.load(scores.score + run * strides.score)
    counted = tl.load(scores.counted + run * strides.counted)
    evaluations = tl.load(scores.evaluations + run * strides.evaluations)
    finite, total = _finite(scores.losses + run * strides.losses, size, block)
    overflows = counted - _finite(scores.new_losses + run * strides.new_losses, counted, block)[0]
    diversity = _diversity(scores.sample + run * strides.sample, spacing, count, genes, strip)
    diversity = diversity.to(loss.dtype)  # the user's own losses are float64
    statistics = (loss, (total / finite).to(loss.dtype), score, diversity)
    for column in tl.static_range(COLUMNS):
        tl.store(row + run * COLUMNS + column, statistics[column])

    running, old = is_running(before, limits, run), loaded(before, run)
    better, new = progress.observed(old, loss, score, diversity, evaluations, overflows)
    for field in tl.static_range(len(after)):
        tl.store(after[field] + run, tl.where(running, new[field], old[field]))
    contender = scores.contender + run * strides.contender
    champion = tl.where(running & better, contender, old_champion + run * genes)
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
    genomes: Array,
    spacing: tl.constexpr,
    count: tl.constexpr,
    genes: tl.constexpr,
    strip: tl.constexpr,
) -> Array:
    member = tl.arange(0, SAMPLE)[:, None]
    squares = tl.zeros((strip,), tl.float32)
    first = 0
    while first < genes:
        gene = first + tl.arange(0, strip)[None, :]
        inside = (member < count) & (gene < genes)
        values = tl.load(genomes + to_int64(member) * spacing + gene, inside, 0.0)
        # From the leader, so that equal genomes give exactly 0 under an approximate division.
        values = tl.where(inside, values - tl.load(genomes + gene, gene < genes, 0.0), 0.0)
        offsets = tl.where(inside, values - tl.sum(values, 0, keep_dims=True) / count, 0.0)
        squares += tl.sum(offsets * offsets, 0)
        first += strip
    return tl.sqrt(tl.sum(squares) / count / genes)
