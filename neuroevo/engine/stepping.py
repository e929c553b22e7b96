"""A block of generations, as graphs if everything that takes part in a step allows it."""

from functools import partial
from typing import Generic

from torch import Tensor

from neuroevo.backends.graphs import Replay, Step, repeat
from neuroevo.state import Tree


class Stepper(Generic[Tree]):
    """Repeats `step`, which takes a pack to the next generation's pack and its statistics.

    `parts` are the backend and the algorithm that `step` calls. One that never reads a value on
    the host, copies none from it and calls no user's function says so by `capturable = True`.
    """

    def __init__(self, step: Step[Tree], *parts: object) -> None:
        capturable = parts and all(getattr(part, "capturable", False) for part in parts)
        self._repeat = Replay(step) if capturable else partial(repeat, step)

    def __call__(self, pack: Tree, rows: Tensor) -> Tree:
        """Fill `rows`, `[runs, generations, statistics]`, and return the last pack."""
        return self._repeat(pack, rows)
