"""All of a generation's gradient steps, without returning to Python. They mirror `descend`."""

from functools import partial
from math import gcd
from typing import Any, NamedTuple

import numpy as np
import torch
from numba import int32, int64
from torch import Tensor

from neuroevo.backends.cpu import gradients, queues
from neuroevo.backends.cpu.compiling import call, entry_point, inlined, kernel
from neuroevo.backends.cpu.primitives import formulas
from neuroevo.backends.cpu.ranking import draw
from neuroevo.backends.cpu.rows import TILE
from neuroevo.backends.cpu.scoring import aligned_empty
from neuroevo.state import Descent, Learners, ceil_div, map_tensors
from neuroevo.tasks.rows import Rows
from neuroevo.threads import share

ROWS_AT_ONCE = 256  # gathered once for a whole group of learners
GROUP_GENES = 1 << 15  # of a group of learners, whose moments and gradients then stay in cache

batch_row = inlined(formulas.learning.batch_row, int64(int32, int64, int64, int64))


class Setup(NamedTuple):
    """What is fixed during a call. The first three are routines' addresses."""

    tiler: int
    gradient: int
    update: int
    table: np.ndarray  # [datasets, rows, row_width]
    lengths: np.ndarray
    gain: np.ndarray


class Scratch(NamedTuple):
    """One thread's own memory."""

    rows: np.ndarray
    tiles: np.ndarray
    gradients: np.ndarray  # [learners in a group, genes]
    floats: np.ndarray


class Descender:
    """Takes learners down their gradients on one task's rows."""

    def __init__(self, task: Rows) -> None:
        columns, width = torch.cat(task.patterns, 1), gradients.row_width(task.topology)
        self._task, self._table = task, _zeros(len(columns), columns.shape[2], width)
        torch.from_numpy(self._table)[:, :, : columns.shape[1]] = columns.mT
        self._tiler = gradients.compiled_tiler(width)
        self._gradient = gradients.compiled_gradient(task.topology, task.smooth_loss)

    def __call__(
        self, learners: Learners, descent: Descent, key: Tensor, instance: Tensor
    ) -> Learners:
        learners = map_tensors(
            partial(torch.clone, memory_format=torch.contiguous_format), learners
        )
        task, (runs, individuals, genes) = self._task, learners.genomes.shape
        rows = descent.steps * min(descent.rows, self._table.shape[1])
        threads = queues.threads_for(3 * runs * individuals * genes * rows)
        groups, even = ceil_div(individuals * genes, GROUP_GENES), threads // gcd(runs, threads)
        group = ceil_div(individuals, groups + -groups % even)  # as many groups for each thread
        update = gradients.compiled_update(descent.optimizer).address
        rest = (self._table, task.lengths.numpy(), task.gain.numpy())
        setup = Setup(self._tiler.address, self._gradient.address, update, *rest)
        given = (learners, descent._replace(optimizer=None), key, instance)  # type: ignore[arg-type]
        arrays = [map_tensors(lambda tensor: tensor.contiguous().numpy(), each) for each in given]
        queue = queues.new_queue(runs * ceil_div(individuals, group))

        def work(thread: int) -> None:
            rows, tiles = aligned_empty(2, ROWS_AT_ONCE, self._table.shape[2])
            floats = _zeros(gradients.scratch_size(task.topology))
            _descend_all(queue, setup, *arrays, Scratch(rows, tiles, _zeros(group, genes), floats))

        share(work, threads)
        return learners


@entry_point
def _descend_all(
    queue: np.ndarray,
    setup: Setup,
    learners: Any,
    descent: Any,
    key: np.ndarray,
    instance: np.ndarray,
    scratch: Scratch,
) -> None:
    """One thread's part of taking `learners` through their steps, in place, a group at a time."""
    _, individuals, genes = learners.genomes.shape
    group = len(scratch.gradients)
    groups = (individuals + group - 1) // group
    while True:
        task = queues.claim(queue)
        if task < 0:
            break
        run, first = task // groups, task % groups * group
        genomes, length = learners.genomes[run][first : first + group], setup.lengths[instance[run]]
        count = min(descent.rows, length)
        gain = np.float32(setup.gain[instance[run]] * (length / count))
        for step in range(descent.steps):
            for done in range(0, count, ROWS_AT_ONCE):
                tiles = (min(ROWS_AT_ONCE, count - done) + TILE - 1) // TILE
                if step == 0 or count < length or count > ROWS_AT_ONCE:
                    table, step_key = setup.table[instance[run]], draw(key[run], step)
                    _gather(table, step_key, done, count, length, scratch.rows[: tiles * TILE])
                    call(setup.tiler, scratch.rows, scratch.tiles, tiles)
                for i in range(len(genomes)):
                    own = genomes[i], scratch.gradients[i]
                    call(setup.gradient, *own, scratch.rows, scratch.tiles, tiles, scratch.floats)
            for i in range(len(genomes)):
                at = run, first + i
                learners.age[at] += 1
                call(
                    setup.update,
                    genomes[i],
                    learners.velocity[at],
                    learners.variance[at],
                    learners.in_use[at],
                    scratch.gradients[i],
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
    table: np.ndarray, key: int, first: int, count: int, length: int, rows: np.ndarray
) -> None:
    """A minibatch's rows from number `first` on, and then rows of zeros."""
    for i in range(len(rows)):
        target = rows[i]
        if first + i < count:
            source = table[batch_row(key, first + i, count, length)]
            for column in range(len(target)):
                target[column] = source[column]
        else:
            for column in range(len(target)):
                target[column] = 0


def _zeros(*shape: int) -> np.ndarray:
    array = aligned_empty(*shape)
    array[:] = 0
    return array
