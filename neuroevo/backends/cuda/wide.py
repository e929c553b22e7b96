"""A larger network's loss: a program takes one tile of rows through one individual's layers.

Each layer is a float32 matrix product, and its activations stay in registers and shared memory.
"""

import triton
import triton.language as tl

from neuroevo.backends.cuda.primitives import STRIP, Array, finite_or_worst


@triton.jit(
    do_not_specialize=["first", "slots", "individuals", "length"],
    do_not_specialize_on_alignment=["genomes", "instance", "sums"],
)
def score_wide(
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
    padded: tl.constexpr,
    rows: tl.constexpr,
) -> None:
    """`sums[tile, slot]`: the error of individual `first + slot` on one of `length` tiles."""
    depth: tl.constexpr = len(sizes) - 1
    inputs: tl.constexpr = sizes[0]
    outputs: tl.constexpr = sizes[depth]
    individual = first + tl.program_id(0) % slots
    genome = genomes + individual * offsets[depth]
    tile = tl.load(instance + individual // individuals) * length + tl.program_id(0) // slots
    row = tiles + tile * ((inputs + 2 * outputs) * rows) + tl.arange(0, rows)[None, :]

    if depth == 1:
        signal = _first_layer(genome, row, tl.arange(0, padded[1]), inputs, outputs, bias)
    else:
        # Each strip of the first hidden layer goes straight into the next, so it may be any width.
        own, unit = genome + offsets[1], tl.arange(0, padded[2])
        signal = _biases(own, unit, row, sizes[1], sizes[2], bias)
        for strip in range(0, sizes[1], padded[1]):
            column = strip + tl.arange(0, padded[1])
            values = hidden(_first_layer(genome, row, column, inputs, sizes[1], bias))
            signal = _add_product(signal, own, unit, column, values, sizes[1], sizes[2], bias)
    for layer in tl.static_range(2, depth):
        own, unit = genome + offsets[layer], tl.arange(0, padded[layer + 1])
        values, column = hidden(signal), tl.arange(0, padded[layer])
        signal = _biases(own, unit, row, sizes[layer], sizes[layer + 1], bias)
        signal = _add_product(
            signal, own, unit, column, values, sizes[layer], sizes[layer + 1], bias
        )
    signal = output(signal)

    unit = tl.arange(0, padded[depth])[:, None]
    real = unit < outputs
    if normalisation == "hardmax":  # 1 for the first largest output, and NaN stays NaN
        peak = tl.max(tl.where(real, signal, -float("inf")), 0, keep_dims=True)
        winner = tl.min(tl.where(real & (signal == peak), unit, outputs), 0, keep_dims=True)
        signal = tl.where(unit == winner, 1.0, 0.0) + 0.0 * signal
    elif normalisation == "softmax":
        signal -= tl.max(tl.where(real, signal, -float("inf")), 0, keep_dims=True)
        signal -= tl.log(tl.sum(tl.where(real, tl.exp(signal), 0.0), 0, keep_dims=True))
    target = tl.load(row + (inputs + unit) * rows, real)
    weight = tl.load(row + (inputs + outputs + unit) * rows, real)
    loss = tl.sum(tl.sum(tl.where(real, weight * error(signal, target), 0.0), 0))
    tl.store(sums + tl.program_id(0), finite_or_worst(loss))


@triton.jit
def _first_layer(
    genome: Array,
    row: Array,
    unit: Array,
    inputs: tl.constexpr,
    units: tl.constexpr,
    bias: tl.constexpr,
) -> Array:
    """Some units' sums. The inputs pass in strips, so there may be any number of them."""
    sums = _biases(genome, unit, row, inputs, units, bias)
    for strip in range(0, inputs, STRIP):
        column = strip + tl.arange(0, STRIP)
        values = tl.load(row + column[:, None] * row.shape[1], column[:, None] < inputs)
        sums = _add_product(sums, genome, unit, column, values, inputs, units, bias)
    return sums


@triton.jit
def _biases(
    layer: Array,
    unit: Array,
    row: Array,
    inputs: tl.constexpr,
    units: tl.constexpr,
    bias: tl.constexpr,
) -> Array:
    biases = tl.zeros((unit.shape[0], 1), tl.float32)
    if bias:
        biases = tl.load(layer + unit * (inputs + 1) + inputs, unit < units, 0.0)[:, None]
    return tl.broadcast_to(biases, (unit.shape[0], row.shape[1]))


@triton.jit
def _add_product(
    sums: Array,
    layer: Array,
    unit: Array,
    column: Array,
    values: Array,
    inputs: tl.constexpr,
    units: tl.constexpr,
    bias: tl.constexpr,
) -> Array:
    real = (unit < units)[:, None] & (column < inputs)[None, :]
    weights = tl.load(layer + unit[:, None] * (inputs + bias) + column[None, :], real, 0.0)
    if tl.constexpr(inputs) % column.shape[0]:  # a weight of 0 would not silence a NaN
        values = tl.where(column[:, None] < inputs, values, 0.0)
    return tl.dot(weights, values, sums, input_precision="ieee")
