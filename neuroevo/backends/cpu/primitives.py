"""The shared formulas on CPU vector registers."""

import math
from collections.abc import Callable

import numpy as np
from llvmlite import ir

from neuroevo.backends.cpu.compiling import has_wide_vectors
from neuroevo.backends.cpu.lanes import FLOAT32, INT32, INT64, WIDTH, Lanes, Pointer, fused, where
from neuroevo.formulas import bind

# 2ᶠ ≈ (f² + EVEN + ODD f) / (f² + EVEN - ODD f), fitted for the least largest error on |f| ≤ ½.
PADE_EVEN, PADE_ODD = 25.039107, 8.6778389


def at_least(x: Lanes, floor: Lanes | float) -> Lanes:
    return where(x < floor, floor, x)


def at_most(x: Lanes, ceiling: Lanes | float) -> Lanes:
    return where(x > ceiling, ceiling, x)


def _reduced(x: Lanes, gain: float) -> tuple[Lanes, float, Callable[[Lanes], Lanes]]:
    """Split exp(gain · x) into 2ⁿ · 2ᶠ, with whole n and |f| ≤ ½.

    Returns f plus a constant, that constant, and the function that multiplies by 2ⁿ.
    """
    gain *= math.log2(math.e)
    if has_wide_vectors() and x.width >= WIDTH:
        exponent = x * gain + 0.5
        fraction = _avx512("reduce", exponent, INT32(9))  # what rounding down would drop
        return fraction, 0.5, lambda value: _avx512("scalef", value, exponent)
    x = at_most(at_least(x, -120 / abs(gain)), 120 / abs(gain))
    # Adding 1.5 · 2²³ rounds to a whole number, and leaves it with its bias in the lowest bits.
    rounder = 1.5 * 2**23 + 127
    rounded = fused(x, gain, rounder)
    power = (rounded.cast(INT32, "bitcast") << 23).cast(FLOAT32, "bitcast")
    return fused(x, gain, rounder - rounded), 0.0, lambda value: value * power


def _avx512(name: str, x: Lanes, second: Lanes | ir.Constant) -> Lanes:
    if x.width > WIDTH:
        seconds = second.halves() if isinstance(second, Lanes) else (second, second)
        low, high = (_avx512(name, *pair) for pair in zip(x.halves(), seconds, strict=True))
        return low.joined(high)
    every_lane, usual_rounding = ir.IntType(WIDTH)(-1), INT32(4)
    operands = (x.value, getattr(second, "value", second), x.value, every_lane, usual_rounding)
    return x.call(f"llvm.x86.avx512.mask.{name}.ps.512", *operands)


def _exp_as_ratio(x: Lanes, gain: float) -> tuple[Lanes, Lanes]:
    """The numerator and denominator of exp(gain · x), to 5e-7."""
    fraction, centre, scale = _reduced(x, gain)

    def quadratic(odd: float) -> Lanes:
        if not centre:  # then the two share a term
            return fraction * odd + fused(fraction, fraction, PADE_EVEN)
        return (fraction + (odd - 2 * centre)) * fraction + (PADE_EVEN + centre * (centre - odd))

    return scale(quadratic(PADE_ODD)), quadratic(-PADE_ODD)


def exp(x: Lanes) -> Lanes:
    numerator, denominator = _exp_as_ratio(x, 1.0)
    return numerator / denominator


def _logistic(x: Lanes, gain: float) -> Lanes:
    numerator, denominator = _exp_as_ratio(x, -gain)
    return denominator / (denominator + numerator)  # one division serves both ratios


def log(x: Lanes) -> Lanes:
    """For positive x: n ln 2 + ln m, with whole n and √½ ≤ m < √2."""
    bits = x.cast(INT32, "bitcast")
    exponent = (bits - int(np.float32(math.sqrt(0.5)).view(np.int32))) >> 23
    excess = (bits - (exponent << 23)).cast(FLOAT32, "bitcast") - 1.0
    # ln(1 + e) / e, interpolated at Chebyshev points, which is close to the best polynomial.
    domain = (math.sqrt(0.5) - 1, math.sqrt(2) - 1)
    fit = np.polynomial.Chebyshev.interpolate(lambda e: np.log1p(e) / e, 8, domain)
    *rest, slope = fit.convert(kind=np.polynomial.Polynomial).coef.tolist()
    for coefficient in reversed(rest):
        slope = excess * slope + coefficient
    return exponent.cast(FLOAT32) * math.log(2) + excess * slope


def _cast(element: ir.Type) -> Callable[[Lanes | int], Lanes | int]:
    return lambda x: x.cast(element) if isinstance(x, Lanes) else x


def _checked_log(x: Lanes) -> Lanes:
    """`log`, for any x. A denormal number counts as the smallest normal one."""
    regular = where(x < math.inf, log(at_least(x, 2.0**-126)), x)
    return where(x > 0.0, regular, where(x == 0.0, -math.inf, math.nan))


def _keeping_nan(extreme: Callable[..., Lanes]) -> Callable[..., Lanes]:
    """A second operand that is no vector is a constant of the formula's, and so is not NaN."""
    return lambda a, b: (
        where(b == b, extreme(a, b), b) if getattr(b, "width", 1) > 1 else extreme(a, b)
    )


_SHARED: dict[str, Callable[..., Lanes]] = {
    "exp": exp,
    "sqrt": lambda x: x.call("llvm.sqrt.{type}"),
    "abs": lambda x: x.call("llvm.fabs.{type}"),
    "floor": lambda x: x.call("llvm.floor.{type}"),
    "where": where,
}
formulas = bind(
    _SHARED
    | {"log": log, "absolute": _SHARED["abs"], "at_least": at_least, "at_most": at_most}
    | {"to_float32": _cast(FLOAT32), "to_int32": _cast(INT32), "to_int64": _cast(INT64)}
)
# For traced programs.
FUNCTIONS = _SHARED | {
    "log": _checked_log,
    "minimum": _keeping_nan(at_most),
    "maximum": _keeping_nan(at_least),
    "sin": formulas.trigonometry.sin,
    "cos": formulas.trigonometry.cos,
    "sigmoid": lambda x: _logistic(x, 1.0),
    "tanh": lambda x: 2.0 * _logistic(x, 2.0) - 1.0,
}


def with_tables(tables: Pointer) -> dict[str, Callable[..., Lanes]]:
    return FUNCTIONS | {"take": lambda place: tables.gather(place.cast(INT32))}
