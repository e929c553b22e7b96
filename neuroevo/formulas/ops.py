"""What a formula may call, beside Python's arithmetic and comparisons.

Each works on plain numbers, NumPy arrays and tensors too, so a formula can be run and tested as is.

>>> where(3 > 2, clip(7.5, 0, 5), 0.0)
5.0
"""

import sys
from collections.abc import Sequence
from functools import partial
from typing import Any

from neuroevo.errors import require
from neuroevo.formulas.tracing import Value
from neuroevo.lazy import np

__all__ = [
    "abs",
    "argmax",
    "clip",
    "cos",
    "exp",
    "floor",
    "log",
    "maximum",
    "minimum",
    "sigmoid",
    "sin",
    "sqrt",
    "take",
    "tanh",
    "where",
]


def where(condition: Any, chosen: Any, otherwise: Any) -> Any:
    """`chosen if condition else otherwise`. Both are computed."""
    if not isinstance(condition, Value) and not getattr(condition, "ndim", 0):
        return chosen if condition else otherwise
    return _apply("where", condition, chosen, otherwise)


def minimum(first: Any, second: Any) -> Any:
    return _apply("minimum", first, second)


def maximum(first: Any, second: Any) -> Any:
    return _apply("maximum", first, second)


def clip(x: Any, low: Any, high: Any) -> Any:
    return minimum(maximum(x, low), high)


def abs(x: Any) -> Any:
    return _apply("abs", x)


def floor(x: Any) -> Any:
    return _apply("floor", x)


def exp(x: Any) -> Any:
    return _apply("exp", x)


def log(x: Any) -> Any:
    return _apply("log", x)


def sqrt(x: Any) -> Any:
    return _apply("sqrt", x)


def sin(x: Any) -> Any:
    return _apply("sin", x)


def cos(x: Any) -> Any:
    return _apply("cos", x)


def tanh(x: Any) -> Any:
    return _apply("tanh", x)


def sigmoid(x: Any) -> Any:
    return _apply("sigmoid", x)


def argmax(values: Sequence[Any]) -> Any:
    """The place of the first largest, from 0."""
    place, peak = 0.0, values[0]
    for index, value in enumerate(values[1:], start=1):
        place, peak = where(value > peak, float(index), place), maximum(peak, value)
    return place


def take(values: Any, index: Any) -> Any:
    """`values[index]`, or a tuple if that is a table's row. An index past an end reads that end."""
    if isinstance(values, list | tuple) and any(map(_varies, values)):
        chosen = values[0]
        for place, value in enumerate(values[1:], start=1):
            chosen = where(index >= place, value, chosen)
        return chosen
    table = np.asarray(values, float)
    require(table.ndim in (1, 2) and table.size, "ops.take needs a list or a table of numbers.")
    index = where(index > 0, minimum(floor(index), len(table) - 1), 0.0)  # NaN is not over 0
    return tuple(_at(column, index) for column in table.T) if table.ndim == 2 else _at(table, index)


def _at(table: Any, index: Any) -> Any:
    if isinstance(index, Value):
        return index.trace.take(table, index)
    if hasattr(index, "new_tensor"):
        return index.new_tensor(table)[index.long()]
    return table[index.astype(int)] if np.ndim(index) else float(table[int(index)])


def _varies(value: Any) -> bool:
    return isinstance(value, Value) or hasattr(value, "new_tensor")


def _apply(name: str, *operands: Any) -> Any:
    if any(
        isinstance(each, tuple | list) or getattr(each, "dtype", None) == np.object_
        for each in operands
    ):
        each_of = np.frompyfunc(partial(_apply, name), len(operands), 1)
        return each_of(*(np.array(each, object) for each in operands))
    for operand in operands:
        if isinstance(operand, Value):
            return operand.trace.record(name, *operands)
    if "torch" in sys.modules and any(map(sys.modules["torch"].is_tensor, operands)):
        from neuroevo.formulas.on_torch import FUNCTIONS

        return FUNCTIONS[name](*operands)
    with np.errstate(all="ignore"):  # as in the kernels, the result is NaN or infinite
        result = (
            1 / (1 + np.exp(-operands[0])) if name == "sigmoid" else getattr(np, name)(*operands)
        )
    return result if result.ndim else float(result)
