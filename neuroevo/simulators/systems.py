"""A model of a dynamic system on stretches of its record, one to an episode."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from neuroevo.formulas import ops
from neuroevo.simulators.draws import Draws


@dataclass(frozen=True)
class Stretches:
    """The policy is the network of a `StateSpace`, and the cost is its weighted squared error.

    The tables have a row for each step of each stretch. The state is that row, and the model's.
    """

    steps: int
    transition: Sequence[Sequence[float]]
    reach: Sequence[float]
    limits: Sequence[Sequence[float]]  # of each output
    drive: Any
    seen: Any
    gains: Sequence[Any]  # a table for each state
    outputs: Any
    weights: Any

    @property
    def actions(self) -> int:
        return len(self.reach)

    def reset(self, draws: Draws) -> tuple[Any, ...]:
        return (draws.episode * self.steps, *[0.0] * self.actions)

    def observe(self, state: Sequence[Any]) -> tuple[Any, ...]:
        return (*state[1:], *(ops.take(self.seen, state[0]) if self.seen.size else ()))

    def step(self, state: Sequence[Any], action: Sequence[Any], draws: Draws) -> tuple[Any, ...]:
        row, *before = state
        parts = zip(self.transition, ops.take(self.drive, row), self.reach, action, strict=True)
        after = [_dot(own, before, drive) + reach * push for own, drive, reach, push in parts]
        errors = [
            actual - ops.clip(value, *limits)
            for actual, value, limits in zip(
                ops.take(self.outputs, row), after, self.limits, strict=False
            )
        ]
        corrected = (
            _dot(ops.take(gains, row), errors, value)
            for gains, value in zip(self.gains, after, strict=True)
        )
        return (row + 1, *corrected), ops.take(self.weights, row) * _dot(errors, errors, 0.0), False


def _dot(weights: Sequence[Any], values: Sequence[Any], start: Any) -> Any:
    return sum((weight * value for weight, value in zip(weights, values, strict=True)), start)
