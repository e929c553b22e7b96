"""The losses of a `Perturbed` population on rows, with a lane for each member.

The lanes see one row, so they share the first layer's product, and they share every weight. A
unit that is 0 in all of them, as two in five are under ReLU, is left out of the next layer's sums.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from neuroevo.backends.cpu.compiling import call, entry_point
from neuroevo.backends.cpu.lanes import (
    FLOAT32,
    INT32,
    INT64,
    Lanes,
    Pointer,
    Variable,
    constant,
    in_passes,
    loop,
    vector_at,
)
from neuroevo.backends.cpu.launching import for_each_thread, launch
from neuroevo.backends.cpu.primitives import FUNCTIONS, formulas
from neuroevo.backends.cpu.routines import FLOATS, Routine, remembered
from neuroevo.backends.cpu.rows import TILE, UNITS, dense, normalised, tile_row, weighted_sums
from neuroevo.formulas.activations import program_of
from neuroevo.formulas.losses import ERROR_OF_LOSS
from neuroevo.networks.topology import Layer, Topology
from neuroevo.operators.perturbations import Perturbed, factor_places
from neuroevo.state import ceil_div
from neuroevo.tasks import worst_unless_finite
from neuroevo.tasks.rows import Rows, tiled

PAIRS = TILE // 2  # in a vector, whose first half adds their changes and whose second subtracts
GROUP = 64 // PAIRS  # vectors of members in a task, which computes the shared product for itself
SPAN_WEIGHTS, LONGEST_SPAN = 1 << 14, 64  # a small network's task takes several tiles of rows


class PerturbedScorer:
    def __init__(self, task: Rows) -> None:
        self._task, self._tiles = task, None if task.batch else tiled(task.patterns, TILE)
        self._rows = min(task.patterns.inputs.shape[2], task.batch or 2**31)
        self._span = TILE * min(ceil_div(SPAN_WEIGHTS, task.genes), LONGEST_SPAN)

    def __call__(self, members: Perturbed, instance: Tensor, key: Tensor) -> Tensor:
        task, tiles, (runs, pairs, rank, _) = self._task, self._tiles, members.factors.shape
        if tiles is None:
            batch, instance = task.sampled(instance, key, task.batch)
            tiles = tiled(batch, TILE)
        factors = torch.nn.functional.pad(members.factors.flatten(2), (0, 0, 0, -pairs % PAIRS))
        factors = factors.unflatten(1, (-1, PAIRS)).mT
        vectors, spans = factors.shape[1], ceil_div(self._rows, self._span)
        sums = torch.empty(runs, spans, vectors, 2, PAIRS, dtype=torch.float32)
        scratch = for_each_thread(sum(_scratch(task.topology, rank)))
        launch(
            _score_spans,
            runs * spans * ceil_div(vectors, GROUP),
            runs * vectors * TILE * self._rows * task.genes,
            sums,
            _compiled(task.topology, task.loss, rank),
            *(members.mean, factors, tiles, instance, self._rows, self._span, scratch),
        )
        losses = sums.sum(1, dtype=torch.float64).float().mT.reshape(runs, -1)
        return worst_unless_finite(losses[:, : 2 * pairs])


@entry_point
def _score_spans(
    first_task: int,
    last_task: int,
    thread: int,
    sums: np.ndarray,
    routine: int,
    means: np.ndarray,
    factors: np.ndarray,
    tiles: np.ndarray,
    instance: np.ndarray,
    rows: int,
    span: int,
    scratch: np.ndarray,
) -> None:
    _, spans, vectors = sums.shape[:3]
    groups = (vectors + GROUP - 1) // GROUP
    for task in range(first_task, last_task):
        run, first, part = task // spans // groups, task // spans % groups * GROUP, task % spans
        own = sums[run, part, first : first + GROUP]
        own[:] = 0
        given = means[run], factors[run, first], len(own), own
        for row in range(part * span, min(rows, (part + 1) * span), TILE):
            tile = tiles[instance[run], row // TILE]
            call(routine, *given, tile, min(TILE, rows - row), scratch[thread])


@remembered
def _compiled(topology: Topology, loss: str, rank: int) -> Routine:
    arguments = (FLOATS, FLOATS, INT64, FLOATS, FLOATS, INT64, FLOATS)
    return Routine(partial(_add_errors, topology, loss, rank), *arguments)


def _scratch(topology: Topology, rank: int) -> tuple[int, ...]:
    """For a tile of rows, the first layer's Wx and Bx. For one row, two layers' `Units`."""
    units = max(topology.sizes[1:])
    return topology.sizes[1] * TILE, rank * PAIRS * TILE, *[Units.size(units)] * 2


class Units:
    """A layer's activations on one row, with their numbers. If `sparse`, not those that are 0."""

    def __init__(self, place: Pointer, units: int, *, sparse: bool) -> None:
        self.values, self._numbers, self._sparse = place, place + units * TILE, sparse
        self.count = Variable(Lanes(place.builder, INT64(0)))

    @staticmethod
    def size(units: int) -> int:
        return (units + ceil_div(units, TILE)) * TILE

    def append(self, unit: Lanes, value: Lanes) -> None:
        count = self.count.get()
        (self.values + count * TILE).store(value)
        (self._numbers + count).store(unit.cast(INT32).cast(FLOAT32, "bitcast"))
        self.count.set(count + ((~(value == 0.0)).any().cast(INT64, "zext") if self._sparse else 1))

    def sums(self, starts: list[Lanes], factor: Callable[[int, Lanes], Lanes]) -> list[Lanes]:
        """Each of `starts` plus the activations times `factor(which, unit)`."""
        sums = [Variable(start.spread(TILE)) for start in starts]
        with loop(self.values.builder, self.count.get()) as index:
            unit = (self._numbers + index).load().cast(INT32, "bitcast").cast(INT64)
            for which, total in enumerate(sums):
                total.set(total.get() + tile_row(self.values, index) * factor(which, unit))
        return [total.get() for total in sums]


def _add_errors(
    topology: Topology,
    loss: str,
    rank: int,
    mean: Pointer,
    factors: Pointer,
    vectors: Lanes,
    sums: Pointer,
    tile: Pointer,
    rows: Lanes,
    scratch: Pointer,
) -> None:
    """Add to `sums` the errors on one tile. `factors` is `[vectors, rank, width, PAIRS]`."""
    builder, layers, sizes = mean.builder, list(topology.layers()), _scratch(topology, rank)
    *places, width = factor_places(layers)
    shared, seen, *halves = (scratch + sum(sizes[:part]) for part in range(len(sizes)))
    first, outputs = layers[0], layers[-1].units
    error = getattr(formulas.losses, ERROR_OF_LOSS[loss])
    dense(first._replace(activation="identity"), mean, tile, shared)
    with loop(builder, vectors) as vector:
        own = [factors + (vector * rank + each) * (width * PAIRS) for each in range(rank)]
        with loop(builder, rank) as each:
            b = own[0] + (each * width + first.units) * PAIRS
            _project_tile(first, b, tile, seen + each * (PAIRS * TILE))
        with loop(builder, rows) as row:
            signal = None
            for depth, (layer, place) in enumerate(zip(layers, places, strict=True)):
                a = [each + place * PAIRS for each in own]
                result = Units(halves[depth % 2], layer.units, sparse=layer is not layers[-1])
                if signal is None:
                    _first_layer(layer, a, shared + row, seen + row, result)
                else:
                    _later_layer(layer, a, mean + layer.offset, signal, result)
                signal = result
            output, total = normalised(loss, result.values, outputs), sums + vector * TILE
            with loop(builder, outputs) as unit:
                target = tile + (unit + first.inputs) * TILE + row
                weighted = (target + outputs * TILE).load() * error(output(unit), target.load())
                total.store(total.load(TILE) + weighted)


def _project_tile(layer: Layer, b: Pointer, tile: Pointer, result: Pointer) -> None:
    """Bx as `[pairs, rows]`."""
    zero = constant(b.builder, 0.0)
    for first, count in in_passes(b.builder, PAIRS, UNITS):
        own = [b + first + pair for pair in range(count)]
        biases = [(each + layer.inputs * PAIRS).load() if layer.bias else zero for each in own]
        for pair, total in enumerate(weighted_sums(biases, own, PAIRS, tile, layer.inputs)):
            (result + (first + pair) * TILE).store(total)


def _first_layer(
    layer: Layer, a: list[Pointer], shared: Pointer, seen: Pointer, result: Units
) -> None:
    pairs = vector_at(Lanes(seen.builder, INT64(0)), PAIRS) * TILE
    halves = [(seen + each * (PAIRS * TILE)).gather(pairs) for each in range(len(a))]
    changes = [half.joined(-half) for half in halves]
    with loop(seen.builder, layer.units) as unit:
        _finish(layer, a, changes, unit, (shared + unit * TILE).load(), result)


def _later_layer(
    layer: Layer, a: list[Pointer], weights: Pointer, signal: Units, result: Units
) -> None:
    zero, b = constant(weights.builder, 0.0), [each + layer.units * PAIRS for each in a]
    changes = []
    for each in b:
        bias = _factor(each, layer.inputs) if layer.bias else zero
        plus, minus = signal.sums([bias], lambda _, unit: _factor(each, unit))[0].halves()  # noqa: B023
        changes.append(plus.joined(-minus))
    for first, count in in_passes(weights.builder, layer.units, UNITS):
        own = [weights + first * layer.stride + unit * layer.stride for unit in range(count)]
        biases = [(each + layer.inputs).load() if layer.bias else zero for each in own]
        sums = signal.sums(biases, lambda which, unit: (own[which] + unit).load())  # noqa: B023
        for unit, total in enumerate(sums):
            _finish(layer, a, changes, first + unit, total, result)


def _finish(
    layer: Layer, a: list[Pointer], changes: list[Lanes], unit: Lanes, total: Lanes, result: Units
) -> None:
    """Activate a unit, given Wx as `total` and ±Bx as `changes`."""
    for each, change in zip(a, changes, strict=True):
        total = total + change * _factor(each, unit)
    result.append(unit, program_of(layer.activation)(FUNCTIONS, total)[0])


def _factor(factors: Pointer, index: Lanes | int) -> Lanes:
    half = (factors + index * PAIRS).load(PAIRS)
    return half.joined(half)
