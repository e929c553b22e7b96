"""The shared formulas on Triton's blocks, and what else all kernels share."""

import math
from types import FunctionType
from typing import Any, TypeAlias

import torch
import triton
import triton.language as tl

from neuroevo.formulas import bind

Array: TypeAlias = tl.tensor  # Triton evaluates annotations, and takes only its own types

LOG2_E = tl.constexpr(math.log2(math.e))
# A block's last axis has this length, so that each of its rows is one warp's.
WARP = tl.constexpr(32)
STRIP = tl.constexpr(16)  # the shortest inner axis that tl.dot takes
INTERPRETED = tl.constexpr(triton.knobs.runtime.interpret)


def launch(kernel: Any, programs: int, *arguments: Any, **options: Any) -> None:
    """Run `kernel` where its tensors are, along the grid's first axis: the others are short."""
    with torch.cuda.device_of(next(each for each in arguments if torch.is_tensor(each))):
        kernel[(programs,)](*arguments, **options, enable_fp_fusion=True)


@triton.jit
def logistic(x: Array, gain: tl.constexpr) -> Array:
    root = tl.rsqrt(1.0 + tl.exp2(x * (-gain * LOG2_E)))
    return root * root  # two instructions, where a division takes five


@triton.jit
def approximate_tanh(x: Array) -> Array:
    """To about 5e-4, in one instruction, which the interpreter does not have."""
    if INTERPRETED:
        y = 2.0 * logistic(x, 2.0) - 1.0
    else:
        y = tl.inline_asm_elementwise("tanh.approx.f32 $0, $1;", "=f,f", [x], tl.float32, True, 1)
    return y


@triton.jit
def at_least(x: Array, floor: Array) -> Array:
    return tl.maximum(x, floor, propagate_nan=tl.PropagateNan.ALL)


@triton.jit
def at_most(x: Array, ceiling: Array) -> Array:
    return tl.minimum(x, ceiling, propagate_nan=tl.PropagateNan.ALL)


@triton.jit
def to_float32(x: Array) -> Array:
    return tl.cast(x, tl.float32)


@triton.jit
def to_int32(x: Array) -> Array:
    return tl.cast(x, tl.int32)


@triton.jit
def to_int64(x: Array) -> Array:
    return tl.cast(x, tl.int64)


# The interpreter swaps Triton's built-ins by name, so the formulas must not hold the originals.
@triton.jit
def exp(x: Array) -> Array:
    return tl.exp(x)


@triton.jit
def log(x: Array) -> Array:
    return tl.log(x)


@triton.jit
def sqrt(x: Array) -> Array:
    return tl.sqrt(x)


@triton.jit
def absolute(x: Array) -> Array:
    return tl.abs(x)


@triton.jit
def floor(x: Array) -> Array:
    return tl.floor(x)


@triton.jit
def where(condition: Array, chosen: Array, otherwise: Array) -> Array:
    return tl.where(condition, chosen, otherwise)


@triton.jit
def finite_or_worst(loss: Array) -> Array:
    return tl.where(tl.abs(loss) < float("inf"), loss, float("inf"))


@triton.jit
def loaded(arrays: Array, index: Array) -> Array:
    """One value from each of a tuple of arrays."""
    values: Array = ()
    for field in tl.static_range(len(arrays)):
        values += (tl.load(arrays[field] + index),)
    return values


def _jit(formula: FunctionType) -> Any:
    # Triton reads a formula's source, annotations too, and its interpreter looks for `tl`.
    formula.__globals__.update(Array=Array, Rule=tl.constexpr, tl=tl)
    return triton.jit(formula)


def _constant(value: float) -> Any:
    # The interpreter cannot add a block to a constexpr, and needs none.
    return value if INTERPRETED else tl.constexpr(value)


formulas = bind(globals(), wrap_function=_jit, wrap_constant=_constant)
# A kernel may name the attributes of these, as they are modules.
breeding, draws, learning, mutations = (
    formulas.breeding,
    formulas.draws,
    formulas.learning,
    formulas.mutations,
)
progress, ranking, trigonometry = formulas.progress, formulas.ranking, formulas.trigonometry
