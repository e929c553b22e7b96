"""`Turns` from a recording, which pauses where it would call for the losses."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from neuroevo.backends.cpu.recordings import Recording
from neuroevo.backends.recording.recorder import on_host
from neuroevo.backends.turns import Ask, Tell, Turns
from neuroevo.state import map_tensors, tensors_of


class RecordedTurns(Turns):
    """The tree is one run's. Losses are `like` that tensor, but for their count."""

    def __init__(self, ask: Ask, tell: Tell, tree: Any, like: Tensor) -> None:
        self._like = like.clone()

        def turn(tree: Any) -> tuple[Any, Tensor]:
            genomes, notes = ask(tree)
            losses = partial(like.new_empty, *genomes.shape[:2], *like.shape[2:])
            # Since the call takes the tree, nothing is written to that before it.
            scored = on_host(_scored_by_the_user, losses, genomes, tensors_of(tree))
            return tell(tree, genomes, scored, notes), torch.zeros(1, dtype=torch.bool)

        self._recording = Recording(turn, tree)
        self._recording.load([each.numpy() for each in tensors_of(tree)])
        self._pauses = self._recording.pausing_at(_scored_by_the_user)
        own = map(torch.from_numpy, self._recording.arrays)
        super().__init__(ask, tell, map_tensors(lambda _: next(own), tree))
        (self._losses,), (self._genomes, _) = next(self._pauses)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._ask, self._tell, self.tree, self._like)

    def ask(self) -> Tensor:
        genomes: Tensor = self._genomes
        return genomes

    def tell(self, losses: Tensor) -> None:
        self._losses.copy_(losses)
        next(self._pauses)


def _scored_by_the_user(*_: Any) -> Tensor:
    raise NotImplementedError
