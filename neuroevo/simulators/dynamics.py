"""A simulator, traced into the two programs that every backend runs."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, NamedTuple

from neuroevo.errors import UserError, require, require_flag, require_integer
from neuroevo.formulas import ops
from neuroevo.formulas.constants import Constants
from neuroevo.formulas.program import Program
from neuroevo.formulas.tracing import Trace, Value, as_numbers
from neuroevo.lazy import np
from neuroevo.simulators.draws import TracedDraws

MAX_STEPS, MAX_NUMBERS = 1_000_000, 4096  # the second for a state, an observation and an action
METHODS = {"reset": ("draws",), "observe": ("state",), "step": ("state", "action", "draws")}

# Before the simulator's own state: the cost so far, 1 until the episode ends, and what rounding
# has taken from the cost.
TOTAL, ALIVE, ROUNDING, OWN = range(4)


@dataclass(frozen=True)
class Dynamics:
    """Both programs give the state. Their inputs are keyed by a kind and a number.

    The kinds are `constant`, `draw`, `episode` and, in `turn`, `state`. There, the operation
    `policy` takes the observation, and `action0`, `action1` and so on take from its result.
    """

    reset: Program
    turn: Program
    steps: int
    observations: int
    actions: int
    ends: bool  # whether an episode can end early
    tables: int  # where they start among the constants

    def work(self, policy: float) -> float:
        """Of an episode, in multiply-adds, with a `policy` that takes that many."""
        return self.steps * (self.turn.work + policy)

    def with_policy(self, policy: Callable[..., Sequence[Any]]) -> dict[str, Callable[..., Any]]:
        return {"policy": policy} | {f"action{i}": itemgetter(i) for i in range(self.actions)}


class Traced(NamedTuple):
    dynamics: Dynamics
    constants: Any  # an array
    choices: int  # of a discrete action, or 0
    others: tuple["Traced", ...] = ()  # where a step's cost is several numbers, one for each more

    @property
    def numbers(self) -> tuple["Traced", ...]:
        return self, *self.others


def trace_simulator(simulator: Any, memory: int = 0, episodes: int | None = None) -> Traced:
    """With `memory`, the policy has that many more outputs, which are inputs of its next step.

    With `episodes`, `draws.episode` starts again from 0 after that many.
    """
    _check(simulator, memory)
    first, count = _traced(simulator, memory, episodes, 0)
    others = tuple(_traced(simulator, memory, episodes, number)[0] for number in range(1, count))
    traced = first._replace(others=others)
    require(
        any(TOTAL in steered(each.dynamics.turn) for each in traced.numbers),
        "The cost does not depend on the action, so there is nothing to evolve.",
    )
    return traced


def _traced(simulator: Any, memory: int, episodes: int | None, number: int) -> tuple[Traced, int]:
    """With that `number` of a step's cost, and how many it has."""
    constants, discrete = Constants(), getattr(simulator, "discrete", False)
    found: dict[str, Any] = {}

    def reset(trace: Trace) -> list[Any]:
        found["state"] = state = simulator.reset(TracedDraws(trace, episodes))
        return [0.0, 1.0, 0.0, *_numbers("reset must return the state", state), *[0.0] * memory]

    def turn(trace: Trace) -> list[Any]:
        size = len(found["state"])
        total, alive, rounding, *rest = (
            trace.input(("state", place)) for place in range(OWN + size + memory)
        )
        state = _like(found["state"], rest[:size])
        seen = _numbers("observe must return the inputs", simulator.observe(state), least=1)
        policy = trace.record("policy", *seen, *rest[size:])
        outputs = [trace.record(f"action{i}", policy) for i in range(simulator.actions + memory)]
        action = tuple(outputs[: simulator.actions])
        action = (ops.argmax(action),) if discrete else action
        state, costs, done = _outcome(
            simulator.step(state, action, TracedDraws(trace, episodes)), size
        )
        found.update(observations=len(seen) + memory, ends=done is not False, costs=len(costs))
        cost = costs[number]
        if found["ends"]:
            cost, alive = ops.where(alive, cost, 0.0), ops.where(done, 0.0, alive)
        cost = cost - rounding  # Kahan's sum, which stays exact over a million steps
        after = total + cost
        return [after, alive, after - total - cost, *state, *outputs[simulator.actions :]]

    own = (getattr(simulator, "__dict__", None), simulator.reset, simulator.observe, simulator.step)
    programs = constants.traced(reset, *own), constants.traced(turn, *own)
    sizes = (int(simulator.steps), found["observations"], int(simulator.actions) + memory)
    dynamics = Dynamics(*programs, *sizes, found["ends"], len(constants.numbers))
    return Traced(dynamics, constants.array(), simulator.actions if discrete else 0), found["costs"]


def steered(turn: Program, *also: int) -> set[int]:
    """The parts of the state that the policy can change, now or some steps later."""
    parts = set(also)
    while True:
        reached = following(turn, parts)
        more = {part for part, place in enumerate(turn.outputs) if place in reached}
        if more <= parts:
            return parts
        parts |= more


def following(turn: Program, parts: set[int]) -> set[int]:
    """The places of the steps that depend on the policy, or on these parts of the state."""
    sources = {("input", ("state", part)) for part in parts}
    return turn.reached_from(lambda step: step[0] == "policy" or step in sources)


def _check(simulator: Any, memory: int) -> None:
    require(
        not isinstance(simulator, type),
        f"Give a simulator, not its class: {getattr(simulator, '__name__', '')}().",
    )
    missing = [name for name in ("steps", "actions", *METHODS) if not hasattr(simulator, name)]
    require(
        not missing,
        "A simulator has the numbers steps and actions, and the methods reset(draws), "
        f"observe(state) and step(state, action, draws). {type(simulator).__name__} lacks "
        f"{', '.join(missing)}.",
    )
    for name, parameters in METHODS.items():
        try:
            inspect.signature(getattr(simulator, name), follow_wrapped=False).bind(*parameters)
        except ValueError:  # a built-in function may not tell its parameters
            continue
        except TypeError:
            raise UserError(
                f"Write {type(simulator).__name__}.{name} as `def {name}(self, "
                f"{', '.join(parameters)})`, even if it does not use them all."
            ) from None
    require_integer("The simulator's steps", simulator.steps, 1, MAX_STEPS)
    require_integer("The simulator's actions", simulator.actions, 1, MAX_NUMBERS)
    require_flag("The simulator's discrete", getattr(simulator, "discrete", False))
    require_integer("memory", memory, 0, MAX_NUMBERS)


def _numbers(rule: str, given: Any, least: int = 0) -> list[Any]:
    require(
        (isinstance(given, tuple | list) or getattr(given, "ndim", 0) == 1)
        and not any(isinstance(each, tuple | list) or getattr(each, "ndim", 0) for each in given),
        f"{rule} as a tuple of numbers, such as (x,) or (x, *speeds).",
    )
    require(least <= len(given) <= MAX_NUMBERS, f"{rule}: {least} to {MAX_NUMBERS:,} numbers.")
    return list(given)


def _like(first: Any, numbers: list[Any]) -> Any:
    """In the first state's kind of sequence, which decides what `2 * state` means."""
    if isinstance(first, tuple | list):
        return getattr(first, "_make", type(first))(numbers)
    return np.array(numbers, object)


def _outcome(given: Any, size: int) -> tuple[list[Any], Any, Any]:
    require(
        isinstance(given, tuple) and len(given) == 3,
        "step must return the next state, the cost, and whether the episode ends, as in "
        "`return (x,), x**2, False`.",
    )
    state = _numbers("step must return the next state", given[0])
    require(
        len(state) == size,
        f"step returns a state of {len(state)} numbers, but reset returns one of {size}.",
    )
    cost, ends = given[1:]
    require(
        not _is_condition(cost) or _is_condition(ends) or not isinstance(ends, Value),
        "step returns true or false, and then a number, but the cost comes before the end: "
        "`return state, cost, ends`. If that is meant, write the end as `ends != 0`.",
    )
    return state, as_numbers(cost), ends


def _is_condition(value: Any) -> bool:
    return isinstance(value, bool) or (isinstance(value, Value) and value.is_condition)
