"""A layer's sums on a tile of `[rows, units]`, as products on the tensor cores.

A member of a `Perturbed` population has no genome, so its weights are made as they are loaded.
"""

from dataclasses import dataclass
from typing import Any

import triton
import triton.language as tl

from neuroevo.backends.cuda.primitives import Array

# Where a layer's inputs are, as `[blocks, rows, pitch]`: in a data set's block, or in the
# individual's own. Or they are to be made from the run's: the first layer's Wx and each pair's Bx.
DATA, OWN, FIRST_PRODUCT = map(tl.constexpr, range(3))
# Three passes in TF32 keep float32's accuracy.
THREE_PASSES, TF32, HALF = map(tl.constexpr, range(3))


@dataclass(frozen=True)
class Dense:
    """A layer, as a kernel is compiled for it."""

    inputs: int
    units: int
    bias: int
    offset: int  # in a genome
    genes: int
    rank: int  # 0 unless the population is `Perturbed`
    place: int  # in a factor
    width: int  # of a factor
    inputs_at_once: int
    units_at_once: int
    precision: int


@triton.constexpr_function
def layer_at(layers: Any, depth: int) -> Dense:
    """`layers` are tuples of numbers, since Triton 3.6 cannot hold a `Dense` in a tuple."""
    return Dense(*layers[depth])


@triton.jit
def member_of(
    genomes: Array, factors: Array, individual: Array, individuals: Array, layer: tl.constexpr
) -> Array:
    """Its genome or its mean, its factors, and their sign."""
    if layer.rank:
        genomes += individual // individuals * layer.genes
        factors += individual // 2 * (layer.rank * layer.width)
    else:
        genomes += individual * layer.genes
    return genomes, factors, tl.where(individual % 2 == 0, 1.0, -1.0)


@triton.jit
def block_of(instance: Array, individual: Array, individuals: Array, source: tl.constexpr) -> Array:
    block = individual if source == OWN else individual // individuals
    if source == DATA:
        block = tl.load(instance + block)
    return block


@triton.jit
def sums_from_memory(
    member: Array,
    rows: Array,
    pair: Array,
    unit: Array,
    layer: tl.constexpr,
    source: tl.constexpr,
    hidden: tl.constexpr,
) -> Array:
    """`rows` point at each row's inputs. Those pass in strips, so there may be any number."""
    sums = biases(member, unit, layer, rows.shape[0])
    for first in range(0, layer.inputs, layer.inputs_at_once):
        column = first + tl.arange(0, layer.inputs_at_once)
        real = column[None, :] < layer.inputs
        values = tl.load(rows + column[None, :], real, 0.0)
        if source == FIRST_PRODUCT:
            for each in tl.static_range(tl.constexpr(layer.rank)):
                seen = member[2] * tl.load(rows + layer.inputs + pair * layer.rank + each)
                values += seen * tl.load(
                    member[1] + each * layer.width + column[None, :], real, 0.0
                )
            values = hidden(values)
        sums = add_inputs(sums, member, values, column, unit, layer)
    return sums


@triton.jit
def biases(member: Array, unit: Array, layer: tl.constexpr, rows: tl.constexpr) -> Array:
    sums = tl.zeros((rows, unit.shape[0]), tl.float32)
    if layer.bias:
        last = tl.full((1, 1), layer.inputs, tl.int32)
        sums += _weights(member, last, last > 0, unit[None, :], layer)
    return sums


@triton.jit
def add_inputs(
    sums: Array, member: Array, values: Array, column: Array, unit: Array, layer: tl.constexpr
) -> Array:
    """`sums` plus the weighted `values`, which are the inputs numbered `column`."""
    real = column < layer.inputs
    if tl.constexpr(layer.inputs) % column.shape[0]:  # a weight of 0 would not silence a NaN
        values = tl.where(real[None, :], values, 0.0)
    if unit.shape[0] == 1:
        weights = _weights(member, column[None, :], real[None, :], unit[None, :], layer)
        sums += tl.sum(values * weights, 1, keep_dims=True)
    else:
        weights = _weights(member, column[:, None], real[:, None], unit[None, :], layer)
        sums = add_product(sums, values, weights, layer.precision)
    return sums


@triton.jit
def add_product(sums: Array, left: Array, right: Array, precision: tl.constexpr) -> Array:
    if precision == HALF:
        sums = tl.dot(left.to(tl.float16), right.to(tl.float16), sums)
    elif precision == TF32:
        sums = tl.dot(left, right, sums, input_precision="tf32")
    else:
        sums = tl.dot(left, right, sums, input_precision="tf32x3")
    return sums


@triton.jit
def _weights(member: Array, column: Array, real: Array, unit: Array, layer: tl.constexpr) -> Array:
    genome, factors, sign = member
    place = genome + layer.offset + unit * (layer.inputs + layer.bias) + column
    weights = tl.load(place, real & (unit < layer.units), 0.0)
    for each in tl.static_range(tl.constexpr(layer.rank)):
        own = factors + each * layer.width + layer.place
        a = sign * tl.load(own + unit, unit < layer.units, 0.0)
        weights += a * tl.load(own + layer.units + column, real, 0.0)
    return weights
