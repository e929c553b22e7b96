"""The GA whose parents first go on in the direction in which its best have just moved.

This is like the anticipated mean shift of AMaLGaM, a Gaussian search. Each pair takes a random
share of that move, so selection lengthens it while it pays, and shortens it when it overshoots.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from neuroevo.algorithms.base import Algorithm, Generation
from neuroevo.formulas.breeding import LEADERS
from neuroevo.formulas.on_torch import formulas
from neuroevo.lazy import Tensor, torch
from neuroevo.operators.variation import pick


class MomentumState(NamedTuple):
    genomes: Tensor
    losses: Tensor
    centre: Tensor  # a generation ago


@dataclass(frozen=True, kw_only=True)
class Momentum(Algorithm):
    """Of a pack of GAs."""

    State = MomentumState
    RANKED = KEEPS_BOUNDS = True

    ga: Any

    @classmethod
    def of(cls, ga: Algorithm) -> Self:
        moving = cls(ga=ga, population=ga.population)
        return moving.with_attributes(box=ga.box, capturable=ga.capturable)

    def init(self, genomes: Tensor, losses: Tensor, generation: Generation) -> MomentumState:
        ranked = self.ga.init(genomes, losses, generation)
        return MomentumState(ranked.genomes, ranked.losses, self._centre(ranked.genomes))

    def ask(self, state: MomentumState, generation: Generation) -> tuple[Tensor, Tensor]:
        ga, centre = self.ga, self._centre(state.genomes)
        keys = generation.keys(ga.brood)
        place = torch.arange(ga.brood, device=keys.device).expand_as(keys)
        share = formulas.breeding.share_of_move(keys.gather(1, place & ~1))[:, :, None]
        parents = pick(state.genomes, ga.select(state.losses, keys))
        moved = parents + share * (ga.momentum * (centre - state.centre))
        born = ga.breed(moved, place, keys, generation.backend)
        return born[:, : ga.breeding.operators.children], centre

    def tell(
        self, state: MomentumState, genomes: Tensor, losses: Tensor, notes: Tensor
    ) -> MomentumState:
        ranked = self.ga.tell(state, genomes, losses, None)
        return MomentumState(ranked.genomes, ranked.losses, notes)

    def whole_generations(self, backend: Any) -> Callable[..., None] | None:
        return backend.ga_loop(self.ga.breeding, self.ga.momentum) if self.capturable else None

    def _centre(self, ranked: Tensor) -> Tensor:
        return ranked[:, : max(1, self.population // LEADERS)].mean(1, keepdim=True)
