"""A block of generations, one `step` at a time."""

from collections.abc import Callable
from typing import Generic

from torch import Tensor

from neuroevo.state import Tree


class Stepper(Generic[Tree]):
    """Repeats `step`, which takes a pack to the next generation's pack and its statistics."""

    def __init__(self, step: Callable[[Tree], tuple[Tree, Tensor]]) -> None:
        self._step = step

    def __call__(self, pack: Tree, rows: Tensor) -> Tree:
        """Fill `rows`, `[runs, generations, statistics]`, and return the last pack."""
        for row in rows.unbind(1):
            pack, statistics = self._step(pack)
            row.copy_(statistics)
        return pack
