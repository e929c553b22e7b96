"""Runs a formula once on stand-ins for numbers, and records what it does as a `Program`.

This is for straight-line code only. A loop is recorded turn by turn, and a branch is refused.
"""

import re
import sysconfig
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from numbers import Real
from pathlib import Path
from typing import Any, NoReturn

from neuroevo.errors import UserError, require
from neuroevo.formulas.program import CONDITIONS, Program, Step

MAX_OPERATIONS = 100_000
_NOT_THE_USERS = (str(Path(__file__).parent), sysconfig.get_path("stdlib"), "<")
# What to do about Python's own errors, by their words. The first that fits is shown.
_HINTS = (
    (
        "TypeError.*(operand.*'tuple'|between.*'tuple'|multiply sequence|concatenate tuple)",
        "An action, a state and a candidate are tuples: take their numbers one by one, as in x[0].",
    ),
    (
        r"Value\b|only integers",
        "Compute with neuroevo.ops, and read an array with ops.take(values, index).",
    ),
)


class Trace:
    """The steps so far. One that has been taken before is not recorded again."""

    def __init__(self) -> None:
        self._places: dict[Step, int] = {}

    def input(self, key: Any) -> "Value":
        return self._step("input", key)

    def record(self, name: str, *operands: Any) -> "Value":
        if name in ("both", "either", "opposite"):
            require(
                not any(type(each) is int for each in operands),
                "& and | join conditions. For the bits of a whole number, use // and %.",
            )
            return self._step(name, *map(self._condition, operands))
        if name == "where":
            return self._step(name, self._condition(operands[0]), *map(self._number, operands[1:]))
        if name in ("minimum", "maximum") and not isinstance(operands[0], Value):
            operands = operands[::-1]  # the kernels are quickest with a constant second
        return self._step(name, *map(self._number, operands))

    def program(self, outputs: Iterable[Any]) -> Program:
        """The steps that `outputs` need. Conditions come out as 0 or 1."""
        places = tuple(self._number(each) for each in outputs)
        return Program(tuple(self._places), places).pruned()

    def take(self, column: Any, index: "Value") -> "Value":
        raise UserError("ops.take is for simulators and for functions under @formula.")

    def _constant(self, number: float) -> "Value":
        return self._step("number", number)

    def _truth(self, holds: bool) -> "Value":
        anything = self.input(0)  # as a condition on an input, which a backend can hold
        never = anything < anything
        return ~never if holds else never

    def _step(self, *step: Any) -> "Value":
        place = self._places.setdefault(step, len(self._places))
        require(place < MAX_OPERATIONS, f"A formula takes at most {MAX_OPERATIONS:,} operations.")
        return Value(self, place, step[0] in CONDITIONS)

    def _number(self, operand: Any) -> int:
        if not isinstance(operand, Value):
            require(
                isinstance(operand, Real) or getattr(operand, "shape", None) == (),
                f"Expected one number, but got {type(operand).__name__}. Take numbers one by one.",
            )
            return self._constant(float(operand)).place
        require(
            operand.trace is self,
            "This number was kept from another call. Pass all that changes through the state.",
        )
        return self._as_number(operand).place if operand.is_condition else operand.place

    def _as_number(self, condition: "Value") -> "Value":
        sides = (self._step("number", side).place for side in (1.0, 0.0))
        return self._step("where", condition.place, *sides)

    def _condition(self, operand: Any) -> int:
        if not isinstance(operand, Value):
            return self._truth(bool(operand)).place
        return (operand if operand.is_condition else operand != 0).place


def _binary(name: str, *, swap: bool = False) -> Callable[["Value", Any], Any]:
    def apply(self: "Value", other: Any) -> Any:
        if getattr(other, "ndim", 0):  # an array applies the operator to each of its numbers
            return NotImplemented
        return self.trace.record(name, *((other, self) if swap else (self, other)))

    return apply


def _unary(name: str) -> Callable[["Value"], "Value"]:
    return lambda self: self.trace.record(name, self)


class Value:
    """Stands for a number that will be known only when the formula runs."""

    def __init__(self, trace: Trace, place: int, is_condition: bool) -> None:
        self.trace, self.place, self.is_condition = trace, place, is_condition

    __add__, __radd__ = _binary("add"), _binary("add", swap=True)
    __sub__, __rsub__ = _binary("subtract"), _binary("subtract", swap=True)
    __mul__, __rmul__ = _binary("multiply"), _binary("multiply", swap=True)
    __truediv__, __rtruediv__ = _binary("divide"), _binary("divide", swap=True)
    __lt__, __gt__ = _binary("less"), _binary("less", swap=True)
    __le__, __ge__ = _binary("less_equal"), _binary("less_equal", swap=True)
    __and__ = __rand__ = _binary("both")
    __or__ = __ror__ = _binary("either")
    __eq__ = _binary("equal")
    __neg__, __invert__, __abs__ = _unary("negate"), _unary("opposite"), _unary("abs")
    __floor__ = floor = _unary("floor")
    # NumPy's functions of these names call them.
    exp, log, sqrt, sin, cos, tanh = map(_unary, ("exp", "log", "sqrt", "sin", "cos", "tanh"))

    def __ne__(self, other: Any) -> Any:
        return ~(self == other)

    def __xor__(self, other: Any) -> Any:
        return (self | other) & ~(self & other)

    def __pos__(self) -> "Value":
        return self

    def __ceil__(self) -> "Value":
        return -(-self).floor()

    def __floordiv__(self, other: Any) -> Any:
        return (self / other).floor()

    def __rfloordiv__(self, other: Any) -> Any:
        return (other / self).floor()

    def __mod__(self, other: Any) -> Any:
        return self - other * (self // other)

    def __rmod__(self, other: Any) -> Any:
        return other - self * (other // self)

    def __pow__(self, exponent: Any) -> Any:
        if isinstance(exponent, Value) or exponent != int(exponent):
            is_root = not isinstance(exponent, Value) and exponent == 0.5
            return self.sqrt() if is_root else (exponent * self.log()).exp()
        if exponent < 2:
            return self if exponent == 1 else 1 / self**-exponent if exponent else 1.0
        half = self ** (exponent // 2)
        return half * half * self if exponent % 2 else half * half

    def __rpow__(self, base: float) -> Any:
        from neuroevo.formulas.ops import log

        require(base > 0, "Only a positive number has any power. For a sign, use ops.where.")
        return (self * log(base)).exp()

    def __bool__(self) -> NoReturn:
        raise UserError(
            "A formula cannot branch on a number that is known only as it runs. Use "
            "ops.where(condition, a, b) for if, & | ~ for and, or and not, and ops.minimum, "
            "ops.maximum or ops.clip for min and max. Comparing a whole array branches too: take "
            "its numbers one by one, as in x[0] > 0."
        )

    def __float__(self) -> NoReturn:
        raise UserError(
            "This needs a plain number, but got one that is known only as the formula runs. Use "
            "the function in neuroevo.ops, such as ops.sin or ops.floor, and ops.where to choose."
        )

    @classmethod
    def __torch_function__(cls, *call: Any, **options: Any) -> NoReturn:
        raise UserError("A formula cannot call torch. Use the function in neuroevo.ops.")

    def __index__(self) -> NoReturn:
        raise UserError(
            "A number that is known only as the formula runs cannot index a list or count a loop. "
            "Use ops.take(values, index), or loop a fixed number of times."
        )

    def __round__(self, digits: int = 0) -> "Value":
        if digits:
            return round(self * 10**digits) / 10**digits
        return (self + 0.5).floor() - ((self + 0.5) % 2 == 1)  # halves go to the even side

    __int__ = __trunc__ = __float__


@contextmanager
def pointing_at_the_users_line() -> Iterator[None]:
    """Report whatever goes wrong while tracing as a mistake on a line of the user's."""
    try:
        yield
    except Exception as error:
        cause = error.__cause__ or error.__context__  # NumPy wraps what a Value raises
        problem = cause if isinstance(cause, UserError) else error
        text = str(problem) if isinstance(problem, UserError) else f"{error!r}."
        if not isinstance(problem, UserError):
            text += next((f" {hint}" for sign, hint in _HINTS if re.search(sign, text)), "")
        frames = traceback.extract_tb(error.__traceback__)
        ours = str(Path(__file__).parents[1])
        theirs = [
            frame
            for frame in frames
            if frame.line and not frame.filename.startswith((*_NOT_THE_USERS, ours))
            if "site-packages" not in frame.filename
        ]
        if theirs:
            text = f"{theirs[-1].filename}, line {theirs[-1].lineno}: {theirs[-1].line}\n{text}"
        raise UserError(text) from error


def as_numbers(score: Any) -> list[Any]:
    """A score, which is one number or a sequence of them."""
    several = isinstance(score, tuple | list) or getattr(score, "ndim", 0) == 1
    require(not several or len(score), "Expected a number, or several, but got none.")
    return list(score) if several else [score]


def traced(function: Callable[..., Any], inputs: int = 1) -> Program:
    """A function of that many numbers, which returns one."""
    trace = Trace()
    with pointing_at_the_users_line():
        return trace.program([function(*map(trace.input, range(inputs)))])
