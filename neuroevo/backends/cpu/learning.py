"""All of a generation's gradient steps, without returning to Python. They mirror `descend`."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numba import int32, int64

from neuroevo.backends.cpu import gradients, team
from neuroevo.backends.cpu.compiling import call, kernel, traced
from neuroevo.backends.cpu.primitives import formulas
from neuroevo.backends.cpu.ranking import draw
from neuroevo.backends.cpu.scoring import TILE, aligned_empty
from neuroevo.networks.topology import Topology
from neuroevo.state import Task

ROWS_AT_ONCE = 256  # gathered once for a whole group of learners

batch_row = traced(formulas.batch_row, int64(int32, int64, int64, int64))


class Course(NamedTuple):
    """A task as learners see it. The first two are routines' addresses."""

    tiler: int
    gradient: int
    table: np.ndarray  # [datasets, rows, row_width]


class Bench(NamedTuple):
    """One thread's own memory."""

    rows: np.ndarray
    tiles: np.ndarray
    gradients: np.ndarray  # [learners in a group, genes]
    scratch: np.ndarray


def make_course(task: Task) -> Course:
    columns, width = torch.cat(task.train, 1), gradients.row_width(task.topology)
    table = _zeros(len(columns), columns.shape[2], width)
    torch.from_numpy(table)[:, :, : columns.shape[1]] = columns.mT
    gradient = gradients.compiled_gradient(task.topology, task.loss)
    return Course(gradients.compiled_tiler(width).address, gradient.address, table)


def new_benches(topology: Topology, threads: int, group: int) -> Bench:
    """A bench for each thread, along the first axis."""
    batch = (threads, ROWS_AT_ONCE, gradients.row_width(topology))
    scratch = _zeros(threads, gradients.scratch_size(topology))
    return Bench(
        aligned_empty(*batch),
        aligned_empty(*batch),
        _zeros(threads, group, topology.genes),
        scratch,
    )


@team.shared
def teach_all(
    seat: int,
    tasks: range,
    course: Course,
    update: int,
    learners: Any,
    descent: Any,
    key: np.ndarray,
    dataset: np.ndarray,
    benches: Bench,
) -> None:
    """One thread's part of taking `learners` through their steps, in place, a group at a time."""
    bench = Bench(benches[0][seat], benches[1][seat], benches[2][seat], benches[3][seat])
    _, individuals, genes = learners.genomes.shape
    group = len(bench.gradients)
    groups = -(-individuals // group)
    for task in tasks:
        run, first = task // groups, task % groups * group
        genomes, length = learners.genomes[run][first : first + group], descent.lengths[run]
        count = min(descent.rows, length)
        gain = np.float32(descent.gain[run] * (length / count))
        for step in range(descent.steps):
            for done in range(0, count, ROWS_AT_ONCE):
                tiles = -(-min(ROWS_AT_ONCE, count - done) // TILE)
                if step == 0 or count < length or count > ROWS_AT_ONCE:
                    table, step_key = course.table[dataset[run]], draw(key[run], step)
                    _gather(table, step_key, done, count, length, bench.rows[: tiles * TILE])
                    call(course.tiler, bench.rows, bench.tiles, tiles)
                for i in range(len(genomes)):
                    own = genomes[i], bench.gradients[i]
                    call(course.gradient, *own, bench.rows, bench.tiles, tiles, bench.scratch)
            for i in range(len(genomes)):
                at = run, first + i
                learners.age[at] += 1
                call(
                    update,
                    genomes[i],
                    learners.velocity[at],
                    learners.variance[at],
                    learners.in_use[at],
                    bench.gradients[i],
                    genes,
                    learners.age[at],
                    learners.learning_rate[at],
                    learners.weight_decay[at],
                    gain,
                    descent.momentum[run],
                    descent.floor[run],
                    descent.ceiling[run],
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
