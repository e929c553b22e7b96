"""All of a generation's gradient steps, without returning to Python. They mirror `descend`."""

from functools import partial
from math import gcd
from typing import Any, NamedTuple

import numpy as np
import torch
from numba import int32, int64
from torch import Tensor

from neuroevo.backends.cpu import gradients
from neuroevo.backends.cpu.compiling import call, entry_point, inlined, kernel
from neuroevo.backends.cpu.gradients import ROWS_AT_ONCE
from neuroevo.backends.cpu.launching import for_each_thread, launch
from neuroevo.backends.cpu.primitives import formulas
from neuroevo.backends.cpu.ranking import draw
from neuroevo.backends.cpu.rows import TILE
from neuroevo.state import Descent, Learners, ceil_div, map_tensors
from neuroevo.tasks.rows import Rows
from neuroevo.threads import thread_count

GROUP_GENES = 1 << 15  # of a group of learners, whose moments and gradients then stay in cache

batch_row = inlined(formulas.learning.batch_row, int64(int32, int64, int64, int64))


class Setup(NamedTuple):
    """What is fixed during a call. The first three are routines."""

    tiler: Any
    gradient: Any
    update: Any
    table: Any  # [datasets, rows, row_width]
    lengths: Any
    gain: Any
    group: int  # learners


class Scratch(NamedTuple):
    """A row for each thread."""

    rows: np.ndarray
    tiles: np.ndarray
    gradients: np.ndarray  # of a group's learners
    floats: np.ndarray


class Descender:
    """Takes learners down their gradients on one task's rows."""

    def __init__(self, task: Rows) -> None:
        columns, width = torch.cat(task.patterns, 1), gradients.row_width(task.topology)
        self._task, self._table = task, columns.new_zeros(len(columns), columns.shape[2], width)
        self._table[:, :, : columns.shape[1]] = columns.mT
        self._tiler = gradients.compiled_tiler(width)
        self._gradient = gradients.compiled_gradient(task.topology, task.smooth_loss)

    def __call__(
        self, learners: Learners, descent: Descent, key: Tensor, instance: Tensor
    ) -> Learners:
        learners = map_tensors(
            partial(torch.clone, memory_format=torch.contiguous_format), learners
        )
        task, (runs, individuals, genes) = self._task, learners.genomes.shape
        work = (
            3 * learners.genomes.numel() * descent.steps * min(descent.rows, self._table.shape[1])
        )
        threads = thread_count()
        groups, even = ceil_div(individuals * genes, GROUP_GENES), threads // gcd(runs, threads)
        group = ceil_div(individuals, groups + -groups % even)  # as many groups for each thread
        routines = self._tiler, self._gradient, gradients.compiled_update(descent.optimizer)
        setup = Setup(*routines, self._table, task.lengths, task.gain, group)
        rows, floats = ROWS_AT_ONCE * self._table.shape[2], gradients.scratch_size(task.topology)
        scratch = Scratch(*map(for_each_thread, (rows, rows, group * genes, floats)))
        given = setup, descent._replace(optimizer=0), key, instance, scratch  # type: ignore[arg-type]
        launch(_descend_groups, runs * ceil_div(individuals, group), work, learners, *given)
        return learners


@entry_point
def _descend_groups(
    first_group: int,
    last_group: int,
    thread: int,
    learners: Any,
    setup: Setup,
    descent: Any,
    key: np.ndarray,
    instance: np.ndarray,
    scratch: Scratch,
) -> None:
    """Take `learners` through their steps, in place."""
    (_, individuals, genes), group = learners.genomes.shape, setup.group
    groups = (individuals + group - 1) // group
    rows, tiled, slopes = scratch.rows[thread], scratch.tiles[thread], scratch.gradients[thread]
    for task in range(first_group, last_group):
        run, first = task // groups, task % groups * group
        genomes, length = learners.genomes[run][first : first + group], setup.lengths[instance[run]]
        count = min(descent.rows, length)
        gain = np.float32(setup.gain[instance[run]] * (length / count))
        for step in range(descent.steps):
            for done in range(0, count, ROWS_AT_ONCE):
                tiles = (min(ROWS_AT_ONCE, count - done) + TILE - 1) // TILE
                if step == 0 or count < length or count > ROWS_AT_ONCE:
                    table, step_key = setup.table[instance[run]], draw(key[run], step)
                    _gather(table, step_key, done, count, length, tiles * TILE, rows)
                    call(setup.tiler, rows, tiled, tiles)
                for i in range(len(genomes)):
                    own = genomes[i], slopes[i * genes :]
                    call(setup.gradient, *own, rows, tiled, tiles, scratch.floats[thread])
            for i in range(len(genomes)):
                at = run, first + i
                learners.age[at] += 1
                call(
                    setup.update,
                    genomes[i],
                    learners.velocity[at],
                    learners.variance[at],
                    learners.in_use[at],
                    slopes[i * genes :],
                    genes,
                    learners.age[at],
                    learners.learning_rate[at],
                    learners.weight_decay[at],
                    gain,
                    descent.momentum[run],
                    descent.box.floor[run, 0, 0],
                    descent.box.ceiling[run, 0, 0],
                )


@kernel
def _gather(
    table: np.ndarray, key: int, first: int, count: int, length: int, filled: int, rows: np.ndarray
) -> None:
    """A minibatch's rows from number `first` on, and then rows of zeros."""
    for i in range(filled):
        target = rows[i * table.shape[1] : (i + 1) * table.shape[1]]
        if first + i < count:
            source = table[batch_row(key, first + i, count, length)]
            for column in range(len(target)):
                target[column] = source[column]
        else:
            for column in range(len(target)):
                target[column] = 0
