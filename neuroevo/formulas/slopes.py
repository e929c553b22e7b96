"""The derivative of a traced function of one number, by the chain rule."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

from neuroevo.formulas import ops
from neuroevo.formulas.program import FUNCTIONS, Program
from neuroevo.formulas.tracing import Trace, Value

# An operation's slope in each operand, from its result and its operands. The rest are flat.
_SLOPES: dict[str, Callable[..., tuple[Any, ...]]] = {
    "add": lambda y, a, b: (1, 1),
    "subtract": lambda y, a, b: (1, -1),
    "multiply": lambda y, a, b: (b, a),
    "divide": lambda y, a, b: (1 / b, -y / b),
    "negate": lambda y, a: (-1,),
    "abs": lambda y, a: (ops.where(a > 0, 1, ops.where(a < 0, -1, 0)),),
    "sqrt": lambda y, a: (0.5 / y,),
    "exp": lambda y, a: (y,),
    "log": lambda y, a: (1 / a,),
    "sin": lambda y, a: (ops.cos(a),),
    "cos": lambda y, a: (-ops.sin(a),),
    "tanh": lambda y, a: (1 - y * y,),
    "sigmoid": lambda y, a: (y * (1 - y),),
}
# When these take their second last operand. The other's slope may be infinite, so it is not summed.
_CHOICES: dict[str, Callable[..., Any]] = {
    "where": lambda condition, a, b: condition,
    "minimum": lambda a, b: a < b,
    "maximum": lambda a, b: a > b,
}


@cache
def with_slope(program: Program) -> Program:
    """A program whose outputs are the function's value and its slope."""
    trace, slopes = Trace(), dict[int, Any]()
    x = trace.input(0)
    slopes[x.place] = 1

    def differentiated(name: str) -> Callable[..., Value]:
        def apply(*operands: Any) -> Value:
            result = trace.record(name, *operands)
            inner = [slopes.get(getattr(each, "place", -1), 0) for each in operands]
            if name in _CHOICES:
                slopes[result.place] = ops.where(_CHOICES[name](*operands), *inner[-2:])
            elif name in _SLOPES:
                pairs = zip(_SLOPES[name](result, *operands), inner, strict=True)
                terms = [_times(*pair) for pair in pairs if not _is(pair[1], 0)]
                slopes[result.place] = sum(terms[1:], terms[0]) if terms else 0
            return result

        return apply

    (y,) = program({name: differentiated(name) for name in (*FUNCTIONS, *_SLOPES)}, x)
    slope = slopes.get(getattr(y, "place", -1), 0)
    if {"divide", "log", "sqrt"} & {step[0] for step in program.steps}:
        slope = ops.where(abs(slope) < math.inf, slope, 0)  # as at the foot of a root
    return trace.program([y, slope])


def _times(first: Any, second: Any) -> Any:
    return first if _is(second, 1) else second if _is(first, 1) else first * second


def _is(value: Any, number: float) -> bool:
    return not isinstance(value, Value) and value == number
