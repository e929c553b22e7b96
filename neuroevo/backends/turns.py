"""A search that waits between its two halves while the user scores the candidates."""

from collections.abc import Callable
from typing import Any

from torch import Tensor

Ask = Callable[[Any], tuple[Tensor, Any]]  # a tree of tensors to candidates and notes
Tell = Callable[[Any, Tensor, Tensor, Any], Any]  # with those and their losses, to the next tree


class Turns:
    """`tree` is as the latest `tell` left it."""

    def __init__(self, ask: Ask, tell: Tell, tree: Any) -> None:
        self._ask, self._tell, self.tree = ask, tell, tree
        self._asked: tuple[Tensor, Any] | None = None

    def ask(self) -> Tensor:
        """The same until `tell`, which may overwrite them."""
        self._asked = self._asked or self._ask(self.tree)
        return self._asked[0]

    def tell(self, losses: Tensor) -> None:
        genomes, notes = self._asked or self._ask(self.tree)
        self.tree, self._asked = self._tell(self.tree, genomes, losses, notes), None
