"""A traced formula: a list of operations, which any backend can run."""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from neuroevo.formulas.primitives import Array

# What Python's operators do on every backend's values.
OPERATORS: dict[str, Callable[..., Array]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "negate": operator.neg,
    "less": operator.lt,
    "less_equal": operator.le,
    "equal": operator.eq,
    "both": operator.and_,
    "either": operator.or_,
    "opposite": operator.invert,
}
# What a backend supplies. An operand may be a Python float, but never all of them.
FUNCTIONS = (
    *("where", "minimum", "maximum", "abs", "floor", "sqrt"),
    *("exp", "log", "sin", "cos", "tanh", "sigmoid"),
)

Step = tuple[Any, ...]  # an operation and the earlier steps that it takes; or an input, or a number


@dataclass(frozen=True)
class Program:
    """Straight-line code. It is data, so it can key a cache and be stored in a model's file."""

    steps: tuple[Step, ...]
    outputs: tuple[int, ...]

    def __call__(
        self, functions: Mapping[str, Callable[..., Array]], *inputs: Array
    ) -> list[Array]:
        """The outputs, by a backend's `functions`. One that no input reaches is a Python float."""
        values: dict[int, Array] = {}
        for index, (name, *operands) in enumerate(self.steps):
            if name in ("input", "number"):
                values[index] = inputs[operands[0]] if name == "input" else operands[0]
                continue
            function = functions.get(name) or OPERATORS[name]
            values[index] = function(*(values[each] for each in operands))
            for each in operands:
                if self._last_use[each] == index:  # or a long formula would hold all its tensors
                    values.pop(each, None)
        return [values[each] for each in self.outputs]

    @classmethod
    def from_stored(cls, stored: Mapping[str, Sequence[Any]]) -> Self:
        """The inverse of `asdict`. Nothing but known operations and numbers gets through."""
        steps = []
        for name, *operands in stored["steps"]:
            if name not in ("input", "number", *OPERATORS, *FUNCTIONS):
                raise ValueError(f"unknown operation {name}")
            steps.append((name, *map(float if name == "number" else int, operands)))
        return cls(tuple(steps), tuple(map(int, stored["outputs"])))

    @cached_property
    def _last_use(self) -> dict[int, int]:
        uses = (
            (operand, index)
            for index, (name, *operands) in enumerate(self.steps)
            if name not in ("input", "number")
            for operand in operands
        )
        return dict(uses) | dict.fromkeys(self.outputs, len(self.steps))
