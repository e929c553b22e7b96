"""The shared formulas on CPU vector registers."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir

from neuroevo.backends.cpu.lanes import FLOAT32, INT32, INT64, Lanes, where
from neuroevo.formulas import bind

# 2ᶠ ≈ (f² + EVEN + ODD f) / (f² + EVEN - ODD f), fitted for the least largest error on |f| ≤ ½.
PADE_EVEN, PADE_ODD = 25.039107, 8.6778389


def _polynomial(x: Lanes, function: Callable[..., Any], degree: int, *domain: float) -> Lanes:
    """`function` on `domain`, by interpolation at Chebyshev points, which is close to minimax."""
    fit = np.polynomial.Chebyshev.interpolate(function, degree, domain)
    *rest, result = fit.convert(kind=np.polynomial.Polynomial).coef.tolist()
    for coefficient in reversed(rest):
        result = x * result + coefficient
    return result


def _powers_of_two(x: Lanes, gain: float) -> tuple[Lanes, Lanes]:
    """exp(gain · x) as 2ⁿ · 2ᶠ with whole n and |f| ≤ ½: returns 2ⁿ and f. It never overflows."""
    gain *= math.log2(math.e)
    x = formulas.clamp(x, -120 / abs(gain), 120 / abs(gain))
    # Adding 1.5 · 2²³ rounds to a whole number, and leaves it with its bias in the lowest bits.
    rounder = 1.5 * 2**23 + 127
    rounded = x * gain + rounder
    power = (rounded.cast(INT32, "bitcast") << 23).cast(FLOAT32, "bitcast")
    return power, x * gain - (rounded - rounder)


def exp(x: Lanes) -> Lanes:
    power, fraction = _powers_of_two(x, 1.0)
    # The domain is lopsided so that no interpolation point falls on 0 / 0.
    slope = _polynomial(fraction, lambda f: np.expm1(f * math.log(2)) / f, 4, -0.5, 0.5001)
    return (fraction * slope + 1.0) * power


def logistic(x: Lanes, gain: float) -> Lanes:
    """To 3e-7. With 2ᶠ as a ratio of quadratics, the one division serves both."""
    power, fraction = _powers_of_two(x, -gain)
    even = fraction * fraction + PADE_EVEN
    denominator = even - PADE_ODD * fraction
    return denominator / (denominator + power * (PADE_ODD * fraction + even))


def log(x: Lanes) -> Lanes:
    """For positive x: n ln 2 + ln m, with whole n and √½ ≤ m < √2."""
    bits = x.cast(INT32, "bitcast")
    exponent = (bits - int(np.float32(math.sqrt(0.5)).view(np.int32))) >> 23
    excess = (bits - (exponent << 23)).cast(FLOAT32, "bitcast") - 1.0
    slope = _polynomial(excess, lambda m: np.log1p(m) / m, 8, math.sqrt(0.5) - 1, math.sqrt(2) - 1)
    return exponent.cast(FLOAT32) * math.log(2) + excess * slope


def _cast(element: ir.Type) -> Callable[[Lanes | int], Lanes | int]:
    return lambda x: x.cast(element) if isinstance(x, Lanes) else x


formulas = bind(
    {
        "exp": exp,
        "log": log,
        "logistic": logistic,
        "sqrt": lambda x: x.call("llvm.sqrt.{type}"),
        "absolute": lambda x: x.call("llvm.fabs.{type}"),
        "where": where,
        "at_least": lambda x, floor: where(x < floor, floor, x),
        "at_most": lambda x, ceiling: where(x > ceiling, ceiling, x),
        "to_float32": _cast(FLOAT32),
        "to_int32": _cast(INT32),
        "to_int64": _cast(INT64),
    }
)
