"""Scoring by a routine of one genome, whatever the task."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from neuroevo.backends.cpu.compiling import call, entry_point, kernel
from neuroevo.backends.cpu.lanes import INT64, WIDTH
from neuroevo.backends.cpu.launching import for_each_thread, launch
from neuroevo.backends.cpu.routines import FLOATS
from neuroevo.state import ceil_div
from neuroevo.threads import thread_count

# A scoring routine takes a genome, some tiles and their number, scratch memory, and constants.
ARGUMENTS = (FLOATS, FLOATS, INT64, FLOATS, FLOATS)
# A `block` of this size marks a routine that takes a vector of candidates for each gene, and leaves
# their losses in the scratch.
ACROSS_GENOMES = 0

TASK_WORK = 150_000  # multiply-adds that are worth claiming as one task
LARGEST_GROUP = 64


class Scorer(NamedTuple):
    """A loss is the sum of the routine's results on blocks of tiles."""

    routine: Any  # in a kernel, its address
    block: int  # tiles that stay in cache while a group of genomes passes over them
    tiles: Any  # [instances or runs, tiles, columns, lanes]
    constants: Any  # [instances, numbers]


class Scratch(NamedTuple):
    """One thread's own memory, or a row of it for each."""

    sums: np.ndarray
    floats: np.ndarray


class KernelScorer:
    """A task's `score`. `work` is a genome's multiply-adds, and `scratch` the floats it needs."""

    def __init__(self, scorer: Scorer, scratch: int, work: int) -> None:
        self.scorer, self._scratch, self.work = scorer, scratch, work

    def __call__(self, genomes: Tensor, instance: Tensor, key: Tensor) -> Tensor:
        return self.on(self.scorer, genomes, instance, instance)

    def on(self, scorer: Scorer, genomes: Tensor, instance: Tensor, place: Tensor) -> Tensor:
        """`place` is each run's index into the tiles."""
        runs, individuals, _ = genomes.shape
        slots = np.arange(group_size(self.work, individuals), dtype=np.uint32)
        losses = torch.empty(runs, individuals, dtype=torch.float32)
        groups, work = runs * ceil_div(individuals, len(slots)), runs * individuals * self.work
        given = scorer, genomes, instance, place, slots, self.new_scratch()
        launch(_score_groups, groups, work, losses, *given)
        return losses

    def new_scratch(self) -> Scratch:
        return Scratch(for_each_thread(LARGEST_GROUP, np.float64), for_each_thread(self._scratch))


def group_size(work: int, count: int) -> int:
    """How many genomes make a task: enough to repay the claim, and to share rows in cache."""
    sharing = min(8, count // (8 * thread_count()))
    size = min(LARGEST_GROUP, max(sharing, TASK_WORK // work))
    return size - size % WIDTH if size > WIDTH else max(2, size - size % 2)


@kernel
def score_group(
    scorer: Scorer,
    instance: int,
    place: int,
    genomes: np.ndarray,
    slots: np.ndarray,
    losses: np.ndarray,
    scratch: Scratch,
) -> None:
    """Set `losses[i]` to the loss of `genomes[slots[i]]`, or +inf if it is not finite."""
    tiles, constants, (sums, floats) = scorer.tiles[place], scorer.constants[instance], scratch
    if scorer.block == ACROSS_GENOMES:
        for first in range(0, len(slots), WIDTH):
            count = min(WIDTH, len(slots) - first)
            for lane in range(WIDTH):
                genome = genomes[slots[first + min(lane, count - 1)]]
                for gene in range(len(floats) // WIDTH):
                    floats[np.uint64(gene * WIDTH + lane)] = genome[np.uint64(gene)]
            call(scorer.routine, floats, tiles, 0, floats, constants)
            for lane in range(count):
                sums[first + lane] = floats[lane]
    else:
        for i in range(len(slots)):
            sums[i] = 0.0
        for first in range(0, len(tiles), scorer.block):
            some, count = tiles[first], min(scorer.block, len(tiles) - first)
            for i in range(len(slots)):
                sums[i] += call(scorer.routine, genomes[slots[i]], some, count, floats, constants)
    for i in range(len(slots)):
        loss = np.float32(sums[i])
        losses[i] = loss if abs(loss) < np.inf else np.inf


@entry_point
def _score_groups(
    first: int,
    last: int,
    thread: int,
    losses: np.ndarray,
    scorer: Scorer,
    genomes: np.ndarray,
    instance: np.ndarray,
    place: np.ndarray,
    slots: np.ndarray,
    scratches: Scratch,
) -> None:
    """`genomes` are `[runs, individuals, genes]`, and a group has as many as there are `slots`."""
    scratch = Scratch(scratches.sums[thread], scratches.floats[thread])
    groups = (genomes.shape[1] + len(slots) - 1) // len(slots)
    for group in range(first, last):
        run, start = group // groups, group % groups * len(slots)
        some, own = slots[: genomes.shape[1] - start], genomes[run][start:]
        score_group(scorer, instance[run], place[run], own, some, losses[run][start:], scratch)
