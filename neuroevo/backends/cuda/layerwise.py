"""A large network's gradient steps, a layer at a time, so that a few learners fill the card.

The two large products are kernels on the tensor cores: a layer with its activation and slope, and
its gradient with the optimiser's step, so no gradient goes through memory.
"""

from functools import partial

import torch
import triton
import triton.language as tl
from torch import Tensor

from neuroevo.backends.cuda.gradients import step_genes
from neuroevo.backends.cuda.primitives import Array, launch, learning, loaded, to_int64
from neuroevo.backends.cuda.products import DATA, OWN, TF32, THREE_PASSES, add_product
from neuroevo.backends.cuda.programs import network_options
from neuroevo.backends.cuda.tables import Table
from neuroevo.backends.cuda.tiling import Members, activate, dense_layers
from neuroevo.formulas.losses import ERROR_OF_LOSS, NORMALISATION
from neuroevo.formulas.on_torch import formulas
from neuroevo.operators.variation import CHUNK_ELEMENTS, chunks
from neuroevo.state import Descent, Learners, map_tensors
from neuroevo.tasks.rows import Rows

ROWS = 64  # per tile
SIDE, ROWS_AT_ONCE = tl.constexpr(64), tl.constexpr(32)  # of a program's square of weights


def learners_at_once(task: Rows, descent: Descent) -> int:
    """How many have room for their activations on a minibatch, which may be none."""
    rows = max(min(descent.rows, task.patterns.inputs.shape[2]), ROWS)
    return CHUNK_ELEMENTS["cuda"] // (rows * sum(task.topology.sizes[1:]))


class LayerwiseDescender:
    def __init__(self, task: Rows) -> None:
        self._task, self._table = task, Table(task, ROWS)
        # Small gradients would vanish in half precision.
        self._layers = dense_layers(task, 0, TF32 if task.fast else THREE_PASSES)
        self._options = network_options(task.topology, task.smooth_loss, slopes=True)

    def __call__(self, learners: Learners, descent: Descent, key: Tensor, instance: Tensor) -> None:
        """Take contiguous `learners` through their steps in place, all but their age."""
        numbers = (
            self._task.gain[instance],
            descent.momentum,
            descent.box.floor,
            descent.box.ceiling,
        )
        parts = list(chunks(learners.age.shape, learners_at_once(self._task, descent)))
        keys = formulas.draws.draw(key, torch.arange(descent.steps, device=key.device)[:, None])
        for step, step_key in enumerate(keys, start=1):
            table, own = self._table.sampled(instance, step_key, descent.rows)
            for part in parts:
                some, runs = map_tensors(lambda each: each[part], learners), part[0]  # noqa: B023
                by_run = tuple(each[runs].contiguous() for each in numbers)
                self._step(some, table[runs], own[: len(some.age)], by_run, step, descent.optimizer)

    def _step(
        self,
        learners: Learners,
        table: Tensor,
        runs: Tensor,
        numbers: tuple[Tensor, ...],
        step: int,
        optimizer: str,
    ) -> None:
        members, signals, slopes = Members.of(learners.genomes), [table], []
        forward = partial(activate, members, instance=runs, results=2, rows=ROWS, hidden=None)
        for layer in self._layers:
            rule = self._options["output" if layer is self._layers[-1] else "hidden"]
            source = OWN if layer.offset else DATA
            value, slope = forward(signals[-1], layer=layer, source=source, activation=rule)
            signals.append(value)
            slopes.append(slope)
        above = slopes.pop().mul_(self._error_slopes(signals.pop(), table))
        for layer, view in zip(self._layers[::-1], self._task.layers[::-1], strict=True):
            signal, own, weights = signals.pop(), above, view.parameters(members.genomes)[0]
            if slopes:  # before the weights change
                above = slopes.pop().mul_(own @ weights.flatten(0, 1))
            across = triton.cdiv(view.stride, SIDE.value)
            launch(
                step_layer,
                len(own) * triton.cdiv(layer.units, SIDE.value) * across,
                *(learners, numbers, signal, own, members.individuals, step),
                *(layer, *signal.shape[1:], getattr(learning, optimizer)),
                num_warps=8,
                num_stages=2,
            )

    def _error_slopes(self, outputs: Tensor, table: Tensor) -> Tensor:
        loss, outputs = self._task.smooth_loss, outputs.unflatten(0, (len(table), -1))
        _, targets, weights = (each.mT[:, None] for each in self._table.split(table.mT))
        slope = getattr(formulas.learning, f"{ERROR_OF_LOSS[loss]}_slope")
        outputs = outputs.log_softmax(3) if loss in NORMALISATION else outputs
        return (weights * slope(outputs, targets)).flatten(0, 1)


@triton.jit(do_not_specialize=["individuals", "step"])
def step_layer(
    learners: Array,
    numbers: Array,
    signal: Array,
    slopes: Array,
    individuals: tl.int32,
    step: tl.int32,
    layer: tl.constexpr,
    rows: tl.constexpr,
    pitch: tl.constexpr,
    optimizer: tl.constexpr,
) -> None:
    """One square of a layer's weights steps. `slopes` are the loss's in the layer's sums."""
    stride: tl.constexpr = layer.inputs + layer.bias
    across: tl.constexpr = (stride + SIDE - 1) // SIDE
    down: tl.constexpr = (layer.units + SIDE - 1) // SIDE
    learner = to_int64(tl.program_id(0) // (across * down))
    run = learner // individuals
    unit = tl.program_id(0) // across % down * SIDE + tl.arange(0, SIDE)[:, None]
    column = tl.program_id(0) % across * SIDE + tl.arange(0, SIDE)[None, :]
    signal += (learner if layer.offset else run) * (rows * pitch)
    slopes += learner * (rows * layer.units)
    gradient = tl.zeros((SIDE, SIDE), tl.float32)
    for first in range(0, rows, ROWS_AT_ONCE):
        row = first + tl.arange(0, ROWS_AT_ONCE)
        above = tl.load(slopes + row[None, :] * layer.units + unit, unit < layer.units, 0.0)
        below = tl.load(
            signal + to_int64(row)[:, None] * pitch + column, column < layer.inputs, 1.0
        )
        gradient = add_product(gradient, above, below, layer.precision)

    gain, inertia, floor, ceiling = loaded(numbers, run)
    at = learner * layer.genes + layer.offset + (unit * stride + column)
    inside = (unit < layer.units) & (column < stride)
    step_genes(
        learners, learner, at, inside, gain * gradient, step, (inertia, floor, ceiling), optimizer
    )
