"""All of a generation's gradient steps in one launch. They mirror `operators.descent`.

A program takes one learner at a time. Its activations and gradient lie in a scratch area of its
own, which the cache holds, so a network may be any size. Its threads meet between the stages.
A large network goes `layerwise` instead.
"""

from functools import cached_property, partial
from itertools import accumulate

import torch
import triton
import triton.language as tl
from torch import Tensor

from neuroevo.backends.cuda.gradients import add_gradient, step_genes
from neuroevo.backends.cuda.layerwise import LayerwiseDescender, learners_at_once
from neuroevo.backends.cuda.primitives import STRIP, Array, draws, launch, learning, to_int64
from neuroevo.backends.cuda.programs import network_options
from neuroevo.formulas.losses import ERROR_OF_LOSS
from neuroevo.state import Descent, Learners, map_tensors
from neuroevo.tasks.rows import Rows

MOST_PROGRAMS = 2048  # more than a card runs at once
MOST_SCRATCH = 1 << 27  # numbers, in all
MOST_ROWS = 128  # at once
LAYERWISE_GENES = 1 << 14  # from which one program takes longer than a launch for each layer


class Descender:
    """Takes learners down their gradients on one task's rows."""

    def __init__(self, task: Rows) -> None:
        self._task, topology = task, task.topology
        # The scratch area begins like a row. Under each layer lies a line of ones, for the biases.
        lines = (size + 1 for size in topology.sizes)
        *places, end = accumulate(lines, initial=2 * topology.sizes[-1])
        self._lines = 2 * end
        self._options = network_options(topology, task.smooth_loss, slopes=True) | {
            "error_slope": getattr(learning, f"{ERROR_OF_LOSS[task.smooth_loss]}_slope"),
            "places": tuple(places),
            "num_warps": 8,
            "num_stages": 1,
        }

    def __call__(
        self, learners: Learners, descent: Descent, key: Tensor, instance: Tensor
    ) -> Learners:
        copy = partial(torch.clone, memory_format=torch.contiguous_format)
        learners, task = map_tensors(copy, learners), self._task
        layerwise = task.genes >= LAYERWISE_GENES and learners_at_once(task, descent)
        (self._layerwise if layerwise else self._in_one_launch)(learners, descent, key, instance)
        return learners._replace(age=learners.age + descent.steps)

    @cached_property
    def _layerwise(self) -> LayerwiseDescender:
        return LayerwiseDescender(self._task)

    @cached_property
    def _table(self) -> Tensor:
        inputs, targets, weights = self._task.patterns
        return torch.cat([targets, weights, inputs], 1).mT.contiguous()

    def _in_one_launch(
        self, learners: Learners, descent: Descent, key: Tensor, instance: Tensor
    ) -> None:
        runs, individuals, genes = learners.genomes.shape
        batch = min(descent.rows, self._table.shape[1])
        numbers = (descent.momentum, descent.box.floor, descent.box.ceiling, key, instance)
        rows = min(max(triton.next_power_of_2(batch), 2 * STRIP.value), MOST_ROWS)
        room = max(1, MOST_SCRATCH // (self._lines * rows + genes))
        programs = min(runs * individuals, MOST_PROGRAMS, room)
        launch(
            descend,
            programs,
            self._table,
            learners,
            self._task.lengths,
            self._task.gain,
            *(each.contiguous() for each in numbers),
            self._table.new_ones(programs, self._lines, rows),
            self._table.new_zeros(programs, genes),
            runs * individuals,
            individuals,
            self._table.shape[1],
            batch,
            descent.steps,
            optimizer=getattr(learning, descent.optimizer),
            rows=rows,
            **self._options,
        )


@triton.jit(do_not_specialize=["count", "individuals", "longest", "batch", "steps"])
def descend(
    table: Array,
    learners: Array,
    lengths: Array,
    gains: Array,
    inertias: Array,
    floors: Array,
    ceilings: Array,
    keys: Array,
    instance: Array,
    scratch: Array,
    gradient: Array,
    count: tl.int64,
    individuals: tl.int32,
    longest: tl.int32,
    batch: tl.int32,
    steps: tl.int32,
    sizes: tl.constexpr,
    offsets: tl.constexpr,
    places: tl.constexpr,
    bias: tl.constexpr,
    hidden: tl.constexpr,
    output: tl.constexpr,
    normalisation: tl.constexpr,
    error_slope: tl.constexpr,
    optimizer: tl.constexpr,
    rows: tl.constexpr,
) -> None:
    depth: tl.constexpr = len(sizes) - 1
    genes: tl.constexpr = offsets[depth]
    width: tl.constexpr = sizes[0] + 2 * sizes[depth]
    learner = to_int64(tl.program_id(0))
    scratch += learner * (2 * (places[depth] + sizes[depth] + 1) * rows)
    gradient += learner * genes
    while learner < count:
        run = learner // individuals
        dataset = tl.load(instance + run)
        own, length = table + dataset * longest * width, tl.load(lengths + dataset)
        drawn = tl.minimum(length, batch)
        gain = tl.load(gains + dataset) * (length.to(tl.float32) / drawn.to(tl.float32))
        limits = (tl.load(inertias + run), tl.load(floors + run), tl.load(ceilings + run))
        step = 0
        while step < steps:
            key, done = draws.draw(tl.load(keys + run), step), 0
            while done < drawn:
                _gather(own, scratch, key, done, drawn, length, width, sizes[depth], rows)
                add_gradient(
                    learners.genomes + learner * genes,
                    gradient,
                    scratch,
                    sizes,
                    offsets,
                    places,
                    bias,
                    hidden,
                    output,
                    normalisation,
                    error_slope,
                    rows,
                )
                done += rows
            step += 1
            _update(learners, learner, gradient, step, gain, limits, genes, optimizer)
        learner += tl.num_programs(0)


@triton.jit
def _gather(
    table: Array,
    scratch: Array,
    key: Array,
    done: Array,
    drawn: Array,
    length: Array,
    width: tl.constexpr,
    outputs: tl.constexpr,
    rows: tl.constexpr,
) -> None:
    """The minibatch's rows from number `done` on. Past its end, the last again with no weight."""
    lane = tl.arange(0, rows)[None, :]
    row = learning.batch_row(key, tl.minimum(done + lane, drawn - 1), drawn, length)
    for first in range(0, width, 2 * STRIP):
        column = first + tl.arange(0, 2 * STRIP)[:, None]
        values = tl.load(table + row * width + column, column < width)
        idle = (done + lane >= drawn) & (column >= outputs) & (column < 2 * outputs)
        tl.store(scratch + column * rows + lane, tl.where(idle, 0.0, values), column < width)
    tl.debug_barrier()


@triton.jit
def _update(
    learners: Array,
    learner: Array,
    gradient: Array,
    step: Array,
    gain: Array,
    limits: Array,
    genes: tl.constexpr,
    optimizer: tl.constexpr,
) -> None:
    """One step, which leaves `gradient` at 0 for the next."""
    block: tl.constexpr = 256 if genes <= 512 else 1024
    for first in range(0, genes, block):
        gene = first + tl.arange(0, block)
        at, inside = learner * genes + gene, gene < genes
        slope = gain * tl.load(gradient + gene, inside)
        step_genes(learners, learner, at, inside, slope, step, limits, optimizer)
        tl.store(gradient + gene, 0.0, inside)
    tl.debug_barrier()
