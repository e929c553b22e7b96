"""A larger network's loss: a program takes a few tiles of rows through one individual's layers.

The activations stay on the chip. Layers that are too wide for that come first, one at a time,
through memory.
"""

import triton
import triton.language as tl

from neuroevo.backends.cuda.primitives import Array, finite_or_worst, to_int64
from neuroevo.backends.cuda.products import (
    add_inputs,
    biases,
    block_of,
    layer_at,
    member_of,
    sums_from_memory,
)


@triton.jit(
    do_not_specialize=["first", "slots", "individuals", "length"],
    do_not_specialize_on_alignment=["genomes", "factors", "instance", "sums"],
)
def score_wide(
    genomes: Array,
    factors: Array,
    signal: Array,
    instance: Array,
    table: Array,
    sums: Array,
    first: tl.int64,
    slots: tl.int32,
    individuals: tl.int32,
    length: tl.int32,
    layers: tl.constexpr,
    source: tl.constexpr,
    pitch: tl.constexpr,
    rows: tl.constexpr,
    hidden: tl.constexpr,
    output: tl.constexpr,
    error: tl.constexpr,
    normalisation: tl.constexpr,
    columns: tl.constexpr,
    targets: tl.constexpr,
    tiles: tl.constexpr,
) -> None:
    """`sums[span, slot]`: the error of individual `first + slot` on `tiles` of `length` tiles.

    A row of the `table` has that many `columns`, with targets and then weights from `targets` on.
    """
    last: tl.constexpr = layer_at(layers, len(layers) - 1)
    spans = tl.cdiv(length, tiles)
    span, slot = tl.program_id(0) % spans, tl.program_id(0) // spans
    individual = first + slot
    member = member_of(genomes, factors, individual, individuals, last)
    dataset, pair = tl.load(instance + individual // individuals), individual % individuals // 2
    signal += block_of(instance, individual, individuals, source) * length * (rows * pitch)
    table += dataset * length * (rows * columns)
    unit = tl.arange(0, last.units_at_once)[None, :]
    real = unit < last.units
    total = tl.zeros((rows,), tl.float32)
    # With a fixed count and no stores, the compiler loads a small network's weights only once.
    for turn in range(tiles):
        tile = span * tiles + turn
        start, row = to_int64(tl.minimum(tile, length - 1)) * rows, tl.arange(0, rows)[:, None]
        inputs = signal + start * pitch + row * pitch
        outputs = output(_last_sums(member, inputs, pair, layers, source, hidden))
        own = table + start * columns + row * columns + targets + unit
        errors = error(_normalised(outputs, unit, last.units, normalisation), tl.load(own, real))
        errors *= tl.load(own + last.units, real)
        total += tl.sum(tl.where(real & (tile < length), errors, 0.0), 1)
    tl.store(sums + to_int64(span) * slots + slot, finite_or_worst(tl.sum(total)))


@triton.jit(
    do_not_specialize=["individuals", "length"],
    do_not_specialize_on_alignment=["genomes", "factors", "instance"],
)
def activate_layer(
    genomes: Array,
    factors: Array,
    signal: Array,
    instance: Array,
    results: Array,
    individuals: tl.int32,
    length: tl.int32,
    layer: tl.constexpr,
    source: tl.constexpr,
    pitch: tl.constexpr,
    rows: tl.constexpr,
    hidden: tl.constexpr,
    activation: tl.constexpr,
) -> None:
    """`results` are the activations `[individuals, rows, units]`, and perhaps their slopes."""
    strips: tl.constexpr = (layer.units + layer.units_at_once - 1) // layer.units_at_once
    tile, strip = to_int64(tl.program_id(0) % length), tl.program_id(0) // length % strips
    individual = to_int64(tl.program_id(0) // length // strips)
    member = member_of(genomes, factors, individual, individuals, layer)
    block = block_of(instance, individual, individuals, source)
    row = tl.arange(0, rows)[:, None]
    unit = strip * layer.units_at_once + tl.arange(0, layer.units_at_once)
    inputs = signal + (block * length + tile) * (rows * pitch) + row * pitch
    pair = individual % individuals // 2
    values = activation(sums_from_memory(member, inputs, pair, unit, layer, source, hidden))
    start, real = (individual * length + tile) * (rows * layer.units), unit[None, :] < layer.units
    place = row * layer.units + unit[None, :]
    if len(results) == 1:
        tl.store(results[0] + start + place, values, real)
    else:
        tl.store(results[0] + start + place, values[0], real)
        tl.store(results[1] + start + place, values[1], real)


@triton.jit
def _last_sums(
    member: Array,
    inputs: Array,
    pair: Array,
    layers: tl.constexpr,
    source: tl.constexpr,
    hidden: tl.constexpr,
) -> Array:
    rows: tl.constexpr = inputs.shape[0]
    first: tl.constexpr = layer_at(layers, 0)
    strip = tl.arange(0, first.units_at_once)
    if len(layers) == 1:
        sums = sums_from_memory(member, inputs, pair, strip, first, source, hidden)
    else:
        # Each strip of the first layer goes straight into the next, so it may be any width.
        second: tl.constexpr = layer_at(layers, 1)
        unit = tl.arange(0, second.units_at_once)
        sums = biases(member, unit, second, rows)
        for start in range(0, first.units, first.units_at_once):
            values = sums_from_memory(member, inputs, pair, start + strip, first, source, hidden)
            sums = add_inputs(sums, member, hidden(values), start + strip, unit, second)
        for depth in tl.static_range(2, len(layers)):
            sums = _next_sums(member, hidden(sums), layer_at(layers, depth))
    return sums


@triton.jit
def _next_sums(member: Array, values: Array, layer: tl.constexpr) -> Array:
    column, unit = tl.arange(0, values.shape[1]), tl.arange(0, layer.units_at_once)
    sums = biases(member, unit, layer, values.shape[0])
    return add_inputs(sums, member, values, column, unit, layer)


@triton.jit
def _normalised(outputs: Array, unit: Array, units: tl.constexpr, rule: tl.constexpr) -> Array:
    real = unit < units
    if rule == "hardmax":  # 1 for the first largest output, and NaN stays NaN
        peak = tl.max(tl.where(real, outputs, -float("inf")), 1, keep_dims=True)
        winner = tl.min(tl.where(real & (outputs == peak), unit, units), 1, keep_dims=True)
        outputs = tl.where(unit == winner, 1.0, 0.0) + 0.0 * outputs
    elif rule == "softmax":
        outputs -= tl.max(tl.where(real, outputs, -float("inf")), 1, keep_dims=True)
        outputs -= tl.log(tl.sum(tl.where(real, tl.exp(outputs), 0.0), 1, keep_dims=True))
    return outputs
