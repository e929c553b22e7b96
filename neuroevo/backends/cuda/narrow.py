"""A small network's loss: a thread takes a row or two, with every weight in a register.

The network is unrolled over tuples of blocks, so nothing is padded and nothing leaves a thread
until the final sum.
"""

import triton
import triton.language as tl

from neuroevo.backends.cuda.primitives import WARP, Array, at_least, finite_or_worst, to_int64

INDIVIDUALS = tl.constexpr(4)  # per program
TILES = tl.constexpr(16)  # of WARP rows each, per program: enough to repay loading the weights


@triton.jit(
    do_not_specialize=["first", "slots", "individuals", "length"],
    do_not_specialize_on_alignment=["genomes", "instance", "sums"],
)
def score_narrow(
    genomes: Array,
    instance: Array,
    tiles: Array,
    sums: Array,
    first: tl.int64,
    slots: tl.int32,
    individuals: tl.int32,
    length: tl.int32,
    sizes: tl.constexpr,
    offsets: tl.constexpr,
    bias: tl.constexpr,
    hidden: tl.constexpr,
    output: tl.constexpr,
    error: tl.constexpr,
    normalisation: tl.constexpr,
) -> None:
    """`sums[span, slot]`: the error of individual `first + slot` on a span of `length` tiles."""
    depth: tl.constexpr = len(sizes) - 1
    inputs: tl.constexpr = sizes[0]
    outputs: tl.constexpr = sizes[depth]
    genes: tl.constexpr = offsets[depth]
    groups = tl.cdiv(slots, INDIVIDUALS)
    span = tl.program_id(0) // groups
    slot = tl.program_id(0) % groups * INDIVIDUALS + tl.arange(0, INDIVIDUALS)[:, None]
    individual = first + tl.minimum(slot, slots - 1)
    genome = genomes + individual * genes
    weights: Array = ()
    for gene in tl.static_range(genes):
        weights += (tl.load(genome + gene),)

    tile = span * TILES
    last = tl.minimum(tile + TILES, length)
    start = tl.load(instance + individual // individuals) * length
    total = tl.zeros((INDIVIDUALS, WARP), tl.float32)
    while tile < last:
        row = tiles + (start + tile) * ((inputs + 2 * outputs) * WARP) + tl.arange(0, WARP)[None, :]
        signal: Array = ()
        for column in tl.static_range(inputs):
            signal += (tl.load(row + column * WARP),)
        for layer in tl.static_range(depth - 1):
            signal = dense(signal, weights, offsets[layer], sizes[layer + 1], bias, hidden)
        signal = dense(signal, weights, offsets[depth - 1], outputs, bias, output)
        if normalisation == "softmax":
            signal = _log_softmax(signal)
        elif normalisation == "hardmax":
            signal = _hardmax(signal)
        for unit in tl.static_range(outputs):
            target = tl.load(row + (inputs + unit) * WARP)
            total += tl.load(row + (inputs + outputs + unit) * WARP) * error(signal[unit], target)
        tile += 1
    loss = finite_or_worst(tl.sum(total, 1, keep_dims=True))
    tl.store(sums + to_int64(span) * slots + slot, loss, slot < slots)


@triton.jit
def dense(
    signal: Array,
    weights: Array,
    offset: tl.constexpr,
    units: tl.constexpr,
    bias: tl.constexpr,
    activation: tl.constexpr,
) -> Array:
    result: Array = ()
    for unit in tl.static_range(units):
        result += (activation(_unit(signal, weights, offset + unit * (len(signal) + bias), bias)),)
    return result


@triton.jit
def _unit(signal: Array, weights: Array, offset: tl.constexpr, bias: tl.constexpr) -> Array:
    total = weights[offset] * signal[0]
    if bias:
        total += weights[offset + len(signal)]
    for column in tl.static_range(1, len(signal)):
        total += weights[offset + column] * signal[column]
    return total


@triton.jit
def _log_softmax(signal: Array) -> Array:
    peak = signal[0]
    for unit in tl.static_range(1, len(signal)):
        peak = at_least(peak, signal[unit])
    total = tl.zeros_like(peak)
    for unit in tl.static_range(len(signal)):
        total += tl.exp(signal[unit] - peak)
    result: Array = ()
    for unit in tl.static_range(len(signal)):
        result += (signal[unit] - peak - tl.log(total),)
    return result


@triton.jit
def _hardmax(signal: Array) -> Array:
    """1 for the first largest output and 0 for the others. NaN stays NaN."""
    peak, winner = signal[0], tl.zeros(signal[0].shape, tl.int32)
    for unit in tl.static_range(1, len(signal)):
        winner = tl.where(signal[unit] > peak, unit, winner)
        peak = at_least(peak, signal[unit])
    result: Array = ()
    for unit in tl.static_range(len(signal)):
        result += (tl.where(winner == unit, 1.0, 0.0) + 0.0 * signal[unit],)
    return result
