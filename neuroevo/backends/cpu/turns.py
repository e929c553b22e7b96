"""`Turns` from a recording, which pauses where it would call for the losses."""

from contextlib import suppress
from functools import partial
from typing import Any

import torch
from torch import Tensor

from neuroevo.backends.cpu.recordings import Recording, UnsettledError
from neuroevo.backends.recording.recorder import on_host
from neuroevo.backends.turns import Ask, Tell, Turns
from neuroevo.state import map_tensors, tensors_of


class RecordedTurns(Turns):
    """The tree is one run's. Losses are `like` that tensor, but for their count.

    A `tell` that is cut short, by Ctrl-C or an error, has either been taken whole or not at all.
    """

    def __init__(self, ask: Ask, tell: Tell, tree: Any, like: Tensor) -> None:
        super().__init__(ask, tell, tree)
        self._like = like.clone()
        self._recording: Recording | None = None
        self._record()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._ask, self._tell, self.tree, self._like)

    def ask(self) -> Tensor:
        return self._recording.paused[1][0] if self._recording else super().ask()

    def tell(self, losses: Tensor) -> None:
        if not (recording := self._recording):
            super().tell(losses)
            self._record()
            return
        recording.paused[0][0].copy_(losses)
        # Without calls to Python, a repetition is one call of machine code, which nothing cuts.
        before = [each.copy() for each in recording.arrays] if recording.calls_python else None
        try:
            recording.repeat(1, 1)
        except BaseException:
            if before:
                recording.load(before)
            raise

    def _record(self) -> None:
        with suppress(UnsettledError):
            recording = Recording(self._turn, self.tree, pause=_scored_by_the_user)
            recording.load([each.numpy() for each in tensors_of(self.tree)])
            own = map(torch.from_numpy, recording.arrays)
            self.tree, self._recording = map_tensors(lambda _: next(own), self.tree), recording

    def _turn(self, tree: Any) -> tuple[Any, Tensor]:
        genomes, notes = self._ask(tree)
        losses = partial(self._like.new_empty, *genomes.shape[:2], *self._like.shape[2:])
        # Since the call takes the tree, nothing is written to that before it.
        scored = on_host(_scored_by_the_user, losses, genomes, tensors_of(tree))
        return self._tell(tree, genomes, scored, notes), torch.zeros(1, dtype=torch.bool)


def _scored_by_the_user(*_: Any) -> Any:
    """Marks the pause in a recording, and is never called."""
