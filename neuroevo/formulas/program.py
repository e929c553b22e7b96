"""A traced formula: a list of operations, which any backend can run."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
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

CONDITIONS = ("less", "less_equal", "equal", "both", "either", "opposite")
LEAVES = ("input", "number")

Step = tuple[Any, ...]  # an operation and the earlier steps that it takes; or one of the LEAVES
Functions = Mapping[str, Callable[..., Array]]


@dataclass(frozen=True)
class Program:
    """Straight-line code. It is data, so it can key a cache and be stored in a model's file."""

    steps: tuple[Step, ...]
    outputs: tuple[int, ...]

    def __call__(self, functions: Functions, *inputs: Array) -> list[Array]:
        """The outputs, by a backend's `functions`. One that no input reaches is a Python float."""
        return self.run(functions, inputs.__getitem__)

    def run(self, functions: Functions, read: Callable[[Any], Array]) -> list[Array]:
        """Likewise, with each input `read` by its key when it is first needed."""
        values: dict[int, Array] = {}
        for index, (name, *operands) in enumerate(self.steps):
            if name in LEAVES:
                values[index] = read(operands[0]) if name == "input" else operands[0]
                continue
            function = functions.get(name) or OPERATORS[name]
            values[index] = function(*(values[each] for each in operands))
            for each in operands:
                if self._last_use[each] == index:  # or a long formula would hold all its tensors
                    values.pop(each, None)
        return [values[each] for each in self.outputs]

    def pruned(self) -> "Program":
        """Without the steps that no output needs."""
        needed = set(self.outputs)
        for place, (name, *operands) in reversed(list(enumerate(self.steps))):
            if place in needed and name not in LEAVES:
                needed.update(operands)
        return _renumbered({place: self.steps[place] for place in sorted(needed)}, self.outputs)

    def pieces(self, length: int) -> Iterator[tuple["Program", list[int]]]:
        """In turn, programs of `length` steps, with the places here of their outputs.

        Those are what is needed later, and later pieces have the input `("carried", place)`.
        """
        for first in range(0, len(self.steps), length):
            own, end = dict(enumerate(self.steps[first : first + length], first)), first + length
            computed = [place for place, step in own.items() if step[0] not in LEAVES]
            earlier = sorted({at for place in computed for at in own[place][1:] if at < first})
            given = {
                at: self.steps[at] if self.steps[at][0] in LEAVES else ("input", ("carried", at))
                for at in earlier
            }
            outputs = [place for place in own if place in self.outputs]
            outputs += [
                at for at in computed if self._last_use.get(at, 0) >= end and at not in outputs
            ]
            yield _renumbered(given | own, outputs), outputs

    def reached_from(self, is_source: Callable[[Step], bool]) -> set[int]:
        """The places of some steps, and of all that depend on them."""
        reached: set[int] = set()
        for place, step in enumerate(self.steps):
            if is_source(step) or (step[0] not in LEAVES and not reached.isdisjoint(step[1:])):
                reached.add(place)
        return reached

    @cached_property
    def inputs(self) -> list[Any]:
        """Their keys."""
        return [step[1] for step in self.steps if step[0] == "input"]

    @property
    def work(self) -> int:
        """About how many multiply-adds take as long as it does."""
        return sum(10 if step[0] in FUNCTIONS else 1 for step in self.steps)

    @classmethod
    def from_stored(cls, stored: Mapping[str, Sequence[Any]]) -> Self:
        """The inverse of `asdict`. Nothing but known operations and numbers gets through."""
        steps = []
        for name, *operands in stored["steps"]:
            if name not in (*LEAVES, *OPERATORS, *FUNCTIONS):
                raise ValueError(f"unknown operation {name}")
            steps.append((name, *map(float if name == "number" else int, operands)))
        return cls(tuple(steps), tuple(map(int, stored["outputs"])))

    @cached_property
    def _last_use(self) -> dict[int, int]:
        uses = (
            (operand, index)
            for index, (name, *operands) in enumerate(self.steps)
            if name not in LEAVES
            for operand in operands
        )
        return dict(uses) | dict.fromkeys(self.outputs, len(self.steps))


def _renumbered(steps: Mapping[int, Step], outputs: Sequence[int]) -> Program:
    """Some of a program's steps, by their places in it, as a program of their own."""
    moved = {old: new for new, old in enumerate(steps)}
    kept = (
        step if step[0] in LEAVES else (step[0], *(moved[at] for at in step[1:]))
        for step in steps.values()
    )
    return Program(tuple(kept), tuple(moved[place] for place in outputs))
