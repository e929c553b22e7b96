"""One genome's loss on rows: the whole network in one pass, a tile of rows at a time."""

from collections.abc import Callable
from functools import partial, reduce
from itertools import cycle
from operator import add

from torch import Tensor

from neuroevo.backends.cpu.compiling import has_wide_vectors
from neuroevo.backends.cpu.lanes import (
    FLOAT32,
    Lanes,
    Pointer,
    Variable,
    constant,
    in_passes,
    loop,
    where,
)
from neuroevo.backends.cpu.primitives import FUNCTIONS, at_least, exp, formulas, log
from neuroevo.backends.cpu.routines import Routine, remembered
from neuroevo.backends.cpu.scoring import ARGUMENTS, KernelScorer, Scorer
from neuroevo.formulas.activations import program_of
from neuroevo.formulas.losses import ERROR_OF_LOSS, NORMALISATION
from neuroevo.formulas.slopes import with_slope
from neuroevo.networks.topology import Layer, Topology
from neuroevo.state import ceil_div
from neuroevo.tasks.rows import Rows, tiled

# Rows per tile, and units summed at once: together they fill three quarters of the registers.
TILE, UNITS = (32, 12) if has_wide_vectors() else (16, 6)
BUSY_SUMS, SHORTEST_STRAND = 4, 8  # that many sums at once keep the pipes full
# Rows that stay in cache while a group of genomes passes over them, and are summed in float32.
BLOCK_ROWS = 2048
NEAREST_CACHE = 24_000  # bytes of rows, for a network that uses each input too little to wait


class RowScorer(KernelScorer):
    def __init__(self, task: Rows) -> None:
        topology, rows = task.topology, task.patterns.inputs.shape[2]
        tiles = task.patterns.inputs[:0] if task.batch else tiled(task.patterns, TILE)
        work = topology.genes * min(rows, task.batch or rows)
        routine, none = _compiled(topology, task.loss), tiles.new_empty(len(task.lengths), 0)
        super().__init__(
            Scorer(routine, _block(topology), tiles, none), scratch_size(topology), work
        )
        self._task = task

    def __call__(self, genomes: Tensor, instance: Tensor, key: Tensor) -> Tensor:
        if not self._task.batch:
            return super().__call__(genomes, instance, key)
        batch, own = self._task.sampled(instance, key, self._task.batch)
        return self.on(self.scorer._replace(tiles=tiled(batch, TILE)), genomes, instance, own)


def scratch_size(topology: Topology) -> int:
    return 2 * max(topology.sizes[1:]) * TILE


def _block(topology: Topology) -> int:
    rows = BLOCK_ROWS
    if topology.sizes[1] < BUSY_SUMS:
        rows = min(rows, NEAREST_CACHE // (4 * (topology.sizes[0] + 2 * topology.sizes[-1])))
    return max(1, rows // TILE)


@remembered
def _compiled(topology: Topology, loss: str) -> Routine:
    return Routine(partial(_weighted_error, topology, loss), *ARGUMENTS)


def _weighted_error(
    topology: Topology,
    loss: str,
    genome: Pointer,
    tiles: Pointer,
    count: Lanes,
    scratch: Pointer,
    constants: Pointer,
) -> Lanes:
    inputs, outputs = topology.sizes[0], topology.sizes[-1]
    error = getattr(formulas.losses, ERROR_OF_LOSS[loss])
    total = Variable(constant(count.builder, 0.0, TILE))
    with loop(count.builder, count) as index:
        tile = tiles + index * ((inputs + 2 * outputs) * TILE)
        output = normalised(loss, forward(topology, genome, tile, scratch), outputs)
        with loop(count.builder, outputs) as unit:
            target, weight = tile_row(tile, unit + inputs), tile_row(tile, unit + inputs + outputs)
            total.set(total.get() + weight * error(output(unit), target))
    return total.get().fold(Lanes.__add__)


def forward(topology: Topology, genome: Pointer, signal: Pointer, scratch: Pointer) -> Pointer:
    """Where in `scratch` the outputs are, for a tile of inputs."""
    halves = cycle([scratch, scratch + scratch_size(topology) // 2])
    for layer, result in zip(topology.layers(), halves, strict=False):
        dense(layer, genome + layer.offset, signal, result)
        signal = result
    return signal


def dense(
    layer: Layer, weights: Pointer, signal: Pointer, result: Pointer, slopes: Pointer | None = None
) -> None:
    """A layer's activations on a tile and, if there is a place for them, their `slopes`."""
    zero, activation = constant(weights.builder, 0.0), program_of(layer.activation)
    activation = with_slope(activation) if slopes else activation
    for first, count in in_passes(weights.builder, layer.units, UNITS):
        own = [weights + first * layer.stride + unit * layer.stride for unit in range(count)]
        biases = [(each + layer.inputs).load() if layer.bias else zero for each in own]
        for unit, total in enumerate(weighted_sums(biases, own, 1, signal, layer.inputs)):
            for place, value in zip((result, slopes), activation(FUNCTIONS, total), strict=False):
                assert place is not None
                value = value if isinstance(value, Lanes) else constant(zero.builder, value, TILE)
                (place + first * TILE + unit * TILE).store(value)


def weighted_sums(
    starts: list[Lanes], weights: list[Pointer], stride: int, signal: Pointer, count: int
) -> list[Lanes]:
    """Sums over a tile's `count` values. They stay in registers, and each value is loaded once."""
    # A multiply-add waits for the one before, so a few long sums are each split into strands.
    strands = max(1, min(ceil_div(BUSY_SUMS, len(starts)), count // SHORTEST_STRAND))
    zeros = [constant(signal.builder, 0.0)] * len(starts)
    sums = [
        [Variable(start.spread(TILE)) for start in (zeros if strand else starts)]
        for strand in range(strands)
    ]
    for first, length in in_passes(signal.builder, count, strands):
        for strand in range(length):
            value = tile_row(signal, first + strand)
            for total, each in zip(sums[strand], weights, strict=True):
                total.set(total.get() + value * (each + (first + strand) * stride).load())
    return [reduce(add, map(Variable.get, parts)) for parts in zip(*sums, strict=True)]


def normalised(loss: str, signal: Pointer, count: int) -> Callable[[Lanes], Lanes]:
    """A function from a unit's number to its output, as the loss sees it."""
    if loss not in NORMALISATION:
        return partial(tile_row, signal)
    zero = constant(signal.builder, 0.0, TILE)
    peak, winner, total = Variable(tile_row(signal, 0)), Variable(zero), Variable(zero)
    with loop(signal.builder, count) as unit:
        winner.set(where(tile_row(signal, unit) > peak.get(), unit.cast(FLOAT32), winner.get()))
        peak.set(at_least(peak.get(), tile_row(signal, unit)))
    if NORMALISATION[loss] == "hardmax":  # in which NaN stays NaN
        return lambda unit: (
            where(winner.get() == unit.cast(FLOAT32), 1.0, 0.0) + 0.0 * tile_row(signal, unit)
        )
    with loop(signal.builder, count) as unit:
        total.set(total.get() + exp(tile_row(signal, unit) - peak.get()))
    shift = peak.get() + log(total.get())
    return lambda unit: tile_row(signal, unit) - shift


def tile_row(signal: Pointer, index: Lanes | int) -> Lanes:
    return (signal + index * TILE).load(TILE)
