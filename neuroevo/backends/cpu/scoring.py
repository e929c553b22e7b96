"""One genome's loss: the whole network in one pass over the rows, a tile of rows at a time."""

from functools import cache, partial, reduce
from itertools import cycle
from operator import add
from typing import Any, NamedTuple

import numpy as np
import torch
from numba import types

from neuroevo.backends.cpu.compiling import FLOATS, call, has_wide_vectors, kernel, routine
from neuroevo.backends.cpu.lanes import Floats, Lanes, Variable, constant, in_passes, loop
from neuroevo.backends.cpu.primitives import exp, formulas, log
from neuroevo.formulas.losses import ERROR_OF_LOSS, SOFTMAX_LOSSES
from neuroevo.networks.topology import Layer, Topology
from neuroevo.state import Patterns

# Rows per tile, and units summed at once: together they fill three quarters of the registers.
TILE, UNITS = (32, 12) if has_wide_vectors() else (16, 6)
BUSY_SUMS, SHORTEST_STRAND = 4, 8  # that many sums at once keep the pipes full
# Rows that stay in cache while a group of genomes passes over them, and are summed in float32.
BLOCK_ROWS = 2048
NEAREST_CACHE = 24_000  # bytes of rows, for a network that uses each input too little to wait


class Scorer(NamedTuple):
    address: int
    block: int  # tiles
    tiles: np.ndarray  # [datasets, tiles, inputs + targets + weights, TILE]


def make_scorer(topology: Topology, loss: str, patterns: Patterns | None) -> Scorer:
    tiles = np.empty((1, 0, 0, TILE), np.float32) if patterns is None else _tiled(patterns)
    return Scorer(_compiled(topology, loss).address, _block(topology), tiles)


def scratch_size(topology: Topology) -> int:
    return 2 * max(topology.sizes[1:]) * TILE


@kernel
def score_group(
    scorer: Scorer,
    dataset: int,
    genomes: np.ndarray,
    slots: np.ndarray,
    losses: np.ndarray,
    sums: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Set `losses[i]` to the loss of `genomes[slots[i]]`, or +inf if it is not finite."""
    tiles = scorer.tiles[dataset]
    for i in range(len(slots)):
        sums[i] = 0.0
    for first in range(0, len(tiles), scorer.block):
        count = min(scorer.block, len(tiles) - first)
        for i in range(len(slots)):
            sums[i] += call(scorer.address, genomes[slots[i]], tiles[first], count, scratch)
    for i in range(len(slots)):
        loss = np.float32(sums[i])
        losses[i] = loss if abs(loss) < np.inf else np.inf


def aligned_empty(*shape: int) -> np.ndarray:
    """A float32 array on a cache line's boundary: a vector across two lines loads half as fast."""
    return torch.empty(shape, dtype=torch.float32, device="cpu").numpy()  # as torch aligns all


def _block(topology: Topology) -> int:
    rows = BLOCK_ROWS
    if topology.sizes[1] < BUSY_SUMS:
        rows = min(rows, NEAREST_CACHE // (4 * (topology.sizes[0] + 2 * topology.sizes[-1])))
    return max(1, rows // TILE)


def _tiled(patterns: Patterns) -> np.ndarray:
    datasets, outputs, rows = patterns.targets.shape
    columns = np.concatenate([each.numpy() for each in patterns], axis=1)
    columns = np.pad(columns, ((0, 0), (0, 0), (0, -rows % TILE)), mode="edge")
    columns[:, -outputs:, rows:] = 0
    tiles = aligned_empty(datasets, columns.shape[2] // TILE, columns.shape[1], TILE)
    tiles[:] = columns.reshape(datasets, columns.shape[1], -1, TILE).swapaxes(1, 2)
    return tiles


@cache
def _compiled(topology: Topology, loss: str) -> Any:
    signature = types.float32(FLOATS, FLOATS, types.int64, FLOATS)
    return routine(partial(_weighted_error, topology, loss), signature)


def _weighted_error(
    topology: Topology, loss: str, genome: Floats, tiles: Floats, count: Lanes, scratch: Floats
) -> Lanes:
    inputs, outputs = topology.sizes[0], topology.sizes[-1]
    error = getattr(formulas, ERROR_OF_LOSS[loss])
    halves = cycle([scratch, scratch + scratch_size(topology) // 2])
    total = Variable(constant(count.builder, 0.0, TILE))
    with loop(count.builder, count) as index:
        signal = tile = tiles + index * ((inputs + 2 * outputs) * TILE)
        for layer, result in zip(topology.layers(), halves, strict=False):
            dense(layer, genome + layer.offset, signal, result)
            signal = result
        shift = log_sum_exp(signal, outputs) if loss in SOFTMAX_LOSSES else 0.0
        with loop(count.builder, outputs) as unit:
            target, weight = tile_row(tile, unit + inputs), tile_row(tile, unit + inputs + outputs)
            total.set(total.get() + weight * error(tile_row(signal, unit) - shift, target))
    return total.get().fold(Lanes.__add__)


def dense(layer: Layer, weights: Floats, signal: Floats, result: Floats) -> None:
    zero, activation = constant(weights.builder, 0.0), getattr(formulas, layer.activation)
    for first, count in in_passes(weights.builder, layer.units, UNITS):
        own = [weights + first * layer.stride + unit * layer.stride for unit in range(count)]
        biases = [(each + layer.inputs).load() if layer.bias else zero for each in own]
        for unit, total in enumerate(weighted_sums(biases, own, 1, signal, layer.inputs)):
            (result + first * TILE + unit * TILE).store(activation(total))


def weighted_sums(
    starts: list[Lanes], weights: list[Floats], stride: int, signal: Floats, count: int
) -> list[Lanes]:
    """Sums over a tile's `count` values. They stay in registers, and each value is loaded once."""
    # A multiply-add waits for the one before, so a few long sums are each split into strands.
    strands = max(1, min(-(-BUSY_SUMS // len(starts)), count // SHORTEST_STRAND))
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


def log_sum_exp(signal: Floats, count: int) -> Lanes:
    peak, total = Variable(tile_row(signal, 0)), Variable(constant(signal.builder, 0.0, TILE))
    with loop(signal.builder, count) as unit:
        peak.set(formulas.at_least(peak.get(), tile_row(signal, unit)))
    with loop(signal.builder, count) as unit:
        total.set(total.get() + exp(tile_row(signal, unit) - peak.get()))
    return peak.get() + log(total.get())


def tile_row(signal: Floats, index: Lanes | int) -> Lanes:
    return (signal + index * TILE).load(TILE)
