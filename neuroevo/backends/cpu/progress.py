"""A generation's statistics and champion, as `operators.statistics` defines them."""

from functools import partial
from typing import Any

import numpy as np
import torch
from numba import boolean, float32, int64, types
from torch import Tensor

from neuroevo.backends.cpu.compiling import entry_point, inlined, kernel
from neuroevo.backends.cpu.launching import for_each_thread, launch
from neuroevo.backends.cpu.primitives import formulas
from neuroevo.formulas.progress import RUNNING
from neuroevo.state import DIVERSITY_SAMPLE, STATISTICS, Progress, Scores, map_tensors

_TALLY = types.Tuple([int64] * 3 + [float32] * 4 + [int64])
_LIMITS = types.Tuple([int64] * 3 + [float32] * 2)
stop_reason = inlined(formulas.progress.stop_reason, int64(_TALLY, _LIMITS))
observed = inlined(
    formulas.progress.observed,
    types.Tuple([boolean, _TALLY])(_TALLY, float32, float32, float32, int64, int64),
)


def observe(scores: Scores, before: Progress) -> tuple[Progress, Tensor]:
    runs, count, genes = scores.sample.shape
    after = map_tensors(partial(torch.clone, memory_format=torch.contiguous_format), before)
    rows = scores.loss.new_empty(runs, len(STATISTICS))
    space = np.arange(count, dtype=np.uint32), for_each_thread(genes), for_each_thread(genes)
    launch(_observe_runs, runs, 8 * scores.sample.numel(), (after, rows), scores, *space)
    return after, rows


@entry_point
def _observe_runs(
    first: int,
    last: int,
    thread: int,
    results: Any,
    scores: Any,
    ranked: np.ndarray,
    sums: np.ndarray,
    squares: np.ndarray,
) -> None:
    (tally, champion), rows = results
    moments = sums[thread][: champion.shape[1]], squares[thread]
    for run in range(first, last):
        row, new = rows[run], scores.new_losses[run][: scores.counted[run]]
        row[0], row[2] = scores.loss[run], scores.score[run]
        row[3] = diversity(scores.sample[run], ranked, moments)
        if record(scores.losses[run], new, scores.evaluations[run], tally, row, run):
            copy(scores.contender[run], champion[run])


@kernel
def record(
    losses: np.ndarray, new_losses: np.ndarray, evaluations: int, t: Any, row: np.ndarray, run: int
) -> bool:
    """Add the mean to `row`, and update the tally `t`. Returns whether there is a new champion."""
    total, finite, failed = 0.0, 0, 0
    for index in range(len(losses)):
        if losses[index] < np.inf:
            total += losses[index]
            finite += 1
    for index in range(len(new_losses)):
        failed += new_losses[index] == np.inf
    row[1] = total / finite
    better, new = observed(_of_run(t, run), row[0], row[2], row[3], evaluations, failed)
    t[0][run], t[1][run], t[2][run], t[3][run], t[4][run], t[5][run], t[6][run], t[7][run] = new
    return better


@kernel
def diversity(genomes: np.ndarray, ranked: np.ndarray, moments: Any) -> float:
    """From offsets to the leader, so that equal genomes give exactly 0."""
    sample = range(0, len(ranked), (len(ranked) + DIVERSITY_SAMPLE - 1) // DIVERSITY_SAMPLE)
    sums, squares, leader = moments[0], moments[1], genomes[ranked[0]]
    genes = len(sums)
    for gene in range(genes):
        sums[gene] = squares[gene] = 0
    for rank in sample:
        genome = genomes[ranked[rank]]
        for gene in range(genes):
            offset = genome[gene] - leader[gene]
            sums[gene] += offset
            squares[gene] += offset * offset
    total = 0.0
    for gene in range(genes):
        total += squares[gene] - np.float64(sums[gene]) ** 2 / len(sample)
    return np.sqrt(max(total, 0.0) / len(sample) / genes)


@kernel
def is_running(tally: Any, limits: Any, run: int) -> bool:
    own = limits[0][run], limits[1][run], limits[2][run], limits[3][run], limits[4][run]
    return stop_reason(_of_run(tally, run), own) == RUNNING


@kernel
def copy(source: np.ndarray, target: np.ndarray) -> None:
    for gene in range(min(len(source), len(target))):
        target[gene] = source[gene]


@kernel
def _of_run(t: Any, run: int) -> Any:
    return t[0][run], t[1][run], t[2][run], t[3][run], t[4][run], t[5][run], t[6][run], t[7][run]
