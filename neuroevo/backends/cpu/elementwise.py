"""Torch's elementwise ops on vector registers."""

import math
import operator
from collections.abc import Callable
from functools import partial

import torch
from llvmlite import ir

from neuroevo.backends.cpu.lanes import FLOAT32, FLOAT64, INT32, INT64, Lanes, Variable, where
from neuroevo.backends.cpu.primitives import FUNCTIONS

BYTE = ir.IntType(8)  # holds a truth as 0 or 1
ELEMENTS = {
    torch.bool: BYTE,
    torch.int32: INT32,
    torch.int64: INT64,
    torch.float32: FLOAT32,
    torch.float64: FLOAT64,
}


class Exact(Lanes):
    """Rounds after every op, so that a result does not depend on which ops share a loop."""

    FLAGS = ()


def converted(x: Lanes, dtype: torch.dtype) -> Lanes:
    element = ELEMENTS[dtype]
    x = ~(x == 0) if element == BYTE and x.element != ir.IntType(1) else x
    x = x.cast(BYTE, "zext") if x.element == ir.IntType(1) else x
    return Exact(x.builder, x.cast(element).value)


def neutral(name: str, element: ir.Type) -> ir.Constant:
    """What a reduction by that op starts from."""
    most = 2 ** (element.width - 1) - 1 if isinstance(element, ir.IntType) else math.inf
    return element({"add": 0, "minimum": most, "maximum": -most - 1}[name])


def _intrinsic(name: str, *operands: Lanes) -> Lanes:
    """Those that are no instruction call the C library, lane by lane."""
    return operands[0].call(f"llvm.{name}.{{type}}", *(each.value for each in operands))


def _rounded(name: str, x: Lanes) -> Lanes:
    return _intrinsic(name, x) if x.is_float else x


def _log(x: Lanes) -> Lanes:
    """Normal draws take many, so those of float32 are in vectors."""
    return (
        FUNCTIONS["log"](Lanes(x.builder, x.value))
        if x.element == FLOAT32
        else _intrinsic("log", x)
    )


def _pow(base: Lanes, exponent: Lanes) -> Lanes:
    wide = base.element if base.is_float else FLOAT64
    return _intrinsic("pow", base.cast(wide), exponent.cast(wide))


def _of_integers(instruction: str, a: Lanes, b: Lanes) -> Lanes:
    """An idle lane's divisor is 0, which would end the process."""
    return a.like(getattr(a.builder, instruction)(a.value, where(b == 0, 1, b).value))


def _fmod(a: Lanes, b: Lanes) -> Lanes:
    if not a.is_float:
        return _of_integers("srem", a, b)
    result, within = Variable(a), _intrinsic("fabs", a) < _intrinsic("fabs", b)
    with a.builder.if_then((~within).any().value):  # the library's is slow, and seldom needed
        result.set(a.like(a.builder.frem(a.value, b.value)))
    return result.get()


def _keeping_nan(compare: Callable[[Lanes, Lanes], Lanes], a: Lanes, b: Lanes) -> Lanes:
    """The first choice is one instruction, which keeps a NaN of `a`. All bits set are NaN too."""
    extreme = where(compare(b, a), b, a)
    if not a.is_float:
        return extreme
    bits = INT32 if a.element == FLOAT32 else INT64
    return (extreme.cast(bits, "bitcast") | (~(b == b)).cast(bits)).cast(a.element, "bitcast")


# Each gets operands of one type and width.
OPERATIONS: dict[str, Callable[..., Lanes]] = {
    "copy": lambda x: x,
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg", "lshift", "rshift")},
    **{name: getattr(operator, name) for name in ("eq", "lt", "le", "gt", "ge")},
    **{name: partial(_intrinsic, name) for name in ("sqrt", "exp", "sin", "cos", "tanh")},
    "ne": lambda a, b: ~(a == b),
    "div": lambda a, b: a / b if a.is_float else _of_integers("sdiv", a, b),
    "fmod": _fmod,
    "pow": _pow,
    "log": _log,
    "abs": lambda x: _intrinsic("fabs", x) if x.is_float else where(x < 0, -x, x),
    "copysign": partial(_intrinsic, "copysign"),
    "floor": partial(_rounded, "floor"),
    "ceil": partial(_rounded, "ceil"),
    "round": partial(_rounded, "rint"),
    "minimum": partial(_keeping_nan, operator.lt),
    "maximum": partial(_keeping_nan, operator.gt),
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "where": lambda condition, a, b: where(condition == 0, b, a),
}
