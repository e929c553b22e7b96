"""Backpropagation for one genome, as float32 matrix products on a program's scratch area.

The area is `[lines, rows]`: the targets, their weights, and then each layer from `places[layer]`
on. The activations' slopes follow, laid out alike. Every sum runs in the order of its terms, so no
choice of tiles changes a bit.
"""

import triton
import triton.language as tl

from neuroevo.backends.cuda.primitives import STRIP, Array, at_least, learning, mutations


@triton.jit
def add_gradient(
    genome: Array,
    gradient: Array,
    scratch: Array,
    sizes: tl.constexpr,
    offsets: tl.constexpr,
    places: tl.constexpr,
    bias: tl.constexpr,
    hidden: tl.constexpr,
    output: tl.constexpr,
    normalisation: tl.constexpr,
    error_slope: tl.constexpr,
    rows: tl.constexpr,
) -> None:
    depth: tl.constexpr = len(sizes) - 1
    apart: tl.constexpr = (places[depth] + sizes[depth] + 1) * rows  # an activation and its slope
    lanes = scratch + tl.arange(0, rows)[None, :]
    for layer in tl.static_range(depth):
        weights, signal = genome + offsets[layer], lanes + places[layer] * rows
        result = lanes + places[layer + 1] * rows
        if layer < depth - 1:
            _dense(weights, signal, result, apart, sizes[layer] + bias, sizes[layer + 1], hidden)
        else:
            _dense(weights, signal, result, apart, sizes[layer] + bias, sizes[layer + 1], output)
    # From here on, a layer's slopes become those of the loss in the layer's sums.
    _output_slopes(lanes, result, apart, sizes[depth], normalisation == "softmax", error_slope)
    for layer in tl.static_range(depth - 1, -1, -1):
        below, above = scratch + places[layer] * rows, scratch + places[layer + 1] * rows + apart
        own, weights = gradient + offsets[layer], genome + offsets[layer]
        _weight_slopes(own, below, above, sizes[layer] + bias, sizes[layer + 1], rows)
        if layer > 0:
            _input_slopes(weights, below + apart, above, sizes[layer], sizes[layer + 1], bias, rows)


@triton.jit
def step_genes(
    learners: Array,
    learner: Array,
    at: Array,
    inside: Array,
    gradient: Array,
    step: Array,
    limits: Array,
    optimizer: tl.constexpr,
) -> None:
    """The optimiser's step for those of a learner's genes that are `at` these places."""
    inertia, floor, ceiling = limits
    rate = tl.load(learners.learning_rate + learner)
    decay = tl.load(learners.weight_decay + learner)
    value, used = tl.load(learners.genomes + at, inside), tl.load(learners.in_use + at, inside)
    direction, velocity, variance = optimizer(
        gradient,
        tl.load(learners.velocity + at, inside),
        tl.load(learners.variance + at, inside),
        tl.load(learners.age + learner) + step,
        inertia,
    )
    value = mutations.clamp(learning.stepped(value, direction, rate, decay), floor, ceiling)
    tl.debug_barrier()  # the compiler may share the loads and the stores out differently
    tl.store(learners.genomes + at, value * used, inside)
    tl.store(learners.velocity + at, velocity, inside)
    tl.store(learners.variance + at, variance, inside)


@triton.constexpr_function
def _tile(count: int) -> int:
    return 16 if count <= 16 else 32 if count <= 32 else 64


@triton.jit
def _dense(
    weights: Array,
    signal: Array,
    result: Array,
    apart: tl.constexpr,
    stride: tl.constexpr,
    units: tl.constexpr,
    activation: tl.constexpr,
) -> None:
    rows: tl.constexpr = signal.shape[1]
    for first in range(0, units, _tile(units)):
        unit = first + tl.arange(0, _tile(units))[:, None]
        sums = tl.zeros((_tile(units), rows), tl.float32)
        sums = _product(sums, weights + unit * stride, 1, unit < units, signal, rows, True, stride)
        value, slope = activation(sums)
        tl.store(result + unit * rows, value, unit < units)
        tl.store(result + unit * rows + apart, slope, unit < units)
    tl.debug_barrier()


@triton.jit
def _output_slopes(
    targets: Array,
    outputs: Array,
    apart: tl.constexpr,
    units: tl.constexpr,
    softmax: tl.constexpr,
    error_slope: tl.constexpr,
) -> None:
    rows: tl.constexpr = outputs.shape[1]
    shift = _log_sum_exp(outputs, units) if softmax else 0.0
    for first in range(0, units, STRIP):
        unit = first + tl.arange(0, STRIP)[:, None]
        value = tl.load(outputs + unit * rows, unit < units)
        slope = error_slope(value - shift, tl.load(targets + unit * rows, unit < units))
        slope *= tl.load(targets + (units + unit) * rows, unit < units)
        slope *= tl.load(outputs + unit * rows + apart, unit < units)
        tl.debug_barrier()
        tl.store(outputs + unit * rows + apart, slope, unit < units)
    tl.debug_barrier()


@triton.jit
def _log_sum_exp(outputs: Array, units: tl.constexpr) -> Array:
    peak = tl.load(outputs)
    for unit in range(1, units):
        peak = at_least(peak, tl.load(outputs + unit * outputs.shape[1]))
    total = tl.zeros_like(peak)
    for unit in range(units):
        total += tl.exp(tl.load(outputs + unit * outputs.shape[1]) - peak)
    return peak + tl.log(total)


@triton.jit
def _weight_slopes(
    gradient: Array,
    signal: Array,
    slopes: Array,
    stride: tl.constexpr,
    units: tl.constexpr,
    rows: tl.constexpr,
) -> None:
    for first_unit in range(0, units, _tile(units)):
        for first in range(0, stride, _tile(stride)):
            unit = first_unit + tl.arange(0, _tile(units))[:, None]
            column = first + tl.arange(0, _tile(stride))[None, :]
            place, inside = gradient + unit * stride + column, (unit < units) & (column < stride)
            left, right = slopes + unit * rows, signal + column * rows
            sums = tl.load(place, inside, 0.0)
            sums = _product(sums, left, 1, unit < units, right, 1, column < stride, rows)
            tl.store(place, sums, inside)
    tl.debug_barrier()


@triton.jit
def _input_slopes(
    weights: Array,
    below: Array,
    slopes: Array,
    inputs: tl.constexpr,
    units: tl.constexpr,
    bias: tl.constexpr,
    rows: tl.constexpr,
) -> None:
    lane = tl.arange(0, rows)[None, :]
    for first in range(0, inputs, _tile(inputs)):
        column = first + tl.arange(0, _tile(inputs))[:, None]
        place, inside = below + column * rows + lane, column < inputs
        sums = tl.zeros((_tile(inputs), rows), tl.float32)
        sums = _product(
            sums, weights + column, inputs + bias, inside, slopes + lane, rows, True, units
        )
        sums *= tl.load(place, inside)
        tl.debug_barrier()
        tl.store(place, sums, inside)
    tl.debug_barrier()


@triton.jit
def _product(
    sums: Array,
    left: Array,
    left_step: tl.constexpr,
    left_inside: Array,
    right: Array,
    right_step: tl.constexpr,
    right_inside: Array,
    terms: tl.constexpr,
) -> Array:
    """`sums` plus a matrix product. `left` and `right` point at its first column and first row."""
    for first in range(0, terms, STRIP):
        across, down = first + tl.arange(0, STRIP)[None, :], first + tl.arange(0, STRIP)[:, None]
        factors = tl.load(left + across * left_step, (across < terms) & left_inside, 0.0)
        values = tl.load(right + down * right_step, (down < terms) & right_inside, 0.0)
        sums = tl.dot(factors, values, sums, input_precision="ieee")
    return sums
